import assert from "node:assert/strict";
import type { Run } from "../../../src/model/run.ts";
import { followLog, waitForAttemptEnd } from "../../../src/store/state/follow_log.ts";
import { RunTable } from "../../../src/store/state/run_table.ts";
import { toBytes, toText } from "../../../src/text/bytes.ts";
import type { OutputChunk } from "../../../src/text/output_chunk.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { waitUntil, withDeadline } from "../../support/wait.ts";
import { createTestRun } from "../conformance.ts";
import { isWatched, LINUX_ONLY, listOpenFiles } from "../open_files.ts";
import { insertSupervisedRun } from "../supervised_run.ts";

const skipAdoption = (run: Run) => Promise.resolve(run);

/** Returns the next chunk as text, or undefined at the end of the iteration. */
async function readNextText(chunks: AsyncGenerator<OutputChunk>) {
  const { done, value } = await withDeadline("the next chunk", chunks.next());
  return done ? undefined : toText(value as Uint8Array);
}

Deno.test("followLog yields output as it is written, until the attempt ends", async () => {
  await using sandbox = new Sandbox();
  using runs = RunTable.open(sandbox.stateDirectory);
  const { run, writer, endAttempt, releaseLock } = await insertSupervisedRun(sandbox, runs);
  const chunks = followLog(runs, run, 1, skipAdoption);
  const firstText = readNextText(chunks);
  writer.write(toBytes("one"));
  assert.equal(await firstText, "ne");
  writer.write(toBytes("two"));
  endAttempt(1);
  releaseLock();
  assert.deepEqual([await readNextText(chunks), await readNextText(chunks)], ["two", undefined]);
  assert.equal(await readNextText(followLog(runs, runs.get(run.id)!, 6, skipAdoption)), undefined);
});

Deno.test("waitForAttemptEnd resolves if the next attempt acquires the lock between two checks", async () => {
  await using sandbox = new Sandbox();
  using runs = RunTable.open(sandbox.stateDirectory);
  const { run, endAttempt, changeState } = await insertSupervisedRun(sandbox, runs);
  const attemptEnd = waitForAttemptEnd(runs, run, skipAdoption);
  endAttempt(1);
  changeState({ resume: { command: null, logStart: 0 } });
  assert.equal((await withDeadline("the end of attempt 1", attemptEnd))!.attempt, 2);
});

Deno.test("aborting rejects the wait for a supervised, an orphaned and an api run", async () => {
  await using sandbox = new Sandbox();
  using runs = RunTable.open(sandbox.stateDirectory);
  const supervised = await insertSupervisedRun(sandbox, runs);
  const orphaned = await insertSupervisedRun(sandbox, runs, { backend: "docker" });
  orphaned.releaseLock();
  const apiRun = createTestRun();
  runs.insert(apiRun);
  for (const run of [supervised.run, orphaned.run, apiRun]) {
    const controller = new AbortController(), reason = new Error("aborted");
    const waits = [
      waitForAttemptEnd(runs, run, skipAdoption, controller.signal),
      followLog(runs, run, 0, skipAdoption, controller.signal).next(),
    ];
    controller.abort(reason);
    await withDeadline("the aborts", Promise.all(waits.map((wait) => assert.rejects(wait, reason))));
  }
});

Deno.test("ending the iteration of followLog early releases its files and watchers", LINUX_ONLY, async () => {
  await using sandbox = new Sandbox();
  using runs = RunTable.open(sandbox.stateDirectory);
  const { run, runDirectory, writer } = await insertSupervisedRun(sandbox, runs);
  writer.write(toBytes("one"));
  const initialFileCount = listOpenFiles(runDirectory).length, watchedPaths = [runDirectory, `${runDirectory}/lock`];
  const chunks = followLog(runs, run, 0, skipAdoption);
  assert.equal(await readNextText(chunks), "one");
  assert(watchedPaths.every(isWatched));
  await chunks.return(undefined);
  await waitUntil("the files to close", () => listOpenFiles(runDirectory).length === initialFileCount);
  await waitUntil("the removal of the inotify watches", () => !watchedPaths.some(isWatched));
});
