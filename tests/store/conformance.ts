// The conformance suite for the `Store` interface, shared by all implementations.
import assert from "node:assert/strict";
import { concatBytes, toBytes, toText } from "../../src/text/bytes.ts";
import { toEventDrafts } from "../../src/client/event_drafts.ts";
import { fromOutputPayload, toOutputPayload } from "../../src/model/output_payload.ts";
import { createInitialFields, createLostOutcome, type Run } from "../../src/model/run.ts";
import type { EventDraft } from "../../src/model/wire.ts";
import {
  type ChangeNotification,
  type EventPage,
  type EventScope,
  MAX_PAGE_BYTES,
  type Store,
  type StoredEvent,
} from "../../src/store/store.ts";
import { LogReader } from "../../src/store/log_reader.ts";
import { createRunLookup, type RunLookup } from "../../src/store/run_lookup.ts";
import { formatGapMarker } from "../../src/text/escapes.ts";
import { withDeadline } from "../support/wait.ts";
import { TimeLookup } from "../../src/control/text/time_lookup.ts";

/** Returns a live `ApiRun`, in a unique org unless `fields.org` is set. */
export function createTestRun(fields: Partial<Run> = {}): Run {
  const id = fields.id ?? crypto.randomUUID(), now = Date.now();
  return {
    id,
    org: `org-${id}`,
    name: null,
    backend: "api",
    parentId: null,
    rootId: id,
    state: { status: "running" },
    command: null,
    cwd: null,
    terminal: null,
    ...createInitialFields(now),
    labels: {},
    ...fields,
  } as Run;
}

export const createLogDraft = (message: string): EventDraft => ({ kind: "log", payload: { message } });
export const createRange = (count: number, from = 0) => Array.from({ length: count }, (_, index) => from + index);
export const getMessages = (events: StoredEvent[]) => events.map((event) => JSON.parse(event.json!).message);

const createChildRun = (parent: Run) => createTestRun({ org: parent.org, parentId: parent.id, rootId: parent.rootId });
const STOP_DRAFT: EventDraft = { kind: "control", payload: { command: "stop" } };
const getIds = (runs: Run[]) => runs.map((run) => run.id);
const getSeqs = (events: StoredEvent[]) => events.map((event) => event.seq);

async function readAllPages(readNextPage: (last?: StoredEvent) => Promise<EventPage>) {
  const events: StoredEvent[] = [];
  for (;;) {
    const page = await readNextPage(events.at(-1));
    const bytes = page.events.reduce((sum, event) => sum + (event.json?.length ?? 0), 0);
    assert(bytes <= 2 * MAX_PAGE_BYTES, `the page contains ${bytes} payload bytes`);
    events.push(...page.events);
    if (!page.hasMore) return events;
    assert(page.events.length > 0, "hasMore is true on an empty page");
  }
}

export const readAllRunEvents = (store: Store, id: string) =>
  readAllPages((last) => store.readEvents(id, last?.seq ?? 0, 1000));
export const readAllScopeEvents = (store: Store, scope: EventScope, afterPosition = 0) =>
  readAllPages((last) => store.readScopeEvents(scope, last?.position ?? afterPosition));

/** Returns the output in [`from`, `to`), with `<n>` for a gap of n bytes. */
async function readOutputBytes(store: Store, id: string, from = 0, to = Number.MAX_SAFE_INTEGER) {
  const chunks = await Array.fromAsync(store.readOutput(id, from, to));
  return concatBytes(chunks.map((chunk) => chunk instanceof Uint8Array ? chunk : toBytes(`<${chunk.gap}>`)));
}

/** Records the notifications for `scope`. `expectAfter` calls `change`, then waits for each of `changeTypes` on run `id`. */
export async function recordNotifications(store: Store, scope: EventScope) {
  const notifications: ChangeNotification[] = [];
  let notified = Promise.withResolvers<void>();
  const subscription = await store.watchScope(scope, (notification) => {
    notifications.push(notification);
    notified.resolve();
  });
  return {
    notifications,
    async expectAfter(change: () => Promise<unknown>, id: string, ...changeTypes: ChangeNotification["changeType"][]) {
      const from = notifications.length;
      await change();
      while (
        !changeTypes.every((changeType) =>
          notifications.slice(from).some((notification) =>
            notification.id === id && notification.changeType === changeType
          )
        )
      ) {
        notified = Promise.withResolvers();
        await withDeadline(`notifications of ${changeTypes}`, notified.promise);
      }
    },
    [Symbol.dispose]: () => subscription[Symbol.dispose](),
  };
}

