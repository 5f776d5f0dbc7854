import assert from "node:assert/strict";
import { connect } from "@nats-io/transport-node";
import { openNatsStore } from "../../../src/store/nats/nats_store.ts";
import { LOG_STREAM_SUBJECTS } from "../../../src/store/nats/subjects.ts";
import { toText } from "../../../src/text/bytes.ts";
import { DOCUMENTED_PERMISSIONS, NatsCluster } from "../../support/nats.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { waitUntil } from "../../support/wait.ts";
import { createLogDraft, createRange, createTestRun, getMessages, readAllScopeEvents } from "../conformance.ts";

const MAX_CONSUMERS = 10;

Deno.test("a log of many small batches is read through a consumer", requirePrograms("nats-server"), async (t) => {
  await using nats = await NatsCluster.start(
    1,
    `no_auth_user: admin
    authorization { users: [{ user: admin }, { user: node, password: x, permissions: ${DOCUMENTED_PERMISSIONS} }] }`,
  );
  const nodeUrl = nats.url.replace("//", "//node:x@"), run = createTestRun(), otherRun = createTestRun();
  // One large batch among the small ones ends a read by its size.
  const messages = createRange(600).map((n) => `${n},`.repeat(n === 400 ? 25_000 : 1));
  await nats.requestApi("STREAM.CREATE.RUNWATCH_LOG", {
    name: "RUNWATCH_LOG",
    description: "runwatch format 1",
    subjects: LOG_STREAM_SUBJECTS,
    max_consumers: MAX_CONSUMERS,
  });
  {
    await using store = await openNatsStore(nodeUrl);
    await Promise.all([run, otherRun].map(async (writtenRun) => {
      await store.createRun(writtenRun);
      for (const message of messages) await store.appendEvents(writtenRun.id, [createLogDraft(message)]);
    }));
    // After the last batch of `run`, the stream has a long range without a match.
    for (const message of messages) await store.appendEvents(otherRun.id, [createLogDraft(message)]);
  }
  const fetchLogStream = () => nats.requestApi("STREAM.INFO.RUNWATCH_LOG");
  /** Reads the log on a new node, and returns the filters of the consumers that the node tried to create. */
  const assertReadsWholeLog = async () => {
    await using observer = await connect({ servers: nats.url });
    const filters: string[] = [];
    observer.subscribe("$JS.API.CONSUMER.CREATE.RUNWATCH_LOG", {
      callback: (_, request) => void filters.push(request.json<Record<string, never>>().config["filter_subject"]),
    });
    await observer.flush();
    await using store = await openNatsStore(nodeUrl);
    const chunks = await Array.fromAsync(store.readOutput(run.id, 1, Infinity));
    assert.equal(chunks.map((chunk) => toText(chunk as Uint8Array)).join(""), messages.join("").slice(1));
    assert(chunks.length < 10, `the output has ${chunks.length} chunks`);
    for (const scope of [{ run: run.id, rootId: run.id }, { org: run.org }]) {
      const events = (await readAllScopeEvents(store, scope)).filter(({ runId }) => runId === run.id);
      assert.deepEqual(getMessages(events), messages);
    }
    await observer.flush();
    return filters.filter(Boolean);
  };

  await t.step("with the documented permissions, and the consumer expires", async () => {
    assert.match((await assertReadsWholeLog())[0], new RegExp(run.id));
    await waitUntil("the consumers to expire", async () => (await fetchLogStream()).state.consumer_count === 0);
  });

  await t.step("or with requests, if the server refuses the consumer", async () => {
    for (const n of createRange(MAX_CONSUMERS)) {
      const durable_name = `blocker${n}`;
      const request = { stream_name: "RUNWATCH_LOG", config: { ack_policy: "explicit", durable_name } };
      await nats.requestApi(`CONSUMER.DURABLE.CREATE.RUNWATCH_LOG.${durable_name}`, request);
    }
    assert((await assertReadsWholeLog()).length > 0);
  });
});
