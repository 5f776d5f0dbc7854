import assert from "node:assert/strict";
import { mock } from "node:test";
import { Database } from "../../../src/store/state/database.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { LINUX_ONLY, listOpenFiles } from "../open_files.ts";

Deno.test("closing a database releases its files and its unload listener, and is idempotent", LINUX_ONLY, async () => {
  await using sandbox = new Sandbox();
  const addListener = mock.method(globalThis, "addEventListener");
  const removeListener = mock.method(globalThis, "removeEventListener");
  sandbox.cleanup.defer(() => mock.restoreAll());
  using database = new Database(sandbox.stateDirectory);
  assert.deepEqual(database.queryRows("SELECT * FROM runs"), []);
  assert.notDeepEqual(listOpenFiles(sandbox.stateDirectory), []);
  database[Symbol.dispose]();
  assert.deepEqual(listOpenFiles(sandbox.stateDirectory), []);
  assert.equal(addListener.mock.callCount(), 1);
  assert.deepEqual(removeListener.mock.calls.map((call) => call.arguments), [addListener.mock.calls[0].arguments]);
});

Deno.test("a database that fails to open leaves no file open", LINUX_ONLY, async () => {
  await using sandbox = new Sandbox();
  {
    using database = new Database(sandbox.stateDirectory);
    database.executeStatement("PRAGMA user_version = 99");
  }
  assert.throws(() => new Database(sandbox.stateDirectory), /format 99/);
  assert.deepEqual(listOpenFiles(sandbox.stateDirectory), []);
});

Deno.test("the header is validated again when a closed database is reopened", async () => {
  await using sandbox = new Sandbox();
  const database = new Database(sandbox.stateDirectory);
  database[Symbol.dispose]();
  Deno.truncateSync(database.path);
  assert.throws(() => new Database(sandbox.stateDirectory), /is damaged/);
  assert.equal(Deno.statSync(database.path).size, 0);
});

Deno.test("opening and closing a second connection preserves the first one's POSIX lock", LINUX_ONLY, async () => {
  await using sandbox = new Sandbox();
  using database = new Database(sandbox.stateDirectory);
  new Database(sandbox.stateDirectory)[Symbol.dispose]();
  const lockPattern = new RegExp(`POSIX .* ${Deno.pid} \\w+:\\w+:${Deno.statSync(database.path).ino} `);
  assert.match(Deno.readTextFileSync("/proc/locks"), lockPattern);
});