/** Asserts the `RunLookup` contract on runs that it adds through `insertRun`. */
export async function assertRunLookup(lookup: RunLookup, insertRun: (run: Run) => unknown) {
  const name = crypto.randomUUID(), idPrefix = name.slice(0, 8), now = Date.now();
  const state = createLostOutcome("lease", "expired", now);
  const createNamedRun = (index: number, fields: Partial<Run>) =>
    createTestRun({ id: idPrefix + crypto.randomUUID().slice(8), name, createdAt: now + index, ...fields });
  const liveRun = createNamedRun(0, {});
  const endedRun = createNamedRun(1, { org: liveRun.org, state });
  const olderOtherOrgRun = createNamedRun(2, { state });
  const otherOrgRun = createNamedRun(3, { org: olderOtherOrgRun.org, state });
  for (const run of [liveRun, endedRun, olderOtherOrgRun, otherOrgRun]) await insertRun(run);

  assert.deepEqual(await lookup.get(endedRun.id), endedRun);
  assert.deepEqual(await lookup.findByName(name), liveRun);
  assert.deepEqual(await lookup.findByName(name, otherOrgRun.org), otherOrgRun);
  assert.equal(await lookup.findByName(name, ""), undefined);
  assert.deepEqual(await lookup.listByIdPrefix(idPrefix, 9, liveRun.org), [endedRun, liveRun]);
  assert.equal((await lookup.listByIdPrefix(idPrefix, 3)).length, 3);
  assert.deepEqual(await lookup.listByIdPrefix(idPrefix, 9, ""), []);
}

