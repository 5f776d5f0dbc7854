// Tests two registry processes on a three-server NATS cluster.
import assert from "node:assert/strict";
import { follow } from "../../../mod.ts";
import { NatsCluster } from "../../support/nats.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { SESSIONS_PATH, startRegistry, type TestRegistry } from "../../support/registry.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { waitUntil, withDeadline } from "../../support/wait.ts";
import { createRange } from "../conformance.ts";

const RETRY = { retryOnError: true };

async function startTwoNodes(nats: NatsCluster, sandbox: Sandbox) {
  const args = ["--store", nats.url];
  const token = sandbox.runCliOrThrow(["token", "create", ...args]);
  // All three processes race to create the streams.
  const nodes = await Promise.all(createRange(2).map(() => startRegistry(sandbox, { args, token: "placeholder" })));
  for (const node of nodes) node.token = await token;
  return nodes;
}

const createLogEvent = (message: string, idempotencyKey = {}) => ({
  kind: "log",
  payload: { message },
  ...idempotencyKey,
});

/** Starts a round-robin load balancer without health checks, and returns its base URL. */
function startLoadBalancer(sandbox: Sandbox, nodes: TestRegistry[]) {
  let requestCount = 0;
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    const url = Object.assign(new URL(request.url), { port: nodes[requestCount++ % nodes.length].port });
    return fetch(url, { headers: request.headers }).catch(() => new Response(null, { status: 502 }));
  });
  sandbox.cleanup.defer(() => server.shutdown());
  return `http://127.0.0.1:${server.addr.port}/v1`;
}

Deno.test("readers receive each acknowledged event once and in order despite a leader crash and a node crash", {
  ...requirePrograms("nats-server"),
}, async () => {
  await using nats = await NatsCluster.start(3);
  await using sandbox = new Sandbox();
  const nodes = await startTwoNodes(nats, sandbox), [nodeA, nodeB] = nodes;
  const root = await nodeA.registerRun(), child = await nodeB.registerRun({ parentSessionId: root });

  const baseUrl = startLoadBalancer(sandbox, nodes), abortController = new AbortController();
  sandbox.cleanup.defer(() => abortController.abort());
  const readers = createRange(4).map(async () => {
    const receivedMessages: Record<string, string[]> = { [root]: [], [child]: [] };
    const options = { baseUrl, token: nodeA.token, session: root, signal: abortController.signal };
    for await (const update of follow(options)) {
      if (update.type === "output") receivedMessages[update.session].push(update.text);
    }
    return receivedMessages;
  });
  const acknowledgedMessages: Record<string, string[]> = { [root]: [], [child]: [] };
  const appendCounts = createRange(6).fill(0);
  let isWriting = true;
  const writers = appendCounts.map(async (_, writer) => {
    const id = writer < 4 ? root : child;
    for (let n = 0, requestCount = writer; isWriting; appendCounts[writer] = ++n) {
      const body = createLogEvent(`${writer}.${n}`, { writer: `w${writer}`, n });
      const sendEvent = () =>
        waitUntil(
          `append ${writer}.${n}`,
          () => nodes[requestCount++ % 2].requestOrThrow("POST", `${SESSIONS_PATH}/${id}/events`, body),
          RETRY,
        );
      const { seq } = await sendEvent();
      if (n % 5 === 0) assert.equal((await sendEvent()).seq, seq);
      assert.equal(acknowledgedMessages[id][seq - 1], undefined);
      acknowledgedMessages[id][seq - 1] = body.payload.message;
    }
  });
  const waitForProgress = () => {
    const initialCount = [...appendCounts];
    const progress = waitUntil(
      "progress",
      () => appendCounts.every((count, writer) => count > initialCount[writer] + 20),
      RETRY,
    );
    return Promise.race([progress, ...writers]);
  };

  try {
    await waitForProgress();
    await (await nats.waitForLeader("RUNWATCH_LOG")).kill();
    await waitForProgress();
    await nodeA.kill();
    await waitForProgress();
  } finally {
    isWriting = false;
    await Promise.all(writers);
  }
  for (const id of [child, root]) {
    await waitUntil(
      "the status update",
      () => nodeB.requestOrThrow("PATCH", `${SESSIONS_PATH}/${id}`, { status: "done" }),
      RETRY,
    );
  }
  for (const receivedMessages of await withDeadline("the readers", Promise.all(readers))) {
    assert.deepEqual(receivedMessages, acknowledgedMessages);
  }
  assert.equal(nodeB.process.stderr.text.includes(" at "), false, nodeB.process.stderr.text);
});

