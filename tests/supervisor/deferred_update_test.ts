import assert from "node:assert/strict";
import type { SupervisedRun } from "../../src/model/run.ts";
import { Database } from "../../src/store/state/database.ts";
import { RunTable } from "../../src/store/state/run_table.ts";
import { RunRecordWriter } from "../../src/supervisor/run_record_writer.ts";
import { Sandbox } from "../support/sandbox.ts";
import { seedRuns } from "../support/seed.ts";
import { waitUntil } from "../support/wait.ts";

Deno.test("a deferred update applies at once, and commits with the next update or after its delay", async () => {
  await using sandbox = new Sandbox();
  seedRuns(sandbox.stateDirectory, [{ id: "run", command: "" }]);
  using database = new Database(sandbox.stateDirectory);
  const runs = new RunTable(database), getStoredCommand = () => runs.get("run")!.command;
  using writer = new RunRecordWriter(runs, runs.get("run") as SupervisedRun);
  const appendText = (text: string) => (run: SupervisedRun) => ({ ...run, command: run.command + text });

  writer.deferUpdate(appendText("a"), 60_000);
  assert.deepEqual([writer.run.command, getStoredCommand()], ["a", ""]);
  await writer.update(appendText("b"));
  assert.equal(getStoredCommand(), "ab");
  writer.deferUpdate(appendText("c"), 1);
  await waitUntil("the deferred commit", () => getStoredCommand() === "abc");
});

Deno.test("waitForCommit resolves only when an update that met the database's lock is stored", async () => {
  await using sandbox = new Sandbox();
  seedRuns(sandbox.stateDirectory, [{ id: "run", command: "old" }]);
  using database = new Database(sandbox.stateDirectory);
  using lockHolder = new Database(sandbox.stateDirectory);
  const runs = new RunTable(database);
  using writer = new RunRecordWriter(runs, runs.get("run") as SupervisedRun);

  lockHolder.executeStatement("BEGIN IMMEDIATE");
  writer.update((run) => ({ ...run, command: "new" }));
  const committed = writer.waitForCommit();
  lockHolder.executeStatement("ROLLBACK");
  assert.equal(runs.get("run")!.command, "old");
  await committed;
  assert.equal(runs.get("run")!.command, "new");
});
