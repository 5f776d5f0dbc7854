import assert from "node:assert/strict";
import { RegistryError } from "@runwatch/runwatch";
import { isFeedRequest, readUntilText, renderUpdates, test } from "./harness.ts";

const createLogEvent = (message: string) => ({ kind: "log", payload: { message } });

/** Creates a finished run with one event for each of `lines`, and returns its id. */
async function createFinishedRun(t, lines: string[]) {
  const { id } = await t.requestSessions("POST", "", { agent: "test" });
  for (const line of lines) await t.requestSessions("POST", `/${id}/events`, createLogEvent(line));
  await t.requestSessions("PATCH", `/${id}`, { status: "done" });
  return id;
}

const lines = Array.from({ length: 30 }, (_, i) => `line ${i} 語😀\r\n`);

test("follow resumes exactly from any cursor", async (t) => {
  const id = await createFinishedRun(t, lines.slice(0, 6));
  const { updates, text } = await t.waitForResult(id);
  assert.deepEqual([text, updates.at(-1).status], [lines.slice(0, 6).join(""), "done"]);
  for (const [i, { cursor }] of updates.entries()) {
    assert.equal((await t.waitForResult(id, { after: cursor })).text, renderUpdates(updates.slice(i + 1)));
  }
  assert.equal((await t.waitForResult(id, { after: "now" })).text, "");
});

test("follow reconnects after a truncated feed without losing or duplicating updates", async (t) => {
  const id = await createFinishedRun(t, lines);
  const faults = ["reset", 503, "html", { cutAfter: 1, cleanly: true }];
  let truncationCount = 0;
  t.proxy.selectFault = () =>
    faults.shift() ?? { cutAfter: 1500 + 137 * truncationCount, cleanly: truncationCount++ % 2 === 0 };
  const { text, status, updates } = await t.waitForResult(id, { baseUrl: t.proxy.url, connection: true });
  assert.deepEqual([text, status], [lines.join(""), "done"]);
  assert(truncationCount >= 3, `only ${truncationCount} responses were truncated`);
  const connectionUpdates = updates.filter(({ type }) => type === "connection");
  assert.deepEqual([
    connectionUpdates[1].connected,
    connectionUpdates[1].error.status,
    connectionUpdates.at(-1).connected,
  ], [false, 503, true]);
});

test("follow receives the output that a run and its child wrote during a disconnection", async (t) => {
  const { id: root } = await t.requestSessions("POST", "", { agent: "test" });
  const { id: child } = await t.requestSessions("POST", "", { agent: "test", parentSessionId: root });
  await t.requestSessions("POST", `/${child}/events`, createLogEvent("c1 "));
  const feed = t.followRun(root, { baseUrl: t.proxy.url });
  const received = await readUntilText(feed, "c1");
  t.proxy.selectFault = () => "reset";
  t.proxy.destroyConnections();
  for (const [id, message] of [[root, "r1 "], [child, "c2 "]]) {
    await t.requestSessions("POST", `/${id}/events`, createLogEvent(message));
    await t.requestSessions("PATCH", `/${id}`, { status: "done" });
  }
  t.proxy.selectFault = () => undefined;
  received.push(...await Array.fromAsync(feed));
  assert.deepEqual([root, child].map((id) => renderUpdates(received.filter(({ session }) => session === id))), [
    "r1 ",
    "c1 c2 ",
  ]);
});

test("after: now misses no output that is written during a reconnection", async (t) => {
  const { id } = await t.requestSessions("POST", "", { agent: "test" });
  await t.requestSessions("POST", `/${id}/events`, createLogEvent("old"));
  const feed = t.followRun(id, { baseUrl: t.proxy.url, after: "now" });
  await feed.next();
  t.proxy.destroyConnections();
  await t.requestSessions("POST", `/${id}/events`, createLogEvent("new"));
  await t.requestSessions("PATCH", `/${id}`, { status: "done" });
  assert.equal(renderUpdates(await Array.fromAsync(feed)), "new");
});

test("follow throws on 401, 403 and 404, including on a reconnection", async (t) => {
  const id = await createFinishedRun(t, lines);
  const hasStatus = (status) => (error) => error instanceof RegistryError && error.status === status;
  await assert.rejects(t.waitForResult(id, { token: "wrong" }), hasStatus(401));
  await assert.rejects(t.waitForResult(id, { token: t.fixture.otherOrgToken }), hasStatus(404));
  for (const unknownId of [crypto.randomUUID(), "", "../x?root=y"]) {
    await assert.rejects(t.waitForResult(unknownId), hasStatus(404));
  }
  const faults = [{ cutAfter: 2000 }, 403];
  t.proxy.selectFault = () => faults.shift();
  await assert.rejects(t.waitForResult(id, { baseUrl: t.proxy.url }), hasStatus(403));
});

test("breaking out of the loop or aborting closes the connection without an error", async (t) => {
  const { id } = await t.requestSessions("POST", "", { agent: "test" });
  for await (const _ of t.followRun(id, { baseUrl: t.proxy.url })) break;
  const controller = new AbortController();
  const feed = t.followRun(id, { baseUrl: t.proxy.url, signal: controller.signal });
  await feed.next();
  const remainingUpdates = Array.fromAsync(feed);
  controller.abort();
  assert.deepEqual(await remainingUpdates, []);
  await t.proxy.waitForRequests((requests) =>
    requests.filter((request) => isFeedRequest(request) && request.closed).length === 2
  );
});
