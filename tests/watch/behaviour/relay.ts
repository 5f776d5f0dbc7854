import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { json } from "node:stream/consumers";
import { createRelay } from "@runwatch/runwatch";
import { toNodeHandler } from "@runwatch/runwatch/node";
import { isFeedRequest, readUntilText, renderUpdates, test } from "./harness.ts";

function createTestRelay(t, credential = (_request, _access) => t.fixture.token) {
  const relay = createRelay({ baseUrl: t.proxy.url, credential, logger: t.logger });
  return (path: string, init?: RequestInit) => relay(new Request(`http://chat.test/runs${path}`, init));
}

/** Serves a relay's GET routes on loopback. `openResponses` contains one response for each client connection. */
async function serveRelay(t, relay) {
  const openResponses = new Set<http.ServerResponse>();
  const handleRequest = toNodeHandler(({ url, headers, signal }) =>
    relay(url.slice(new URL(url).origin.length), { headers, signal })
  );
  const server = http.createServer((req, res) => {
    openResponses.add(res.on("close", () => openResponses.delete(res)));
    handleRequest(req, res);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.cleanupCallbacks.push(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, openResponses };
}

const createPostInit = (body, headers = {}) => ({ method: "POST", body: JSON.stringify(body), headers });

test("the relay streams a run with the host's credential, resuming from after or Last-Event-ID", async (t) => {
  const run = await t.openRun();
  for (const step of ["one", "two", "three"]) run.step(step);
  await run.done("done");
  const cursors = (await t.waitForResult(run.session)).updates.filter(({ step }) => step).map(({ cursor }) => cursor);
  const relay = createTestRelay(t, () => ({ token: t.fixture.token, org: "acme" }));
  const fetchSteps = async (query, headers) => {
    const response = await relay(`/stream?root=${run.session}${query}`, { headers });
    assert.equal(response.headers.get("Content-Type"), "text/event-stream");
    assert.equal(response.headers.get("X-Accel-Buffering"), "no");
    return [...(await response.text()).matchAll(/"step":"(\w+)"/g)].map((match) => match[1]);
  };
  assert.deepEqual(await fetchSteps("", { Authorization: "Bearer the-chats-own", Cookie: "a=b" }), [
    "one",
    "two",
    "three",
  ]);
  assert.deepEqual(await fetchSteps(`&after=${cursors[0]}`, {}), ["two", "three"]);
  assert.deepEqual(await fetchSteps(`&after=${cursors[0]}`, { "Last-Event-ID": cursors[1] }), ["three"]);
  const { headers } = t.proxy.requests.find(isFeedRequest)!;
  assert.deepEqual([headers["x-org-id"], headers.cookie], ["acme", undefined]);
  assert.equal(await (await relay(`/log?root=${run.session}`)).text(), "");
});

test("the relay rejects invalid and forbidden requests without a request to the registry", async (t) => {
  const relay = createTestRelay(t, (request, { session }) => {
    assert.equal(new URL(request.url).searchParams.get("root"), session ?? null);
    if (session === "throws") throw new Error("the user table is missing");
    return session === "owned" && t.fixture.token;
  });
  for (
    const [status, path, init] of [
      [400, "/stream"],
      [400, "/stream?root=%20"],
      [400, "/stream?root=owned&root=foreign"],
      [400, "/stream?feeds=[]"],
      [403, "/stream?root=foreign"],
      [403, "/log?root=foreign"],
      [500, "/stream?root=throws"],
      [400, "/stop", createPostInit({})],
      [400, "/stop", { method: "POST", body: "{" }],
      [400, "/stop", createPostInit({ session: "owned", padding: "x".repeat(5000) })],
      [403, "/stop?root=owned", createPostInit({ session: "foreign" })],
      [403, "/stop?root=owned", createPostInit({ session: "", sandbox: "foreign" })],
      [
        415,
        "/stop",
        createPostInit({ session: "owned" }, { Origin: "http://other.test", "Content-Type": "text/plain" }),
      ],
      [404, "/stop?root=owned"],
    ]
  ) {
    const response = await relay(path, init);
    assert.equal(response.status, status, `${path} ${init?.body}`);
    assert.doesNotMatch((await response.json()).error, /user table/);
  }
  assert.deepEqual(t.proxy.requests, []);
  t.assertLogged(/user table/);
});

test("the relay does not forward upstream error bodies", async (t) => {
  const relay = createTestRelay(t);
  for (const [fault, status] of [[401, 401], [404, 404], [429, 429], [500, 502], ["html", 502], ["reset", 502]]) {
    t.proxy.selectFault = () => fault;
    for (const response of [await relay("/stream?root=x"), await relay("/stop", createPostInit({ session: "x" }))]) {
      assert.equal(response.status, status);
      assert.doesNotMatch(await response.text(), /upstream detail|Sign in|127\.0\.0\.1/);
    }
  }
  t.assertLogged(/500: upstream detail/);
});

test("the relay closes the upstream connection when the browser disconnects", async (t) => {
  const { id } = await t.requestSessions("POST", "", { agent: "test" });
  const relay = createTestRelay(t);
  const waitForClosedFeeds = (count) =>
    t.proxy.waitForRequests((requests) =>
      requests.filter((request) => isFeedRequest(request) && request.closed).length === count
    );
  await (await relay(`/stream?root=${id}`)).body!.cancel();
  await waitForClosedFeeds(1);

  const { url } = await serveRelay(t, relay);
  for await (const _ of t.followRun(id, { relay: url })) break;
  await waitForClosedFeeds(2);

  t.proxy.selectFault = () => "hang";
  const controller = new AbortController();
  const pendingResponse = relay(`/stream?root=${id}`, { signal: controller.signal });
  await t.proxy.waitForRequests((requests) => requests.length === 3);
  controller.abort();
  await Promise.all([pendingResponse, waitForClosedFeeds(3)]);
  assert.deepEqual(t.logLines, []);
});

test("Stop through the relay aborts the handle's signal, by session or by sandbox", async (t) => {
  const relay = createTestRelay(t);
  const sandbox = crypto.randomUUID();
  for (const getTarget of [(run) => ({ session: run.session }), () => ({ sandbox })]) {
    const run = await t.createWatch()(sandbox);
    const aborted = once(run.signal, "abort");
    assert.deepEqual(await (await relay("/stop", createPostInit(getTarget(run)))).json(), { ok: true, stopped: 1 });
    await aborted;
    await run.done("stopped");
    assert.deepEqual(await (await relay("/stop", createPostInit(getTarget(run)))).json(), { ok: true, stopped: 0 });
  }
});

test("a stalled reader does not block others on its connection, and loses no update", async (t) => {
  const run = await t.openRun({ baseUrl: t.fixture.url });
  const { url } = await serveRelay(t, createTestRelay(t));
  const [stalledFeed, activeFeed] = [
    t.followRun(run.session, { relay: url }),
    t.followRun(run.session, { relay: url }),
  ];
  await Promise.all([stalledFeed.next(), activeFeed.next()]);
  const received = [];
  for (let round = 0; round < 4; round++) {
    for (let i = 0; i < 200; i++) run.step(`${round}.${i}`);
    received.push(...await readUntilText(activeFeed, `${round}.199`));
  }
  await run.done("done");
  const { text } = await t.waitForResult(run.session);
  assert.deepEqual([
    renderUpdates([...received, ...await Array.fromAsync(activeFeed)]),
    renderUpdates(await Array.fromAsync(stalledFeed)),
  ], [text, text]);
});

test("twenty separately authorized readers share one relay connection, and resume after it breaks", async (t) => {
  const runs = await Promise.all(Array.from({ length: 20 }, () => t.openRun({ baseUrl: t.fixture.url })));
  const getCredential = (_request, { session }) => session !== "foreign" && t.fixture.token;
  const { url, openResponses } = await serveRelay(t, createTestRelay(t, getCredential));
  const feeds = runs.map(({ session }) => t.followRun(session, { relay: url }));
  const rejection = assert.rejects(t.waitForResult("foreign", { relay: url }), { status: 403 });
  runs.forEach((run, i) => run.write(`${i} before `));
  const firstUpdates = await Promise.all(feeds.map((feed) => readUntilText(feed, "before")));
  await rejection;
  assert.equal(openResponses.size, 1);
  for (const res of openResponses) res.destroy();
  for (const run of runs) run.write("after"), run.done("done");
  const laterUpdates = await Promise.all(feeds.map((feed) => Array.fromAsync(feed)));
  runs.forEach((_, i) => assert.equal(renderUpdates([...firstUpdates[i], ...laterUpdates[i]]), `${i} before after`));
});

test("toNodeHandler passes a request's body before and after a body parser, and rejects an oversized one", async (t) => {
  const credential = (request) => request.headers.get("Cookie") === "user=ada" && t.fixture.token;
  const handleRequest = toNodeHandler(createRelay({ baseUrl: t.proxy.url, credential }));
  const server = http.createServer(async (req, res) => {
    if (req.url.startsWith("/parsed")) req.body = await json(req);
    handleRequest(req, res);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.cleanupCallbacks.push(() => server.close().closeAllConnections());
  const postJson = (path, body, cookie = "user=ada") =>
    fetch(`http://127.0.0.1:${server.address().port}${path}/stop`, createPostInit(body, { cookie }));
  for (const path of ["/raw", "/parsed"]) {
    const { session, signal, done } = await t.openRun(),
      aborted = once(signal, "abort");
    assert.equal((await postJson(path, { session }, "user=bob")).status, 403);
    assert.equal((await postJson(path, { session, padding: "x".repeat(5000) })).status, 400);
    assert.deepEqual(await (await postJson(path, { session })).json(), { ok: true, stopped: 1 });
    await aborted;
    await done("stopped");
  }
});