const TEST_CASES: Record<string, (storeA: Store, storeB: Store) => Promise<void>> = {
  async "raw output is stored exactly once, whether it is retried as bytes or as events"(storeA, storeB) {
    const { id } = await storeA.createRun(createTestRun());
    const draft = {
      bytes: toBytes("語\x1b[1m\n".repeat(40_000)).with(9, 0xff),
      isTerminal: false,
      at: Date.now() - 5000,
    };
    const events = toEventDrafts(draft);
    const { stored } = (await storeA.appendOutput(id, draft, { writer: "w", n: 1 }))!;
    assert.equal((await readAllRunEvents(storeB, id)).length, stored);
    assert.equal((await storeB.appendOutput(id, draft, { writer: "w", n: 1 }))!.stored, 0);
    assert.equal((await storeB.appendEvents(id, events, { writer: "w", n: 1 }))!.stored, 0);
    // A delayed request arrives after the first part of its retry.
    await storeB.appendEvents(id, events.slice(0, 3), { writer: "w", n: 1001 });
    await storeA.appendOutput(id, draft, { writer: "w", n: 1001 });
    await storeB.appendEvents(id, events.slice(3), { writer: "w", n: 1004 });
    const expectedBytes = concatBytes([draft.bytes, draft.bytes]), storedEvents = await readAllRunEvents(storeB, id);
    assert.deepEqual(await readOutputBytes(storeB, id), expectedBytes);
    assert.deepEqual(concatBytes(storedEvents.map(({ json }) => fromOutputPayload(JSON.parse(json!)))), expectedBytes);
    assert.deepEqual(new Set(storedEvents.map(({ at }) => at)), new Set([draft.at]));
    assert.equal(await storeA.appendOutput(crypto.randomUUID(), draft), undefined);
  },

  async "a run round-trips, and creating a duplicate id writes nothing"(storeA, storeB) {
    const run = createTestRun({
      name: "naïve 名前",
      labels: { title: 'a "b"\n\t*.>' },
      terminal: { cols: 80, rows: 24 },
    });
    assert.equal(await storeB.getRun(run.id), undefined);
    assert.deepEqual(await storeA.createRun(run), run);
    assert.deepEqual(await storeB.getRun(run.id), run);
    assert.deepEqual(await storeB.createRun({ ...run, org: "other" }), run);
    for (const id of [run.id.slice(0, 8), "", "*", ">", "a b\r\n", "%"]) {
      assert.equal(await storeB.getRun(id), undefined);
    }
  },

  async "concurrent creations of one id return the same run"(storeA, storeB) {
    const run = createTestRun();
    const createdRuns = await Promise.all(
      createRange(6).map((n) => [storeA, storeB][n % 2].createRun({ ...run, cwd: `/${n}` })),
    );
    for (const createdRun of createdRuns) assert.deepEqual(createdRun, await storeA.getRun(run.id));
  },

  async "output keeps the times that its writer gave it"(storeA, storeB) {
    const run = await storeA.createRun(createTestRun());
    assert.deepEqual((await storeB.readTimeMarks(run, 0)).marks, []);
    for (const from of [0, 600]) {
      const drafts = createRange(600, from).map((index) => ({ ...createLogDraft("line\n"), at: 1000 + index }));
      await storeA.appendEvents(run.id, [STOP_DRAFT, ...drafts]);
    }
    const lookup = new TimeLookup((offset) => storeB.readTimeMarks(run, offset));
    const indexes = [...createRange(1190, 10), 0];
    assert.deepEqual(
      await lookup.getLineTimes(indexes.map((index) => 5 * index + 5)),
      indexes.map((index) => 1000 + index),
    );
  },

  async "updates are atomic"(storeA, storeB) {
    const { id } = await storeA.createRun(createTestRun());
    const incrementAttempt = (run: Run) => ({ ...run, attempt: run.attempt + 1 });
    const results = await Promise.all(
      createRange(20).map((n) => [storeA, storeB][n % 2].updateRun(id, incrementAttempt)),
    );
    assert.deepEqual(results.map((run) => run!.attempt).sort((x, y) => x - y), createRange(20, 2));
    await assert.rejects(storeA.updateRun(id, () => assert.fail("from change")), /from change/);
    assert.equal((await storeB.updateRun(id, (run) => run))!.attempt, 21);
    assert.equal(await storeA.updateRun(crypto.randomUUID(), incrementAttempt), undefined);
  },

  async "every write is immediately visible through the other handle"(storeA, storeB) {
    const { id } = await storeA.createRun(createTestRun());
    for (const n of createRange(20, 1)) {
      const [writer, reader] = n % 2 ? [storeA, storeB] : [storeB, storeA];
      const run = await writer.updateRun(id, (run) => ({ ...run, attempt: n }));
      assert.deepEqual(await reader.getRun(id), run);
      assert.equal((await writer.appendEvents(id, [createLogDraft("x")]))!.seq, n);
      assert.equal((await reader.getRunStats(run!)).eventCount, n);
      assert.deepEqual(getSeqs((await reader.readEvents(id, n - 1, 10)).events), [n]);
    }
  },

  async "listRuns sorts newest first, paginates and filters"(storeA, storeB) {
    const org = crypto.randomUUID(), now = Date.now();
    const root = createTestRun({ org, createdAt: now - 3, name: "Nightly", labels: { agent: "x", host: "Box-1" } });
    const child = { ...createChildRun(root), createdAt: now - 2, command: "make 100%_sure", labels: { agent: "xy" } };
    const leaf = { ...createChildRun(child), createdAt: now - 1, state: createLostOutcome("lease", "gone", now) };
    child.activity = { state: "waiting", kind: "prompt", prompt: null, source: "program", since: now };
    leaf.labels = { title: "Straße ΟΔΟΣ İstanbul", state: "waiting" };
    const tiedRuns = createRange(3).map(() => createTestRun({ org, createdAt: now, labels: { title: "Élan" } }))
      .sort((x, y) => x.id < y.id ? -1 : 1);
    for (const run of [root, child, leaf, tiedRuns[1], tiedRuns[2], tiedRuns[0], createTestRun({ name: "Nightly" })]) {
      await storeA.createRun(run);
    }

    const allRuns = [...tiedRuns, leaf, child, root];
    assert.deepEqual(await storeB.listRuns({ org, limit: 100 }), allRuns);
    for (const index of createRange(allRuns.length)) {
      assert.deepEqual(
        getIds(await storeB.listRuns({ org, limit: 2, after: allRuns[index] })),
        getIds(allRuns.slice(index + 1, index + 3)),
      );
      assert.deepEqual(await storeB.listRuns({ org, limit: 2, offset: index }), allRuns.slice(index, index + 2));
    }
    for (
      const [filter, expected] of [
        [{ tree: root.id }, [leaf, child, root]],
        [{ tree: child.id }, [leaf, child]],
        [{ parentId: root.id }, [child]],
        [{ parentId: null }, [...tiedRuns, root]],
        [{ statuses: ["lost", "done"] }, [leaf]],
        [{ statuses: ["running"], tree: root.id }, [child, root]],
        [{ name: "Nightly" }, [root]],
        [{ name: "nightly" }, []],
        [{ idPrefix: leaf.id.slice(0, 13) }, [leaf]],
        [{ text: "NIGHT" }, [root]],
        [{ text: "box-" }, [root]],
        [{ text: "%_" }, [child]],
        [{ text: "ÉLAN" }, tiedRuns],
        [{ text: "élan" }, tiedRuns],
        [{ text: "e\u0301lan" }, tiedRuns],
        [{ text: "strasse οδοσ istanbul" }, [leaf]],
        [{ text: child.id.slice(9) }, [child]],
        [{ text: child.id.slice(0, 8) }, [child]],
        [{ text: child.id.slice(0, 7) }, []],
        [{ ids: [root.id, leaf.id], excludedIds: [leaf.id] }, [root]],
        [{ ids: [] }, []],
        [{ hasParent: true }, [leaf, child]],
        [{ isWaiting: true }, [child]],
        [{ isWaiting: false, tree: root.id }, [leaf, root]],
        [{ after: leaf }, [child, root]],
        [{ labels: { agent: "x" } }, [root]],
        [{ labels: { agent: "x", host: "other" } }, []],
      ] as const
    ) {
      assert.deepEqual(
        getIds(await storeB.listRuns({ org, ...filter, limit: 100 })),
        getIds([...expected]),
        JSON.stringify(filter),
      );
      assert.equal(await storeB.countRuns({ org, ...filter }), expected.length, JSON.stringify(filter));
    }
    assert.deepEqual(getIds(await storeB.listRuns({ idPrefix: root.id, limit: 5 })), [root.id]);
    assert.equal(await storeB.countRuns({ org: "", idPrefix: root.id }), 0);
  },

  async "createRunLookup finds runs by name and id prefix, within an org"(storeA, storeB) {
    await assertRunLookup(createRunLookup(storeB), (run) => storeA.createRun(run));
  },

  async "LogReader reads ranges, gap markers and last lines"(storeA, storeB) {
    const { id } = await storeA.createRun(createTestRun());
    const gap: EventDraft = { kind: "log", payload: toOutputPayload({ gap: 100 }, false) };
    await storeA.appendEvents(id, [
      createLogDraft("one\ntw"),
      createLogDraft("o\n"),
      gap,
      createLogDraft("three\nfour\n"),
    ]);
    const reader = new LogReader(storeB, id);
    assert.equal(toText(await reader.readRetainedBytes(4, 113)), "two\nthree");
    const chunks = await Array.fromAsync(reader.readWithGapMarkers(4, 113));
    assert.equal(toText(concatBytes(chunks)), `two\n${formatGapMarker(100)}three`);
    const offsets = await Promise.all(createRange(6).map((lineCount) => reader.findLastLinesOffset(lineCount, 119)));
    assert.deepEqual(offsets, [119, 114, 8, 4, 0, 0]);
  },

  async "events round-trip their kind, actor and payload, at any run status"(storeA, storeB) {
    const run = await storeA.createRun(createTestRun({ state: createLostOutcome("lease", "gone", Date.now()) }));
    const drafts: EventDraft[] = [
      { kind: "message", actor: "a\tb\nc", payload: { text: "é\r\n\t\u2028😀", list: [1, null] } },
      { kind: "event" },
      createLogDraft("one\r\n"),
      { kind: "status", payload: null },
      createLogDraft("twö"),
    ];
    const appended = await storeA.appendEvents(run.id, drafts);
    const events = await readAllRunEvents(storeB, run.id);
    assert.deepEqual(appended, { stored: 5, seq: 5, last: { seq: 5, at: events[4].at } });
    assert.deepEqual(
      events.map(({ runId, seq, kind, actor, json }) => [runId, seq, kind, actor, json && JSON.parse(json)]),
      drafts.map(({ kind, actor, payload }, index) => [run.id, index + 1, kind, actor, payload]),
    );
    assert.deepEqual(events.map((event) => event.offset), [undefined, undefined, 0, undefined, 5]);
    assert(events.every(({ at }) => at >= run.createdAt && at <= Date.now()));
    assert.equal(await storeA.appendEvents(crypto.randomUUID(), drafts), undefined);
  },

  async "readEvents paginates by seq"(storeA, storeB) {
    const { id } = await storeA.createRun(createTestRun());
    assert.deepEqual(await storeB.readEvents(id, 0, 10), { events: [], hasMore: false });
    for (const n of createRange(10)) {
      await storeA.appendEvents(
        id,
        createRange(3).map((index) => createLogDraft(`${n}.${index}`)),
      );
    }
    for (const afterSeq of createRange(32)) {
      const page = await storeB.readEvents(id, afterSeq, 4);
      assert.deepEqual(getSeqs(page.events), createRange(30, 1).slice(afterSeq, afterSeq + 4));
      if (afterSeq !== 26) assert.equal(page.hasMore, afterSeq < 26);
    }
  },

  async "concurrent writers get consecutive seqs, and each append is contiguous"(storeA, storeB) {
    const { id } = await storeA.createRun(createTestRun());
    const acknowledged = new Map<number, string>();
    await Promise.all(
      createRange(8).map(async (writer) => {
        for (const n of createRange(15)) {
          const { last } = (await [storeA, storeB][writer % 2].appendEvents(id, [
            createLogDraft(`${writer}.${n}<`),
            createLogDraft(`${writer}.${n}>`),
          ]))!;
          acknowledged.set(last.seq - 1, `${writer}.${n}<`).set(last.seq, `${writer}.${n}>`);
        }
      }),
    );
    const events = await readAllRunEvents(storeB, id);
    assert.deepEqual(getSeqs(events), createRange(240, 1));
    assert.deepEqual(getMessages(events), createRange(240, 1).map((seq) => acknowledged.get(seq)));
    assert.equal(toText(await readOutputBytes(storeA, id)), getMessages(events).join(""));
  },

  async "a retried append is stored once, through either handle"(storeA, storeB) {
    const { id } = await storeA.createRun(createTestRun());
    const firstResult =
      (await storeA.appendEvents(id, [createLogDraft("1"), createLogDraft("2")], { writer: "w", n: 0 }))!;
    await storeB.appendEvents(id, [createLogDraft("x")], { writer: "__proto__", n: 0 });
    const retry = await storeB.appendEvents(id, [createLogDraft("1"), createLogDraft("2")], { writer: "w", n: 0 });
    assert.deepEqual(retry, { stored: 0, seq: 3, last: firstResult.last });
    const overlap = (await storeB.appendEvents(id, [createLogDraft("2"), createLogDraft("3")], { writer: "w", n: 1 }))!;
    assert.deepEqual([overlap.stored, overlap.seq, overlap.last.seq], [1, 4, 4]);
    const concurrentResults = await Promise.all(
      [storeA, storeB, storeA, storeB].map((store) =>
        store.appendEvents(id, [createLogDraft("4")], { writer: "w", n: 9 })
      ),
    );
    assert.deepEqual(concurrentResults.map((result) => result!.stored).sort(), [0, 0, 0, 1]);
    assert.equal((await storeA.appendEvents(id, [createLogDraft("late")], { writer: "w", n: 5 }))!.stored, 0);
    assert.deepEqual(getMessages(await readAllRunEvents(storeA, id)), ["1", "2", "x", "3", "4"]);

    const otherRun = await storeA.createRun(createTestRun());
    assert.equal((await storeA.appendEvents(otherRun.id, [createLogDraft("1")], { writer: "w", n: 0 }))!.stored, 1);
  },

  async "idempotency keys are retained for many writers of one run"(storeA, storeB) {
    const { id } = await storeA.createRun(createTestRun());
    for (const n of createRange(70)) await storeA.appendEvents(id, [createLogDraft("x")], { writer: `w${n}`, n: 1 });
    for (const n of createRange(70)) {
      const { stored, last } = (await storeB.appendEvents(id, [createLogDraft("x")], { writer: `w${n}`, n: 1 }))!;
      assert.deepEqual([stored, last.seq], [0, n + 1]);
    }
  },

  async "maximum-size batches are stored completely and read in bounded pages"(storeA, storeB) {
    const run = await storeA.createRun(createTestRun());
    const texts = [...createRange(24).map((n) => `${n}€`.padEnd(60_000, "x")), ...createRange(1000).map(String)];
    await storeA.appendEvents(run.id, texts.slice(0, 24).map(createLogDraft));
    await storeA.appendEvents(run.id, texts.slice(24).map(createLogDraft));
    const events = await readAllRunEvents(storeB, run.id);
    assert.deepEqual(getMessages(events), texts);
    assert.deepEqual(await readAllScopeEvents(storeB, { run: run.id, rootId: run.id }), events);
    assert.equal(toText(await readOutputBytes(storeB, run.id)), texts.join(""));
  },

  async "readControlEvents returns only control events"(storeA, storeB) {
    const { id } = await storeA.createRun(createTestRun());
    assert.deepEqual(await storeB.readControlEvents(id, 0, 10), { events: [], hasMore: false });
    for (
      const drafts of [[createLogDraft("a")], [STOP_DRAFT, createLogDraft("b"), STOP_DRAFT], [createLogDraft("c")], [
        STOP_DRAFT,
      ], [
        createLogDraft("d"),
      ]]
    ) {
      await storeA.appendEvents(id, drafts);
    }
    const controlEvents = (await readAllRunEvents(storeA, id)).filter((event) => event.kind === "control");
    assert.deepEqual(getSeqs(controlEvents), [2, 4, 6]);
    for (const afterSeq of createRange(9)) {
      assert.deepEqual(await storeB.readControlEvents(id, afterSeq, 10), {
        events: controlEvents.filter(({ seq }) => seq > afterSeq),
        hasMore: false,
      });
    }
    assert.deepEqual(await storeB.readControlEvents(id, 0, 2), { events: controlEvents.slice(0, 2), hasMore: true });
  },

  async "a scope's events are read in one order, from any position"(storeA, storeB) {
    const root = await storeA.createRun(createTestRun({ org: `a.b *>${crypto.randomUUID()}` }));
    const child = await storeA.createRun(createChildRun(root)), leaf = await storeA.createRun(createChildRun(child));
    const otherTreeRun = await storeA.createRun(createTestRun({ org: root.org })),
      otherOrgRun = await storeA.createRun(createTestRun());
    const initialPosition = await storeB.getLastPosition();
    const appendOrder = [root, leaf, otherOrgRun, child, otherTreeRun, root, leaf, child];
    for (const [n, run] of appendOrder.entries()) {
      await [storeA, storeB][n % 2].appendEvents(run.id, [createLogDraft(`${n}a`), createLogDraft(`${n}b`)]);
    }
    const lastPosition = await storeA.getLastPosition();
    for (
      const [scope, runs] of [
        [{ run: child.id, rootId: root.id }, [child]],
        [{ tree: child.id, rootId: root.id }, [child, leaf]],
        [{ tree: root.id, rootId: root.id }, [root, child, leaf]],
        [{ org: root.org }, [root, child, leaf, otherTreeRun]],
      ] as [EventScope, Run[]][]
    ) {
      const events = await readAllScopeEvents(storeB, scope);
      assert.deepEqual(
        getMessages(events),
        appendOrder.flatMap((run, n) => runs.includes(run) ? [`${n}a`, `${n}b`] : []),
      );
      for (const [index, { position }] of events.entries()) {
        assert(Number.isSafeInteger(position) && position > (events[index - 1]?.position ?? initialPosition));
        assert(position <= lastPosition);
        assert.deepEqual(await readAllScopeEvents(storeA, scope, position), events.slice(index + 1));
      }
    }
    await storeB.appendEvents(root.id, [createLogDraft("later")]);
    assert.deepEqual(getMessages(await readAllScopeEvents(storeA, { org: root.org }, lastPosition)), ["later"]);
  },

  async "a reader concurrent with writers receives every event"(storeA, storeB) {
    const root = await storeA.createRun(createTestRun());
    const runs = [root, ...await Promise.all(createRange(3).map(() => storeA.createRun(createChildRun(root))))];
    const scope = { tree: root.id, rootId: root.id }, receivedEvents: StoredEvent[] = [];
    await Promise.all(runs.map(async ({ id }, index) => {
      for (const n of createRange(20)) {
        await [storeA, storeB][index % 2].appendEvents(id, [createLogDraft(`${n}`)]);
        if (index === 0) {
          receivedEvents.push(...await readAllScopeEvents(storeB, scope, receivedEvents.at(-1)?.position));
        }
      }
    }));
    receivedEvents.push(...await readAllScopeEvents(storeB, scope, receivedEvents.at(-1)?.position));
    assert.equal(receivedEvents.length, 80);
    assert.deepEqual(receivedEvents, await readAllScopeEvents(storeA, scope));
  },

  async "a seq maps to a position, and an offset to a seq"(storeA, storeB) {
    const { id } = await storeA.createRun(createTestRun());
    assert.deepEqual([await storeB.getEventPosition(id, 5), await storeB.findSeqBeforeOffset(id, 0)], [0, 0]);
    for (const _ of createRange(5)) {
      await storeA.appendEvents(id, [createLogDraft("abc"), { kind: "event" }, createLogDraft("de")]);
    }
    const events = await readAllRunEvents(storeA, id);
    for (const seq of createRange(18)) {
      assert.equal(await storeB.getEventPosition(id, seq), events[Math.min(seq, 15) - 1]?.position ?? 0);
    }
    for (const offset of createRange(28)) {
      const laterEvents = events.slice(await storeB.findSeqBeforeOffset(id, offset)).filter((event) =>
        event.offset !== undefined
      );
      assert((laterEvents[0]?.offset ?? 25) <= offset, `output from ${offset} is missing`);
      assert(
        laterEvents.filter((event) => event.offset! < offset).length <= 1,
        `more than one event starts before offset ${offset}`,
      );
    }
  },

  async "output is exact between any offsets, with gaps and bytes that are not UTF-8"(storeA, storeB) {
    const { id } = await storeA.createRun(createTestRun());
    const bytes = Uint8Array.of(0x61, 0xff, 0x00, 0x1b, 0x5b, 0x6d, 0xc3, 0xa9, 0x0d, 0x7a);
    for (const chunk of [bytes.subarray(0, 6), bytes.subarray(6)]) {
      await storeA.appendEvents(id, [{ kind: "log", payload: toOutputPayload(chunk, true) }, {
        kind: "log",
        payload: { other: 1 },
      }]);
    }
    for (const from of createRange(11)) {
      for (const to of [from, from + 3, 99]) {
        assert.deepEqual(await readOutputBytes(storeB, id, from, to), bytes.slice(from, to));
      }
    }
    await storeA.appendEvents(id, [
      { kind: "log", payload: toOutputPayload({ gap: 100 }, false) },
      createLogDraft("end"),
    ]);
    assert.equal(toText(await readOutputBytes(storeB, id, 9)), "z<100>end");
    assert.equal(toText(await readOutputBytes(storeB, id, 70, 111)), "<40>e");
    assert.equal((await readAllRunEvents(storeB, id)).at(-1)!.offset, 110);
  },

  async "getRunStats counts events, children and log bytes"(storeA, storeB) {
    const run = await storeA.createRun(createTestRun());
    const emptyStats = await storeB.getRunStats(run);
    assert.deepEqual([emptyStats.eventCount, emptyStats.lastEventAt, emptyStats.childCount], [0, null, 0]);
    assert.deepEqual([emptyStats.log.bytes, emptyStats.log.lastOutputAt], [0, null]);
    await storeA.createRun(createChildRun(await storeA.createRun(createChildRun(run))));
    const { last } = (await storeA.appendEvents(run.id, [createLogDraft("é"), { kind: "event" }]))!;
    const stats = await storeB.getRunStats(run);
    assert.deepEqual([stats.eventCount, stats.lastEventAt, stats.childCount, stats.log.bytes], [2, last.at, 1, 2]);
    assert.equal(typeof stats.log.lastOutputAt, "number");
  },

  async "deleteRun removes the events, retains the children and allows reuse of the id"(storeA, storeB) {
    const run = await storeA.createRun(createTestRun()), child = await storeA.createRun(createChildRun(run));
    await storeB.appendEvents(run.id, [createLogDraft("gone")], { writer: "w", n: 1 });
    await storeB.appendEvents(child.id, [createLogDraft("kept")]);
    assert.equal((await readAllScopeEvents(storeB, { org: run.org })).length, 2);
    await storeA.deleteRun(run.id);
    assert.equal(await storeB.appendEvents(run.id, [createLogDraft("late")]), undefined);
    assert.equal(await storeB.getRun(run.id), undefined);
    assert.deepEqual(await readAllRunEvents(storeB, run.id), []);
    assert.deepEqual(getMessages(await readAllScopeEvents(storeB, { org: run.org })), ["kept"]);
    assert.deepEqual(getIds(await storeB.listRuns({ org: run.org, parentId: null, limit: 10 })), [child.id]);
    await storeA.deleteRun(run.id);

    await storeA.createRun(run);
    assert.equal((await storeB.appendEvents(run.id, [createLogDraft("new")], { writer: "w", n: 1 }))!.seq, 1);
    assert.equal(toText(await readOutputBytes(storeA, run.id)), "new");
  },

  async "watchScope notifies of changes made through either handle"(storeA, storeB) {
    const root = await storeA.createRun(createTestRun()), otherOrgRun = await storeA.createRun(createTestRun());
    for (const writer of [storeA, storeB]) {
      const child = createChildRun(root);
      using orgRecorder = await recordNotifications(storeB, { org: root.org });
      using treeRecorder = await recordNotifications(storeB, { tree: root.id, rootId: root.id });
      await treeRecorder.expectAfter(
        () => orgRecorder.expectAfter(() => writer.createRun(child), child.id, "row"),
        child.id,
        "row",
      );
      using runRecorder = await recordNotifications(storeB, { run: child.id, rootId: root.id });
      await writer.appendEvents(otherOrgRun.id, [createLogDraft("x")]);
      for (const recorder of [orgRecorder, treeRecorder, runRecorder]) {
        await recorder.expectAfter(() => writer.appendEvents(child.id, [createLogDraft("x")]), child.id, "events");
        await recorder.expectAfter(() => writer.appendEvents(child.id, [STOP_DRAFT]), child.id, "events", "control");
        await recorder.expectAfter(
          () => writer.updateRun(child.id, (run) => ({ ...run, cwd: `${run.cwd}/` })),
          child.id,
          "row",
        );
      }
      await runRecorder.expectAfter(
        () => orgRecorder.expectAfter(() => writer.deleteRun(child.id), child.id, "row"),
        child.id,
        "row",
      );
      assert(
        ![...orgRecorder.notifications, ...treeRecorder.notifications, ...runRecorder.notifications].some(({ id }) =>
          id === otherOrgRun.id
        ),
      );
    }
  },

  async "a disposed subscription receives no notifications"(storeA, storeB) {
    const { id, org } = await storeA.createRun(createTestRun());
    const disposedRecorder = await recordNotifications(storeB, { org });
    using activeRecorder = await recordNotifications(storeB, { org });
    disposedRecorder[Symbol.dispose]();
    const notificationCount = disposedRecorder.notifications.length;
    await activeRecorder.expectAfter(() => storeA.appendEvents(id, [createLogDraft("x")]), id, "events");
    assert.equal(disposedRecorder.notifications.length, notificationCount);
  },

  async "token insertion and deletion are immediately visible"(storeA, storeB) {
    for (const n of createRange(10)) {
      const hash = crypto.getRandomValues(new Uint8Array(32)).toHex();
      const optionalFields = n % 2 ? { session: crypto.randomUUID(), parent: "ab".repeat(32), expiresAt: 2 ** 42 } : {};
      const token = {
        hash,
        org: n % 2 ? "acme" : "",
        access: "read" as const,
        createdAt: Date.now(),
        ...optionalFields,
      };
      assert.equal(await storeB.getToken(hash), undefined);
      await storeA.putToken(token);
      assert.deepEqual(await storeB.getToken(hash), token);
      assert.deepEqual((await storeB.listTokens()).filter((listedToken) => listedToken.hash === hash), [token]);
      await storeA.deleteToken(hash);
      assert.equal(await storeB.getToken(hash), undefined);
      assert(!(await storeB.listTokens()).some((listedToken) => listedToken.hash === hash));
      await storeA.deleteToken(hash);
    }
    await storeA.checkWritable();
  },
};

/**
 * Runs the suite as steps of `t`. Each call of `openStore` must return a new handle on the same store, equivalent to
 * another process's. The store need not be empty.
 */
export async function runConformanceSuite(t: Deno.TestContext, openStore: () => Store | Promise<Store>) {
  await using storeA = await openStore();
  await using storeB = await openStore();
  for (const [name, runTestCase] of Object.entries(TEST_CASES)) await t.step(name, () => runTestCase(storeA, storeB));
}
