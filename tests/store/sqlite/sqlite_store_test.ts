import assert from "node:assert/strict";
import { mock } from "node:test";
import { concatBytes, toBytes, toText } from "../../../src/text/bytes.ts";
import { fromOutputPayload } from "../../../src/model/output_payload.ts";
import { LogReader } from "../../../src/store/log_reader.ts";
import { SqliteStore } from "../../../src/store/sqlite/sqlite_store.ts";
import { getLogPath } from "../../../src/store/state/log_segments.ts";
import type { StoredEvent } from "../../../src/store/store.ts";
import { Sandbox } from "../../support/sandbox.ts";
import {
  createLogDraft,
  createRange,
  createTestRun,
  readAllRunEvents,
  readAllScopeEvents,
  recordNotifications,
  runConformanceSuite,
} from "../conformance.ts";
import { insertSupervisedRun } from "../supervised_run.ts";

Deno.test("SqliteStore passes the conformance suite", async (t) => {
  await using sandbox = new Sandbox();
  await runConformanceSuite(t, () => new SqliteStore(sandbox.stateDirectory));
});

const getEventOutput = (event: StoredEvent) => fromOutputPayload(JSON.parse(event.json!))!;
const isGap = (event: StoredEvent) => !(getEventOutput(event) instanceof Uint8Array);

/** Asserts that `events` cover `written` contiguously, each with the bytes at its offset or a gap. */
function assertEventsCoverLog(events: StoredEvent[], written: Uint8Array) {
  let offset = 0;
  for (const event of events.filter(({ kind }) => kind === "log")) {
    const output = getEventOutput(event);
    assert.equal(event.offset, offset);
    if (output instanceof Uint8Array) assert.deepEqual(output, written.subarray(offset, offset + output.length));
    offset += output instanceof Uint8Array ? output.length : output.gap;
  }
  assert.equal(offset, written.length);
}

Deno.test("a supervisor's log is split at character and escape boundaries, identically for every reader", async () => {
  await using sandbox = new Sandbox();
  await using store = new SqliteStore(sandbox.stateDirectory);
  const { id, writer, endAttempt } = await insertSupervisedRun(sandbox, store.runs);
  const written = toBytes("\x1b[38;5;208m名前🙂\x1b[0m\r\n".repeat(20_000));
  for (const [from, to] of [[0, 5], [5, 12], [12, 200_003], [200_003, written.length]]) {
    writer.write(written.subarray(from, to));
    await readAllRunEvents(store, id);
  }
  endAttempt(3);
  const events = await readAllRunEvents(store, id);
  assertEventsCoverLog(events, written);
  assert.deepEqual(events.map(({ seq }) => seq), createRange(events.length, 1));
  const payloads = events.map(({ json }) => JSON.parse(json!));
  assert.deepEqual(payloads.pop(), { step: "exit", message: "exit 3" });
  assert.equal(payloads.map(({ message }) => message).join(""), "名前🙂\r\n".repeat(20_000));

  await using otherStore = new SqliteStore(sandbox.stateDirectory);
  for (const { seq, position, offset } of events) {
    assert.deepEqual((await otherStore.readEvents(id, seq - 1, 1)).events, [events[seq - 1]]);
    assert.equal(await otherStore.getEventPosition(id, seq), position);
    if (offset) assert([seq - 1, seq - 2].includes(await otherStore.findSeqBeforeOffset(id, offset)));
  }
  assert.deepEqual(await readAllScopeEvents(otherStore, { tree: id, rootId: id }, events[4].position), events.slice(5));
});

Deno.test("each attempt's output is followed by its exit step, even if indexed after both attempts", async () => {
  await using sandbox = new Sandbox();
  await using store = new SqliteStore(sandbox.stateDirectory);
  const { id, writer, changeState, endAttempt } = await insertSupervisedRun(sandbox, store.runs);
  writer.write(toBytes("one"));
  endAttempt(1);
  changeState({ resume: { command: null, logStart: writer.offset } });
  writer.write(new Uint8Array([0x74, 0xe2]));
  endAttempt(2);
  assert.deepEqual((await readAllRunEvents(store, id)).map(({ json }) => JSON.parse(json!)), [
    { message: "one" },
    { step: "exit", message: "exit 1" },
    { message: "t\ufffd", raw: "dOI=" },
    { step: "exit", message: "exit 2" },
  ]);
});

for (const isIndexedEarly of [true, false]) {
  Deno.test(`output that the size limit discards ${isIndexedEarly ? "after" : "before"} indexing is one gap`, async () => {
    await using sandbox = new Sandbox();
    await using store = new SqliteStore(sandbox.stateDirectory);
    const { id, writer } = await insertSupervisedRun(sandbox, store.runs, { maxLogBytes: 1 << 20 });
    const chunks = createRange(40).map((n) => toBytes(`é line ${n}\n`.repeat(8000)));
    for (const chunk of chunks) {
      writer.write(chunk);
      if (isIndexedEarly) await store.getRunStats((await store.getRun(id))!);
    }
    const events = await readAllRunEvents(store, id);
    assertEventsCoverLog(events, concatBytes(chunks));
    assert.equal(events.filter(isGap).length, 1);
    assert(!isGap(events[0]) && !isGap(events.at(-1)!));
  });
}

