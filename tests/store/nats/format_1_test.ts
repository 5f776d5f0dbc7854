// Reads streams that release 0.1.0 wrote. The fixture has each stream's configuration and messages in sequence order
// (null for a deleted message), and what that release read from them.
import assert from "node:assert/strict";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { openNatsStore } from "../../../src/store/nats/nats_store.ts";
import { toBytes, toText } from "../../../src/text/bytes.ts";
import { NatsCluster } from "../../support/nats.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { createLogDraft, readAllScopeEvents } from "../conformance.ts";

const fixtureText = Deno.readTextFileSync(new URL("../../fixtures/format-1-nats.json", import.meta.url));
const { streams, expected } = JSON.parse(fixtureText.replaceAll("<70000 x>", "x".repeat(70_000)));

/** Recreates the fixture's streams, with every message at its original sequence. */
async function restoreStreams(url: string) {
  await using connection = await connect({ servers: url });
  const manager = await jetstreamManager(connection as never);
  for (const { config, messages } of streams) {
    await manager.streams.add(config);
    for (const message of messages) {
      const subject = message?.subject ?? config.subjects[0].replace(">", "placeholder");
      const { seq } = await manager.jetstream().publish(subject, message?.data);
      if (!message) await manager.streams.deleteMessage(config.name, seq);
    }
  }
}

Deno.test("format 1 streams are readable and writable", requirePrograms("nats-server"), async (t) => {
  await using nats = await NatsCluster.start();
  await restoreStreams(nats.url);
  await using store = await openNatsStore(nats.url);
  const { id, org } = expected.apiRun;

  await t.step("runs and tokens are unchanged, and a deleted run stays deleted", async () => {
    assert.deepEqual(await store.getRun(id), expected.apiRun);
    assert.deepEqual((await store.listRuns({ org, limit: 10 })).map((run) => run.id).sort(), ["child", id]);
    assert.deepEqual(await store.listTokens(), expected.tokens);
  });

  await t.step("events keep their seq, position and output", async () => {
    assert.deepEqual(await readAllScopeEvents(store, { org }), expected.events);
    assert.deepEqual((await store.readControlEvents(id, 0, 10)).events.map(({ seq }) => seq), [3]);
    assert.deepEqual(await Array.fromAsync(store.readOutput(id, 4, 21)), [
      Uint8Array.of(...toBytes("twö\n"), 0xff, 0, 10),
      { gap: 7 },
      toBytes("xx"),
    ]);
  });

  await t.step("a supervised run is read from and written with its format 1 keys", async () => {
    const { local } = (await store.updateRun("child", (run) => ({ ...run })))!;
    assert.deepEqual(local!.supervisor, { pid: 10, startTime: "100" });
    const subject = "runwatch.row.run.child";
    const original = streams[0].messages.find((message: { subject: string } | null) => message?.subject === subject);
    const { message } = await nats.requestApi("STREAM.MSG.GET.RUNWATCH_ROWS", { last_by_subj: subject });
    assert.equal(message.seq, streams[0].messages.length + 1);
    assert.deepEqual(JSON.parse(toText(Uint8Array.fromBase64(message.data))), JSON.parse(original.data));
  });

  await t.step("an append continues the seq and deduplicates against the stored writer checkpoint", async () => {
    const result = await store.appendEvents(id, ["last\n", "new\n"].map(createLogDraft), { writer: "w", n: 3 });
    assert.deepEqual([result!.stored, result!.seq], [1, 9]);
  });
});
