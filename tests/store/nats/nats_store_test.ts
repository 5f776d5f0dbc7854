// Tests the guarantees of NatsStore that the Store conformance suite does not cover.
import assert from "node:assert/strict";
import { connect } from "@nats-io/transport-node";
import { openNatsStore } from "../../../src/store/nats/nats_store.ts";
import { MAX_WRITERS } from "../../../src/store/nats/batch_planner.ts";
import { NatsCluster } from "../../support/nats.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { waitUntil } from "../../support/wait.ts";
import {
  createLogDraft,
  createRange,
  createTestRun,
  getMessages,
  readAllRunEvents,
  readAllScopeEvents,
  recordNotifications,
} from "../conformance.ts";

const REQUIRES_NATS = requirePrograms("nats-server");
const RETRY = { retryOnError: true };
const MEGABYTE_DRAFTS = createRange(20).map(() => createLogDraft("x".repeat(50_000)));
const fetchStreamState = async (nats: NatsCluster, stream: string) =>
  (await nats.requestApi(`STREAM.INFO.RUNWATCH_${stream}`)).state;

function getDirectorySize(directory: string): number {
  return [...Deno.readDirSync(directory)].reduce((sum, { name, isDirectory }) => {
    return sum + (isDirectory ? getDirectorySize(`${directory}/${name}`) : Deno.statSync(`${directory}/${name}`).size);
  }, 0);
}

Deno.test("a new node downloads no history at start-up, and reads it from any position", REQUIRES_NATS, async () => {
  await using nats = await NatsCluster.start();
  const root = createTestRun(),
    child = createTestRun({ org: root.org, parentId: root.id, rootId: root.id }),
    other = createTestRun();
  const expectedMessages: string[] = [];
  {
    await using store = await openNatsStore(nats.url);
    for (const run of [root, child, other]) await store.createRun(run);
    // The batch density varies, so that scanBatches both overestimates and underestimates its subrange length.
    for (const n of createRange(900)) {
      await store.appendEvents(n % 7 ? root.id : child.id, [createLogDraft(`${n},`)]);
      expectedMessages.push(`${n},`);
      if (n > 300 && n < 400) {
        for (const _ of createRange(n % 13)) await store.appendEvents(other.id, [createLogDraft("noise")]);
      }
    }
    for (const _ of createRange(10)) await store.appendEvents(other.id, MEGABYTE_DRAFTS);
  }
  await using store = await openNatsStore(nats.url);
  using _recorder = await recordNotifications(store, { org: other.org });
  await store.appendEvents(other.id, [createLogDraft("one more")]);
  const { connections } = await nats.servers[0].fetchMonitorPage("connz");
  assert(connections.length === 1 && connections[0].out_bytes < 50_000, JSON.stringify(connections));

  const tree = await readAllScopeEvents(store, { tree: root.id, rootId: root.id });
  assert.deepEqual(getMessages(tree), expectedMessages);
  assert.deepEqual(await readAllScopeEvents(store, { org: root.org }, tree[349].position), tree.slice(350));
  const events = await readAllRunEvents(store, root.id);
  assert.deepEqual(events, tree.filter(({ runId }) => runId === root.id));
  for (const { seq, position, offset } of events.filter((_, index) => index % 37 === 0)) {
    assert.equal(await store.getEventPosition(root.id, seq), position);
    assert.equal(await store.findSeqBeforeOffset(root.id, offset! + 1), seq - 1);
    assert.deepEqual((await store.readEvents(root.id, seq, 2)).events, events.slice(seq, seq + 2));
  }
});

