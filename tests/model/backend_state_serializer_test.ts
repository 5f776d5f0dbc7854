import assert from "node:assert/strict";
import type { BackendState, BackendStates } from "../../src/model/backend_state.ts";
import { fromStoredBackendState, toStoredBackendState } from "../../src/model/backend_state_serializer.ts";

/** Each row: backend, format 1 and the equivalent typed state. */
const CASES: [keyof BackendStates, Record<string, string>, BackendState][] = [
  ["pty", {}, {}],
  ["tmux", { socket: "/tmp/tmux-0/default" }, { socketPath: "/tmp/tmux-0/default" }],
  ["screen", { folder: "/screens", sty: "7.job" }, { socketDirectory: "/screens", sessionId: "7.job" }],
  ["screen", { folder: "" }, { socketDirectory: null }],
  ["docker", {}, {}],
  [
    "docker",
    {
      secretMarks: '{"API_TOKEN":513}',
      engine: '{"RUNWATCH_DOCKER":"podman","DOCKER_HOST":null}',
      container: "c0ffee",
      piped: "true",
      snapshots: " sha256:a sha256:b",
      attempt: "3",
      since: "2026-01-02T03:04:05.006Z",
      startedBefore: "2026-01-02T03:00:00Z",
    },
    {
      secretFingerprints: { API_TOKEN: 513 },
      engineEnv: { RUNWATCH_DOCKER: "podman", DOCKER_HOST: null },
      containerId: "c0ffee",
      hasPipedStdin: true,
      snapshotImageIds: ["sha256:a", "sha256:b"],
      attempt: 3,
      logSince: "2026-01-02T03:04:05.006Z",
      previousStartedAt: "2026-01-02T03:00:00Z",
    },
  ],
  [
    "docker",
    { container: "", piped: "", snapshots: "", since: "" },
    { containerId: null, hasPipedStdin: false, snapshotImageIds: [], logSince: null },
  ],
  ["ssh", { secretMarks: "{}", kept: "true" }, { secretFingerprints: {}, hasRemoteDirectory: true }],
  ["ssh", { kept: "" }, { hasRemoteDirectory: false }],
];

Deno.test("each backend's state converts to and from format 1 without loss", () => {
  for (const [backend, stored, state] of CASES) {
    assert.deepEqual(fromStoredBackendState(backend, stored), state);
    assert.deepEqual(toStoredBackendState(backend, state), stored);
  }
});
