import assert from "node:assert/strict";
import { SESSIONS_PATH, startRegistry } from "../support/registry.ts";
import { Sandbox } from "../support/sandbox.ts";
import { waitUntil } from "../support/wait.ts";

Deno.test("an expired run becomes lost, and only its lease holder can replace that status", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox, { args: ["--idle-limit", "1s"] });
  const lease = { holder: "me", ms: 300 };
  const pausedId = await registry.registerRun({ status: "paused" });
  const supervisedId = await sandbox.startRun(["--", "sleep", "600"]);
  const [renewedId, patchedId, idleId] = await Promise.all(
    [{ lease }, { lease }, {}].map((fields) => registry.registerRun(fields)),
  );
  Deno.kill((await sandbox.getStatus(supervisedId)).supervisorPid, "SIGKILL");

  for (
    const [id, reason] of [[renewedId, "lease"], [patchedId, "lease"], [idleId, "idle"], [supervisedId, "supervisor"]]
  ) {
    const feed = await (await registry.openFeed(`root=${id}`)).waitForEnd();
    assert.partialDeepStrictEqual(feed.sessions.at(-1), { status: "error", run: { status: "lost", reason } });
    assert.match(feed.sessions.at(-1).error, /^lost: \w+/);
    const commands = feed.events.filter(({ kind }) => kind === "control").map(({ payload }) => payload.message);
    assert.deepEqual(commands, id === idleId ? ["ended by the platform: no activity for 1s"] : []);
  }
  assert.equal((await registry.requestOrThrow("GET", `${SESSIONS_PATH}?status=lost`)).total, 4);
  assert.equal((await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${pausedId}`)).status, "paused");

  const patchRun = (body: object) => registry.requestJson("PATCH", `${SESSIONS_PATH}/${patchedId}`, body);
  assert.equal((await patchRun({ status: "done", holder: "you" })).status, 409);
  assert.equal((await patchRun({ status: "error" })).body.run.status, "lost");
  assert.equal((await patchRun({ status: "done", holder: "me", run: { exitCode: 0 } })).body.run.status, "done");
  assert.equal((await patchRun({ status: "running", run: { attempt: 2 } })).status, 409);
  assert.partialDeepStrictEqual((await patchRun({ status: "running", holder: "me", run: { attempt: 2 } })).body.run, {
    attempt: 2,
    history: [{ attempt: 1, status: "done", exitCode: 0 }],
  });

  const nextAttempt = { status: "running", holder: "me", run: { attempt: 3 } };
  assert.partialDeepStrictEqual((await patchRun(nextAttempt)).body.run.history[1], { attempt: 2, status: "lost" });

  const orgFeed = await registry.openFeed("events=0");
  assert.equal(
    (await registry.requestJson("POST", `${SESSIONS_PATH}/${renewedId}/heartbeat`, { holder: "you" })).status,
    409,
  );
  await registry.requestOrThrow("POST", `${SESSIONS_PATH}/${renewedId}/heartbeat`, { holder: "me" });
  await orgFeed.waitUntil(({ sessions }) =>
    sessions.some(({ id, status }) => id === renewedId && status === "running")
  );
});

Deno.test("an expired lease is reported as lost while the registry is down, and has a grace period after a restart", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const id = await registry.registerRun({ lease: { holder: "me", ms: 5000 } });
  const shortLeaseId = await registry.registerRun({ lease: { holder: "me", ms: 300 } });
  await registry.kill();
  await waitUntil("the status lost", async () => (await sandbox.getStatus(id)).status === "lost");

  await registry.start();
  // The expiry of the short lease proves that the reaper has completed a scan.
  await (await registry.openFeed(`root=${shortLeaseId}`)).waitForEnd();
  assert.equal((await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${id}`)).status, "running");
  await registry.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/heartbeat`, { holder: "me" });
  assert.equal((await sandbox.getStatus(id)).status, "running");
});