Deno.test("deleting a run frees disk space, and its tombstone expires", REQUIRES_NATS, async () => {
  await using nats = await NatsCluster.start();
  await using store = await openNatsStore(nats.url);
  await using other = await openNatsStore(nats.url);
  const deletedRun = await store.createRun(createTestRun()), retainedRun = await store.createRun(createTestRun());
  for (const n of createRange(40)) {
    await store.appendEvents(deletedRun.id, MEGABYTE_DRAFTS);
    await store.appendEvents(retainedRun.id, [createLogDraft(`${n}`)]);
  }
  const bytesBefore = getDirectorySize(nats.servers[0].storeDirectory);
  await store.deleteRun(deletedRun.id);
  assert.equal((await fetchStreamState(nats, "LOG")).messages, 40);
  const bytesAfter = getDirectorySize(nats.servers[0].storeDirectory);
  assert(
    bytesBefore > 40e6 && bytesAfter < bytesBefore / 2,
    `${bytesBefore} bytes before deletion, ${bytesAfter} after`,
  );
  assert.deepEqual(getMessages(await readAllRunEvents(other, retainedRun.id)), createRange(40).map(String));

  await store.removeExpiredTombstones(Date.now());
  assert.equal((await fetchStreamState(nats, "ROWS")).messages, 2);
  await store.removeExpiredTombstones(Date.now() + 3_700_000);
  assert.equal((await fetchStreamState(nats, "ROWS")).messages, 1);
  assert.deepEqual(await other.createRun(deletedRun), deletedRun);
  assert.deepEqual(await store.getRun(deletedRun.id), deletedRun);
});

Deno.test("a new node deduplicates retries of the last MAX_WRITERS writers", REQUIRES_NATS, async () => {
  await using nats = await NatsCluster.start();
  await using firstStore = await openNatsStore(nats.url);
  const { id } = await firstStore.createRun(createTestRun());
  for (const n of createRange(MAX_WRITERS + 50)) {
    await firstStore.appendEvents(id, [createLogDraft("x")], { writer: `w${n}`, n: 0 });
  }
  await using secondStore = await openNatsStore(nats.url);
  const retries = createRange(MAX_WRITERS, 50).map((n) =>
    secondStore.appendEvents(id, [createLogDraft("x")], { writer: `w${n}`, n: 0 })
  );
  assert.deepEqual((await Promise.all(retries)).map((result) => result!.last.seq), createRange(MAX_WRITERS, 51));
});

Deno.test("notifications resume after consumer deletion and after a server restart", REQUIRES_NATS, async () => {
  await using nats = await NatsCluster.start();
  await using storeA = await openNatsStore(nats.url);
  await using storeB = await openNatsStore(nats.url);
  const { id, org } = await storeA.createRun(createTestRun());
  using recorder = await recordNotifications(storeB, { org });
  const listConsumers = async () => (await nats.requestApi("CONSUMER.NAMES.RUNWATCH_LOG")).consumers as string[];
  const consumerName = await waitUntil("the consumer", async () => (await listConsumers())[0], RETRY);
  await nats.requestApi(`CONSUMER.DELETE.RUNWATCH_LOG.${consumerName}`);
  await recorder.expectAfter(() => storeA.appendEvents(id, [createLogDraft("1")]), id, "events");
  await waitUntil(
    "a replacement consumer",
    async () => await storeA.appendEvents(id, [createLogDraft("2")]) && (await listConsumers()).length === 1,
    RETRY,
  );

  await nats.servers[0].kill();
  await assert.rejects(storeA.appendEvents(id, [createLogDraft("refused")]), { kind: "unavailable" });
  await assert.rejects(storeB.checkWritable(), { kind: "unavailable" });
  await nats.servers[0].start();
  await recorder.expectAfter(
    () => waitUntil("an update", () => storeA.updateRun(id, (run) => ({ ...run, cwd: "/" })), RETRY),
    id,
    "row",
  );
  await recorder.expectAfter(() => storeA.appendEvents(id, [createLogDraft("3")]), id, "events");
});