Deno.test("watchScope notifies of a supervised run's output and exit", async () => {
  await using sandbox = new Sandbox();
  await using store = new SqliteStore(sandbox.stateDirectory);
  const { id, writer, endAttempt } = await insertSupervisedRun(sandbox, store.runs);
  for (const scope of [{ tree: id, rootId: id }, { org: "" }]) {
    using recorder = await recordNotifications(store, scope);
    await recorder.expectAfter(() => Promise.resolve(writer.write(toBytes("hi"))), id, "events");
  }
  using recorder = await recordNotifications(store, { run: id, rootId: id });
  await recorder.expectAfter(() => Promise.resolve(endAttempt(1)), id, "row", "events");
});

Deno.test("an api run's log file contains each byte once, with two stores writing and after a crash", async () => {
  await using sandbox = new Sandbox();
  await using storeA = new SqliteStore(sandbox.stateDirectory), storeB = new SqliteStore(sandbox.stateDirectory);
  const { id } = await storeA.createRun(createTestRun());
  for (const n of createRange(30)) await [storeA, storeA, storeB][n % 3].appendEvents(id, [createLogDraft(`${n},`)]);
  const path = getLogPath(storeA.runs.getRunDirectory(id)), expected = `${createRange(30)},`;
  assert.equal(Deno.readTextFileSync(path), expected);

  Deno.truncateSync(path, 21);
  await using _restarted = new SqliteStore(sandbox.stateDirectory);
  assert.equal(Deno.readTextFileSync(path), expected);
  await storeB.appendEvents(id, [createLogDraft("end")]);
  assert.equal(
    toText(concatBytes(await Array.fromAsync(storeA.readOutput(id, 0, 1000)) as Uint8Array[])),
    `${expected}end`,
  );
});

Deno.test("an api run's events respect maxLogBytes, and deleteRun reclaims their space", async () => {
  await using sandbox = new Sandbox();
  await using store = new SqliteStore(sandbox.stateDirectory, 4 << 20);
  const { id } = await store.createRun(createTestRun());
  const lines = createRange(400).map((n) => `${n}\n`.padStart(40_000, "."));
  for (let n = 0; n < 400; n += 10) await store.appendEvents(id, lines.slice(n, n + 10).map(createLogDraft));
  const events = await readAllRunEvents(store, id);
  assertEventsCoverLog(events, toBytes(lines.join("")));
  assert.equal(events.filter(isGap).length, 1);
  assert(events.length < 120, `${events.length} events are retained`);

  await store.deleteRun(id);
  const getFileSize = (suffix: string) => Deno.statSync(`${sandbox.stateDirectory}/runwatch.db${suffix}`).size;
  assert(getFileSize("") + getFileSize("-wal") < 500_000);
});

Deno.test("appends resolve only after an fsync, which concurrent appends share", async () => {
  await using sandbox = new Sandbox();
  await using store = new SqliteStore(sandbox.stateDirectory);
  const { id } = await store.createRun(createTestRun());
  const sync = mock.method(Deno.FsFile.prototype, "syncData");
  sandbox.cleanup.defer(() => sync.mock.restore());
  await Promise.all(createRange(50).map(() => store.appendEvents(id, [createLogDraft("a")])));
  assert.equal(sync.mock.callCount(), 1);

  sync.mock.mockImplementationOnce(() => Promise.reject(new Error("I/O error")));
  await assert.rejects(store.appendEvents(id, [createLogDraft("b")], { writer: "w", n: 1 }), { kind: "unavailable" });
  assert.equal((await store.appendEvents(id, [createLogDraft("b")], { writer: "w", n: 1 }))!.seq, 51);
});

Deno.test("output that is missing from an api run's log file is read from its event rows", async () => {
  await using sandbox = new Sandbox();
  await using store = new SqliteStore(sandbox.stateDirectory);
  const run = await store.createRun(createTestRun()), lines = createRange(100).map((n) => `line ${n}\n`);
  await store.appendEvents(run.id, lines.map(createLogDraft));
  Deno.truncateSync(getLogPath(store.runs.getRunDirectory(run.id)), 10);
  const expected = lines.join(""), reader = new LogReader(store, run.id);
  assert.equal((await store.getRunStats(run)).log.bytes, expected.length);
  for (const [from, to] of [[0, Infinity], [3, 400], [12, 13], [500, 500]]) {
    assert.equal(toText(await reader.readRetainedBytes(from, to)), expected.slice(from, to));
  }
});
