import assert from "node:assert/strict";
import { BackendSandbox } from "../../backends/support.ts";
import { seedRuns } from "../../support/seed.ts";

const DAY_MS = 86_400_000;

/** Returns the fields of a run that was created 30 days ago and ended `ageDays` days ago. */
function createFinishedRun(name: string, ageDays: number, status = "done") {
  const state = { status, exitCode: null, signal: null, reason: "exit", endedAt: Date.now() - ageDays * DAY_MS };
  return { id: crypto.randomUUID(), name, createdAt: Date.now() - 30 * DAY_MS, state };
}

async function listRunNames(sandbox: BackendSandbox) {
  return JSON.parse(await sandbox.runCliOrThrow(["list", "--json"])).runs.map(({ name }: { name: string }) => name)
    .sort();
}

Deno.test("prune selects runs by end time, and --dry-run deletes nothing", async () => {
  await using sandbox = new BackendSandbox();
  const expiredRuns = ["done", "error", "stopped", "lost"].map((status) => createFinishedRun(status, 8, status));
  seedRuns(sandbox.stateDirectory, [...expiredRuns, createFinishedRun("recent", 6)]);
  const stdout = expiredRuns.map(({ id }) => `${id}\n`).join("");
  const dryRunResult = await sandbox.runCli(["prune", "--older-than", "7d", "--dry-run"]);
  assert.partialDeepStrictEqual(dryRunResult, { code: 0, stdout, stderr: "runwatch: Would delete 4 runs.\n" });
  assert.equal((await listRunNames(sandbox)).length, 5);
  const pruneResult = await sandbox.runCli(["prune", "--older-than", "7d"]);
  assert.partialDeepStrictEqual(pruneResult, { code: 0, stdout, stderr: "runwatch: Deleted 4 runs.\n" });
  assert.deepEqual(await listRunNames(sandbox), ["recent"]);
});

Deno.test("prune deletes run directories, and skips a resumed run whose previous attempt is old enough", async () => {
  await using sandbox = new BackendSandbox();
  const resumed = createFinishedRun("resumed", 20);
  seedRuns(sandbox.stateDirectory, [resumed]);
  await sandbox.runCliOrThrow(["resume", "resumed", "--", "sleep 600"]);
  const { id } = await sandbox.waitForFinalStatus(await sandbox.startRun(["echo output"]));
  assert.equal(await sandbox.runCliOrThrow(["prune", "--older-than", "0"]), id);
  assert.deepEqual([...Deno.readDirSync(`${sandbox.stateDirectory}/runs`)].map(({ name }) => name), [resumed.id]);
  assert.equal((await sandbox.getStatus("resumed")).status, "running");
});

Deno.test("prune requires a valid --older-than duration", async () => {
  await using sandbox = new BackendSandbox();
  seedRuns(sandbox.stateDirectory, [createFinishedRun("old", 20)]);
  for (const args of [[], ["--older-than", "soon"], ["--older-than", ""], ["--older-than=-1d"]]) {
    assert.equal((await sandbox.runCli(["prune", ...args])).code, 2, args.join(" "));
  }
  assert.deepEqual(await listRunNames(sandbox), ["old"]);
});