Deno.test("any node serves any request", requirePrograms("nats-server"), async (t) => {
  await using nats = await NatsCluster.start(3);
  await using sandbox = new Sandbox();
  const [nodeA, nodeB] = await startTwoNodes(nats, sandbox);

  await t.step("runs, appended events and feed cursors from one node are valid on the other", async () => {
    const root = await nodeA.registerRun({ title: "made on a" });
    assert.equal((await nodeB.requestOrThrow("GET", `${SESSIONS_PATH}/${root}`)).title, "made on a");
    const feed = await nodeB.openFeed(`root=${root}`);
    const child = await nodeA.registerRun({ parentSessionId: root });
    for (const n of createRange(6)) await nodeA.appendLog(n % 2 ? child : root, `${n}`);
    await feed.waitUntil(({ text }) => text === "012345");
    for (const id of [child, root]) await nodeA.requestOrThrow("PATCH", `${SESSIONS_PATH}/${id}`, { status: "done" });
    await feed.waitForEnd();
    for (const [n, { id }] of feed.frames.filter(({ data }) => data.event?.kind === "log").entries()) {
      const resumed = await nodeA.openFeed(`root=${root}`, { headers: { "Last-Event-ID": id! } });
      assert.equal((await resumed.waitForEnd()).text, "012345".slice(n + 1));
    }
  });

  await t.step("a stop request on one node stops a command that forwards to the other", async () => {
    const env = { RUNWATCH_TOKEN: nodeA.token };
    const id = await sandbox.startRun(["--registry", nodeA.url, "echo ready; sleep 600"], { env });
    await waitUntil("the registration", () => nodeB.requestOrThrow("GET", `${SESSIONS_PATH}/${id}`), RETRY);
    const feed = await nodeB.openFeed(`root=${id}`);
    await feed.waitUntil(({ text }) => text.includes("ready"));
    await nodeB.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/stop`, {});
    assert.equal((await feed.waitForEnd()).sessions.at(-1).status, "stopped");
    assert.equal((await sandbox.getStatus(id)).status, "stopped");
  });

  await t.step("a token and its share token are valid on both nodes until the token is revoked", async () => {
    const token = await nodeA.createToken("--org", "acme");
    const id = await nodeA.registerRun({}, { token });
    const shareToken = (await nodeA.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/share`, {}, { token })).token;
    const feeds = [
      await nodeA.openFeed(`root=${id}`, { token }),
      await nodeB.openFeed(`root=${id}`, { token: shareToken }),
    ];
    await nodeB.appendLog(id, "shared", { token });
    for (const feed of feeds) await feed.waitUntil(({ text }) => text === "shared");
    assert.equal(
      (await nodeB.requestJson("POST", `${SESSIONS_PATH}/${id}/events`, createLogEvent("x"), { token: shareToken }))
        .status,
      403,
    );
    const otherOrgOptions = { token: await nodeA.createToken("--org", "other") };
    assert.equal((await nodeB.requestJson("GET", `${SESSIONS_PATH}/${id}`, undefined, otherOrgOptions)).status, 404);

    await sandbox.runCliOrThrow(["token", "revoke", "--store", nats.url, token]);
    for (const node of [nodeA, nodeB]) {
      for (const revoked of [token, shareToken]) {
        assert.equal(
          (await node.requestJson("GET", `${SESSIONS_PATH}/${id}`, undefined, { token: revoked })).status,
          401,
        );
      }
    }
    for (const feed of feeds) await feed.waitForEnd();
  });

  await t.step("a lease expires exactly once, and its holder can renew it on the other node", async () => {
    const holder = crypto.randomUUID();
    const ids = await Promise.all(createRange(20).map(() => nodeA.registerRun({ lease: { holder, ms: 300 } })));
    for (const id of ids) {
      assert.equal((await (await nodeB.openFeed(`root=${id}`)).waitForEnd()).sessions.at(-1).run.status, "lost");
    }
    const expiredCount = await waitUntil("the counters", async () => {
      const pages = await Promise.all(
        [nodeA, nodeB].map(async ({ origin }) => (await fetch(`${origin}/metrics`)).text()),
      );
      const sum = pages.reduce((sum, page) => sum + Number(/^\w*lost\w* (\d+)/m.exec(page)![1]), 0);
      return sum >= ids.length && sum;
    }, RETRY);
    assert.equal(expiredCount, ids.length);
    const feed = await nodeA.openFeed("");
    await nodeB.requestOrThrow("POST", `${SESSIONS_PATH}/${ids[0]}/heartbeat`, { holder, waitMs: 0 });
    await feed.waitUntil(({ sessions }) => sessions.some(({ id, status }) => id === ids[0] && status === "running"));
    await feed.close();
  });

  await t.step("1,000 feed subscribers add no NATS subscription or consumer", async () => {
    const id = await nodeA.registerRun();
    const countSubscriptions = async () => {
      const pages = await Promise.all(nats.servers.map((server) => server.fetchMonitorPage("connz")));
      return pages.flatMap((page) => page.connections).reduce((sum, connection) => sum + connection.subscriptions, 0);
    };
    const feeds = [await nodeB.openFeed(`root=${id}`)];
    const initialCount = await countSubscriptions();
    for (const _ of createRange(27)) {
      feeds.push(...await Promise.all(createRange(37).map(() => nodeB.openFeed(`root=${id}`))));
    }
    await nodeA.appendLog(id, "to all");
    for (const feed of feeds) await feed.waitUntil(({ text }) => text === "to all");
    assert(await countSubscriptions() <= initialCount);
    await waitUntil("one consumer for each node", async () => {
      return (await nats.requestApi("STREAM.INFO.RUNWATCH_LOG")).state.consumer_count === 2;
    }, RETRY);
    await Promise.all(feeds.map((feed) => feed.close()));
  });

  await t.step("writes and health checks return 503 without a quorum, and recover with it", async () => {
    const id = await nodeA.registerRun(), path = `${SESSIONS_PATH}/${id}/events`;
    await nodeA.appendLog(id, "before,");
    const reader = Array.fromAsync(follow({ baseUrl: nodeB.url, token: nodeB.token, session: id }));
    // The leader stays up, because only it could acknowledge a write without a quorum.
    const leader = await nats.waitForLeader("RUNWATCH_LOG");
    const followers = nats.servers.filter((server) => server !== leader);
    await Promise.all(followers.map((server) => server.kill()));
    const outageEvent = createLogEvent("during,", { writer: "w", n: 1 });
    await Promise.all([nodeA, nodeB].flatMap((node) => [
      node.requestJson("POST", path, outageEvent),
      node.requestJson("POST", SESSIONS_PATH, { agent: "test" }),
      fetch(`${node.origin}/healthz`).then(async (reply) => ({ status: reply.status, body: await reply.json() })),
    ])).then((replies) => {
      for (const { status, body } of replies) {
        assert.equal(status, 503);
        assert.match(JSON.stringify(body), /NATS store is unavailable/);
      }
    });

    await Promise.all(followers.map((server) => server.start()));
    for (const node of [nodeA, nodeB]) {
      await waitUntil(
        "a passing health check",
        async () => (await (await fetch(`${node.origin}/healthz`)).json()).status === "ok",
        RETRY,
      );
      await waitUntil("the retry", () => node.requestOrThrow("POST", path, outageEvent), RETRY);
    }
    await waitUntil(
      "an append",
      () => nodeB.requestOrThrow("POST", path, createLogEvent("after", { writer: "w", n: 2 })),
      RETRY,
    );
    await waitUntil(
      "the status update",
      () => nodeA.requestOrThrow("PATCH", `${SESSIONS_PATH}/${id}`, { status: "done" }),
      RETRY,
    );
    const updates = await withDeadline("the reader", reader);
    assert.equal(updates.map((update) => update.type === "output" ? update.text : "").join(""), "before,during,after");
  });
});
