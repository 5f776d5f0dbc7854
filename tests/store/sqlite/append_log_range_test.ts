import assert from "node:assert/strict";
import { SqliteStore } from "../../../src/store/sqlite/sqlite_store.ts";
import { getLogPath } from "../../../src/store/state/log_segments.ts";
import { toBytes } from "../../../src/text/bytes.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { createLogDraft, createTestRun, getMessages, readAllRunEvents } from "../conformance.ts";

const TEXT = "語 0123456789\n".repeat(20_000);
const createDraft = (text = TEXT) => ({ bytes: toBytes(text), isTerminal: false });

Deno.test("bulk output that a crash left in the log file without its row is discarded by the next append", async () => {
  await using sandbox = new Sandbox();
  await using store = new SqliteStore(sandbox.stateDirectory);
  const run = await store.createRun(createTestRun()), logPath = getLogPath(store.runs.getRunDirectory(run.id));
  let expectedText = "";
  for (const text of [TEXT, "small\n", TEXT]) {
    Deno.writeTextFileSync(logPath, "uncommitted".repeat(100), { append: true });
    assert.equal((await store.getRunStats(run)).log.bytes, toBytes(expectedText).length);
    await store.appendOutput(run.id, createDraft(text));
    expectedText += text;
    assert.equal(Deno.readTextFileSync(logPath), expectedText);
  }
  assert.equal(getMessages(await readAllRunEvents(store, run.id)).join(""), expectedText);
  assert(
    Deno.statSync(`${sandbox.stateDirectory}/runwatch.db-wal`).size < TEXT.length,
    "the output is in the database",
  );
});

Deno.test("bulk output keeps its order among events in one commit and from another process", async () => {
  await using sandbox = new Sandbox();
  await using store = new SqliteStore(sandbox.stateDirectory);
  await using otherStore = new SqliteStore(sandbox.stateDirectory);
  const { id } = await store.createRun(createTestRun());
  await Promise.all([
    store.appendOutput(id, createDraft()),
    store.appendEvents(id, [createLogDraft("a")]),
    store.appendOutput(id, createDraft()),
  ]);
  await otherStore.appendOutput(id, createDraft());
  await store.appendOutput(id, createDraft());
  const expectedText = `${TEXT}a${TEXT.repeat(3)}`;
  assert.equal(Deno.readTextFileSync(getLogPath(store.runs.getRunDirectory(id))), expectedText);
  assert.equal(getMessages(await readAllRunEvents(store, id)).join(""), expectedText);
});

Deno.test("bulk output above the log's limit keeps its start and end", async () => {
  await using sandbox = new Sandbox();
  await using store = new SqliteStore(sandbox.stateDirectory, 2 << 20);
  const run = await store.createRun(createTestRun());
  for (let index = 0; index < 30; index++) await store.appendOutput(run.id, createDraft(`${index}\n${TEXT}`));
  const text = getMessages(await readAllRunEvents(store, run.id)).join("");
  assert(text.startsWith(`0\n${TEXT}`) && text.endsWith(`29\n${TEXT}`) && text.includes("bytes dropped"));
  assert(toBytes(text).length < 2.5 * 2 ** 20);
});
