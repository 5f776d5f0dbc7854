import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { BackendSandbox } from "../../backends/support.ts";

Deno.test("rm deletes finished runs with their logs, and continues after a live or unknown run", async () => {
  await using sandbox = new BackendSandbox();
  const [doneId, failedId, liveId] = await Promise.all(
    ["true", "false", "read x"].map((script) => sandbox.startRun([script])),
  );
  const { logPath } = await sandbox.waitForFinalStatus(doneId);
  await sandbox.waitForFinalStatus(failedId);
  assert(existsSync(logPath));
  const { code, stdout, stderr } = await sandbox.runCli(["rm", doneId, liveId, "nothing", failedId.slice(0, 8)]);
  assert.deepEqual([code, stdout], [1, `${doneId}\n${failedId}\n`]);
  assert.match(stderr, /still running; stop it first\.\n.*No run matches "nothing"/);
  assert.deepEqual([...Deno.readDirSync(`${sandbox.stateDirectory}/runs`)].map(({ name }) => name), [liveId]);
  assert.partialDeepStrictEqual(JSON.parse(await sandbox.runCliOrThrow(["list", "--json"])), {
    total: 1,
    runs: [{ id: liveId, status: "running" }],
  });
});

Deno.test("rm of a name deletes only the newest run of that name", async () => {
  await using sandbox = new BackendSandbox();
  const ids = [];
  for (const _ of [1, 2]) {
    ids.push((await sandbox.waitForFinalStatus(await sandbox.startRun(["--name", "job", "true"]))).id);
  }
  assert.equal(await sandbox.runCliOrThrow(["rm", "job"]), ids[1]);
  assert.equal((await sandbox.getStatus("job")).id, ids[0]);
});

Deno.test("rm deletes a run whose run directory is missing", async () => {
  await using sandbox = new BackendSandbox();
  const { id } = await sandbox.waitForFinalStatus(await sandbox.startRun(["true"]));
  Deno.removeSync(`${sandbox.stateDirectory}/runs/${id}`, { recursive: true });
  assert.equal(await sandbox.runCliOrThrow(["rm", id]), id);
  assert.equal((await sandbox.runCli(["status", id])).code, 1);
});

Deno.test("a lost run is deleted only after its orphan processes have exited", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady(["trap '' HUP; echo ready; sleep 600"]);
  await sandbox.killSupervisor(id);
  assert.match((await sandbox.runCli(["rm", id])).stderr, /still alive.*runwatch stop/);
  await sandbox.runCliOrThrow(["terminate", id]);
  assert.equal(await sandbox.runCliOrThrow(["rm", id]), id);
});

Deno.test("exactly one of a concurrent rm and resume succeeds", async () => {
  await using sandbox = new BackendSandbox();
  await Promise.all([1, 2, 3, 4].map(async () => {
    const { id } = await sandbox.waitForFinalStatus(await sandbox.startRun(["true"]));
    const [resume, rm] = await Promise.all([
      sandbox.runCli(["resume", id, "--", "read x"]),
      sandbox.runCli(["rm", id]),
    ]);
    assert.deepEqual([resume.code, rm.code].sort(), [0, 1], resume.stderr + rm.stderr);
    assert.equal(existsSync(`${sandbox.stateDirectory}/runs/${id}`), resume.code === 0);
    assert.equal((await sandbox.runCli(["send", id, ""])).code, resume.code);
  }));
});
