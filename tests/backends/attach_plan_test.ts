import assert from "node:assert/strict";
import { planAttach, type ProbeResult } from "../../src/backends/attach_plan.ts";
import { loadBackend } from "../../src/backends/load_backend.ts";
import type { BackendState, BackendStates } from "../../src/model/backend_state.ts";
import type { SupervisedBackendName, SupervisedRun } from "../../src/model/run.ts";

const RUN_ID = "12345678-0000-4000-8000-000000000000";
const BACKEND_STATES: BackendStates = {
  pty: {},
  tmux: { socketPath: "/sock" },
  screen: { sessionId: "7.job", socketDirectory: "/screens" },
  docker: { containerId: "c0ffee", engineEnv: {} },
  ssh: {},
};
const BACKENDS = ["pty", "tmux", "screen", "docker", "ssh"] as const;

interface PlanCase {
  readOnly?: boolean;
  terminal?: boolean;
  probe?: ProbeResult;
  hasLog?: boolean;
  status?: string;
  foreground?: boolean;
  backendState?: BackendState;
  run?: Partial<SupervisedRun>;
}

async function createPlan(backend: SupervisedBackendName, planCase: PlanCase = {}) {
  const { readOnly = false, terminal = true, probe = { state: "running" }, hasLog = true, status = "running" } =
    planCase;
  const local = {
    foreground: planCase.foreground,
    backendState: { ...BACKEND_STATES[backend], ...planCase.backendState },
  };
  const run = {
    id: RUN_ID,
    name: "job",
    backend,
    state: { status },
    terminal: { cols: 80, rows: 24 },
    local,
    ...planCase.run,
  };
  return planAttach(await loadBackend(backend), run as SupervisedRun, { readOnly, terminal }, { probe, hasLog });
}

/** Each row: backend, case, expected method, and the expected command line (or `via`, if there is no program). */
const EXPECTED_PLANS: [SupervisedBackendName, PlanCase, string, string][] = [
  ["pty", {}, "PTY_ATTACH", "socket"],
  ["pty", { readOnly: true }, "PTY_ATTACH_READONLY", "socket"],
  ["tmux", {}, "TMUX_ATTACH", "tmux -S /sock attach-session -t =job"],
  ["tmux", { run: { name: null } }, "TMUX_ATTACH", "tmux -S /sock attach-session -t =runwatch-12345678"],
  ["tmux", { readOnly: true }, "TMUX_ATTACH_READONLY", "tmux -S /sock attach-session -r -t =job"],
  ["tmux", { readOnly: true, terminal: false }, "LOG_FOLLOW", "log"],
  ["screen", {}, "SCREEN_ATTACH", "screen -r 7.job"],
  ["screen", { probe: { state: "running", detail: "attached" } }, "SCREEN_ATTACH", "screen -x 7.job"],
  ["screen", { readOnly: true }, "LOG_FOLLOW", "log"],
  ["docker", {}, "DOCKER_ATTACH", "docker attach --sig-proxy=false c0ffee"],
  ["docker", { run: { terminal: null } }, "DOCKER_ATTACH", "docker attach --sig-proxy=false --no-stdin c0ffee"],
  ["docker", { readOnly: true }, "DOCKER_LOG_FOLLOW", "docker logs -f c0ffee"],
  [
    "docker",
    { readOnly: true, backendState: { logSince: "T", engineEnv: { RUNWATCH_DOCKER: "podman" } } },
    "DOCKER_LOG_FOLLOW",
    "podman logs -f --since T c0ffee",
  ],
  ["ssh", {}, "LOG_FOLLOW", "log"],
  ["ssh", { readOnly: true }, "LOG_FOLLOW", "log"],
  ["ssh", { status: "done", probe: { state: "missing" } }, "LOG_FOLLOW", "log"],
];

Deno.test("planAttach selects the method and command for each backend and viewer", async () => {
  for (const [backend, planCase, method, transport] of EXPECTED_PLANS) {
    const plan = await createPlan(backend, planCase);
    assert.deepEqual([plan.method, plan.via === "program" ? plan.argv.join(" ") : plan.via], [method, transport]);
  }
});

Deno.test("an attach program gets stdin only if it reads keys, and the plan names its detach keys", async () => {
  assert.partialDeepStrictEqual(await createPlan("tmux"), { stdin: true, keys: "Ctrl-B d", env: { TMUX: null } });
  assert.partialDeepStrictEqual(await createPlan("screen"), {
    keys: "Ctrl-A d",
    env: { STY: null, SCREENDIR: "/screens" },
  });
  assert.partialDeepStrictEqual(await createPlan("docker"), { stdin: true, keys: "Ctrl-P Ctrl-Q" });
  assert.partialDeepStrictEqual(await createPlan("docker", { readOnly: true }), { stdin: false, keys: "Ctrl-C" });
});

Deno.test("a foreground run accepts only --read-only, regardless of its session's state", async () => {
  for (const backend of BACKENDS) {
    await assert.rejects(
      createPlan(backend, { foreground: true, probe: { state: "missing" } }),
      /foreground.*--read-only/,
    );
    assert.deepEqual(
      await createPlan(backend, { foreground: true, readOnly: true }),
      await createPlan(backend, { readOnly: true }),
    );
  }
});

Deno.test("a session that is not running is rejected with its state and suggested commands", async () => {
  const errorCases: [PlanCase, string][] = [
    [{ probe: { state: "missing" } }, "no longer exists"],
    [
      { status: "error", foreground: true, probe: { state: "stopped", detail: "exited" } },
      "is not running (state: exited)",
    ],
    [{ probe: { state: "unknown", detail: "no answer" } }, "cannot be reached (state: unknown, no answer)"],
    // A live session with the name of a finished run belongs to a later run.
    [{ status: "done" }, "no longer exists"],
  ];
  const hint = `try "runwatch resume ${RUN_ID}", "runwatch status ${RUN_ID}" or "runwatch logs ${RUN_ID}".`;
  for (const backend of BACKENDS.filter((name) => name !== "ssh")) {
    for (const [planCase, description] of errorCases) {
      for (const readOnly of [false, true]) {
        const expected = { kind: "refused", message: `Session "job" ${description}; ${hint}` };
        await assert.rejects(createPlan(backend, { ...planCase, readOnly }), expected);
      }
    }
  }
});

Deno.test("a missing log is an error only for plans that follow the log", async () => {
  for (const [backend, planCase, method, transport] of EXPECTED_PLANS) {
    const plan = createPlan(backend, { ...planCase, hasLog: false });
    if (transport === "log") await assert.rejects(plan, /has no stored log/);
    else assert.equal((await plan).method, method);
  }
});