Deno.test(
  "concurrent nodes do not starve each other, and a crashed server recovers an identical log",
  REQUIRES_NATS,
  async () => {
    await using nats = await NatsCluster.start(3);
    await using storeA = await openNatsStore(nats.servers[0].url);
    await using storeB = await openNatsStore(nats.servers[1].url);
    const { id } = await storeA.createRun(createTestRun()), deletedRun = await storeA.createRun(createTestRun());
    await storeA.appendEvents(deletedRun.id, [createLogDraft("gone")]);
    let competingAppendCount = 0;
    const busyWriters = createRange(16).map(async () => {
      let appendCount = 0;
      for (; competingAppendCount < 30; appendCount++) await storeA.appendEvents(id, [createLogDraft("a")]);
      return appendCount;
    });
    try {
      for (; competingAppendCount < 30; competingAppendCount++) await storeB.appendEvents(id, [createLogDraft("b")]);
    } finally {
      competingAppendCount = Infinity;
    }
    const eventCount = (await Promise.all(busyWriters)).reduce((sum, appendCount) => sum + appendCount, 30);
    await storeA.deleteRun(deletedRun.id);
    assert.deepEqual((await readAllRunEvents(storeB, id)).map(({ seq }) => seq), createRange(eventCount, 1));

    const leader = await nats.waitForLeader("RUNWATCH_LOG");
    const follower = nats.servers.find((server) => server !== leader)!;
    await follower.kill();
    await follower.start();
    await waitUntil(
      "an append",
      () => storeA.appendEvents(id, [createLogDraft("after")], { writer: "w", n: 0 }),
      RETRY,
    );
    await waitUntil("three identical replicas", async () => {
      const replicaStates = await Promise.all(nats.servers.map(async (server) => {
        const streams = (await server.fetchMonitorPage("jsz?streams=true")).account_details[0].stream_detail;
        const { messages, bytes, last_seq } = streams.find(({ name }: { name: string }) =>
          name === "RUNWATCH_LOG"
        ).state;
        return `${messages} ${bytes} ${last_seq}`;
      }));
      assert.equal(new Set(replicaStates).size, 1, `${replicaStates}`);
      return true;
    }, RETRY);
  },
);

Deno.test("steps are found through links, and by a scan if links are absent or too many", REQUIRES_NATS, async () => {
  await using nats = await NatsCluster.start();
  await using store = await openNatsStore(nats.url);
  const stepDraft = { kind: "tool-call", payload: { step: "build" } } as const;
  const readSteps = async (id: string, afterSeq: number) =>
    (await store.readStepEvents(id, afterSeq)).events.map(({ seq, offset }) => [seq, offset]);
  for (const stepCount of [0, 3, 300]) {
    const { id } = await store.createRun(createTestRun());
    for (const _ of createRange(stepCount)) {
      await store.appendEvents(id, [createLogDraft("a"), stepDraft, createLogDraft("b")]);
      await store.appendEvents(id, [createLogDraft("c")]);
    }
    const expectedSteps = createRange(stepCount).map((_, index) => [4 * index + 2, 3 * index + 1]);
    for (const afterSeq of [0, 1, 2, 7, 4 * stepCount]) {
      assert.deepEqual(await readSteps(id, afterSeq), expectedSteps.filter(([seq]) => seq > afterSeq));
    }
  }

  // A node of release 0.1.0 writes no links, even after a batch that has them.
  const run = await store.createRun(createTestRun());
  await store.appendEvents(run.id, [stepDraft]);
  const { last_seq: sequence } = await fetchStreamState(nats, "LOG");
  const { message } = await nats.requestApi("STREAM.MSG.GET.RUNWATCH_LOG", { seq: sequence });
  const header = { seq: [1, 2], bytes: [0, 0], at: Date.now(), prev: sequence, first: sequence, partial: 0 };
  await using connection = await connect({ servers: nats.url });
  await connection.request(message.subject, `${JSON.stringify(header)}\n["tool-call",null,null]\t{}\n`);
  await store.appendEvents(run.id, [createLogDraft("a")]);
  await store.appendEvents(run.id, [stepDraft]);
  assert.deepEqual(await readSteps(run.id, 0), [[1, 0], [2, 0], [4, 1]]);
});
