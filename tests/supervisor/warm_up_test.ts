import assert from "node:assert/strict";
import { Database } from "../../src/store/state/database.ts";
import { RunTable } from "../../src/store/state/run_table.ts";
import { warmUpSupervisor } from "../../src/supervisor/warm_up.ts";
import { Sandbox } from "../support/sandbox.ts";

Deno.test("a warm-up stores nothing and leaves no pty open, even if the database is locked", async () => {
  await using sandbox = new Sandbox();
  using database = new Database(sandbox.stateDirectory);
  const runs = new RunTable(database);
  const listPtyDescriptors = () =>
    [...Deno.readDirSync("/proc/self/fd")].filter(({ name }) => {
      try {
        return /^\/dev\/pt/.test(Deno.readLinkSync(`/proc/self/fd/${name}`));
      } catch {
        return false;
      }
    });
  const expectedDescriptors = listPtyDescriptors();
  using _warmDatabase = await warmUpSupervisor(sandbox.stateDirectory);
  assert.deepEqual([...Deno.readDirSync(sandbox.stateDirectory)].filter(({ name }) => name.endsWith(".sock")), []);
  assert.deepEqual([runs.count(), runs.listChanges().revision], [0, 0]);
  database.executeStatement("BEGIN IMMEDIATE");
  await assert.rejects(warmUpSupervisor(sandbox.stateDirectory), /locked by another process/);
  database.executeStatement("ROLLBACK");
  assert.deepEqual(listPtyDescriptors(), expectedDescriptors);
});
