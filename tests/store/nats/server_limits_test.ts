// Tests NatsStore against account limits, and against replies that only newer servers send.
import assert from "node:assert/strict";
import { connect } from "@nats-io/transport-node";
import { NatsStore, openNatsStore } from "../../../src/store/nats/nats_store.ts";
import { openStreams } from "../../../src/store/nats/open_streams.ts";
import { NatsCluster } from "../../support/nats.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { waitUntil } from "../../support/wait.ts";
import { createLogDraft, createTestRun, getMessages, readAllRunEvents } from "../conformance.ts";

const REQUIRES_NATS = requirePrograms("nats-server");

/** Repeats `write` until it is rejected, and asserts that the cause is a storage limit. */
function writeUntilFull(write: () => Promise<unknown>) {
  return assert.rejects(async () => {
    for (let count = 0; count < 5000; count++) await write();
  }, /storage limit is reached.*delete runs/);
}

const ACCOUNTS = [
  { serverCount: 3, limits: "max_file: 6M" },
  { serverCount: 1, limits: "max_file: 2M, max_bytes_required: true" },
  { serverCount: 3, limits: "max_file: 6M, max_bytes_required: true" },
  // Without this permission the nodes cannot stay below the limit, and the server refuses the tombstones.
  { serverCount: 1, limits: "max_file: 2M", deniedSubject: "$JS.API.INFO" },
];

for (const account of ACCOUNTS) {
  Deno.test(
    `a full account loses nothing, and its runs can be deleted: ${Object.values(account).join(", ")}`,
    REQUIRES_NATS,
    async () => {
      const { serverCount, limits, deniedSubject = "unused" } = account;
      const user = `{ user: a, password: a, permissions: { publish: { deny: "${deniedSubject}" } } }`;
      const config = `accounts { A { jetstream { ${limits} }, users: [${user}] } }\nno_auth_user: a`;
      await using nats = await NatsCluster.start(serverCount, config);
      await using store = await openNatsStore(nats.url);
      await using otherStore = await openNatsStore(nats.url);
      const [largeRun, emptyRun, keptRun] = await Promise.all([1, 2, 3].map(() => store.createRun(createTestRun())));
      await store.appendEvents(keptRun.id, [createLogDraft("first")]);
      for (const length of [50_000, 1]) {
        await writeUntilFull(() => store.appendEvents(largeRun.id, [createLogDraft("x".repeat(length))]));
      }
      await writeUntilFull(() => store.createRun(createTestRun()));
      await assert.rejects(
        store.updateRun(keptRun.id, (run) => ({ ...run, cwd: "/".repeat(20_000) })),
        /storage limit/,
      );
      await using newStore = await openNatsStore(nats.url);
      for (const run of [largeRun, emptyRun, keptRun]) assert.deepEqual(await newStore.getRun(run.id), run);
      assert.deepEqual(await otherStore.getRun(keptRun.id), keptRun);

      for (const { id } of [emptyRun, largeRun]) {
        await store.deleteRun(id);
        assert.equal(await store.getRun(id), undefined);
        await waitUntil("the deletion to reach the other node", async () => !await otherStore.getRun(id));
      }
      // A cluster's servers report their usage to each other periodically.
      const appendAgain = () => store.appendEvents(keptRun.id, [createLogDraft("second")], { writer: "w", n: 0 });
      await waitUntil("an append", appendAgain, { retryOnError: true });
      assert.deepEqual(getMessages(await readAllRunEvents(otherStore, keptRun.id)), ["first", "second"]);
    },
  );
}

Deno.test("a publish that conflicts with one still in flight is retried", REQUIRES_NATS, async () => {
  await using nats = await NatsCluster.start();
  await using responder = await connect({ servers: nats.url });
  const connection = await connect({ servers: nats.url });
  await using store = new NatsStore(connection, await openStreams(connection));
  const { id } = await store.createRun(createTestRun());
  const scriptedErrors: object[] = [], publish = connection.publish.bind(connection);
  connection.publish = (subject, data, options) => {
    const error = /^runwatch\.(log|row)\./.test(subject) && scriptedErrors.shift();
    if (error) responder.publish(options!.reply!, JSON.stringify({ error }));
    else publish(subject, data, options);
  };
  const conflicts = [
    { code: 409, err_code: 10158, description: "duplicate message id is in process" },
    { code: 503, err_code: 10163, description: "expected last sequence per subject temporarily unavailable" },
  ];
  scriptedErrors.push(...conflicts);
  await store.appendEvents(id, [createLogDraft("once")]);
  assert.equal(scriptedErrors.push(...conflicts), 2);
  assert.equal((await store.updateRun(id, (run) => ({ ...run, cwd: "/new" })))!.cwd, "/new");
  assert.equal(scriptedErrors.length, 0);
  assert.deepEqual(getMessages(await readAllRunEvents(store, id)), ["once"]);
});
