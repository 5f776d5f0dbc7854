import assert from "node:assert/strict";
import { once } from "node:events";
import { waitUntil } from "../../support/wait.ts";
import { isAppendRequest, isCloseRequest, readUntilText, renderUpdates, test, testWithMockClock } from "./harness.ts";

const joinLogMessages = (log) =>
  log.filter(({ kind }) => kind === "log").map(({ payload }) => payload.message).join("");

test("Hanzo: a run is uploaded and closed without runwatch's protocol extensions", async (t) => {
  const registry = await t.startHanzoRegistry();
  const run = await t.openRun();
  const { log, session } = registry.sessions.get(run.session);
  const text = '"語"\n'.repeat(30_000);
  run.write(text);
  await run.done("error", { exitCode: 2 });
  assert.equal(joinLogMessages(log), text);
  assert.deepEqual(log.at(-1).payload, { step: "exit", message: "exit 2" });
  assert.equal(t.proxy.requests.find(isCloseRequest)!.body, '{"status":"error"}');
  assert.deepEqual([session.status, registry.rejectedRequests, t.logLines], ["error", [], []]);
});

testWithMockClock("Hanzo: Stop is polled for, and the status stopped is recorded as error", async (t, clock) => {
  const registry = await t.startHanzoRegistry();
  const run = await t.openRun();
  registry.appendEvent(run.session, "control", { command: "stop" });
  await clock.advanceUntilSettled(once(run.signal, "abort"));
  await run.done("stopped");
  assert.deepEqual([registry.sessions.get(run.session).session.status, t.logLines], ["error", []]);
});

for (const priorEventCount of [0, 60]) {
  test(`Hanzo: retries store each event once, after ${priorEventCount} prior events`, async (t) => {
    const registry = await t.startHanzoRegistry();
    const run = await t.openRun();
    const { log } = registry.sessions.get(run.session);
    for (let i = 0; i < priorEventCount; i++) run.step("filler");
    await waitUntil("the filler events", () => log.length === priorEventCount);
    for (const [i, fault] of ["lose-reply", "reset", "lose-reply", 500].entries()) {
      const pendingFaults = [fault];
      t.proxy.selectFault = (request) => {
        if (!isAppendRequest(request) || pendingFaults.length === 0) return;
        registry.appendEvent(run.session, "control", { command: "pause" });
        return pendingFaults.pop();
      };
      run.write("same\n");
      await waitUntil("the retried event", () => joinLogMessages(log).length >= 5 * (i + 1));
    }
    await run.done("done");
    assert.equal(joinLogMessages(log), "same\n".repeat(4));
  });
}

test("Hanzo: output that the credential scanner rejects becomes a gap, and the upload continues", async (t) => {
  const registry = await t.startHanzoRegistry();
  const run = await t.openRun();
  run.write("PRIVATE KEY");
  run.step("next");
  run.write("rest");
  await run.done("done");
  assert.equal(joinLogMessages(registry.sessions.get(run.session).log), "\r\n[runwatch: 11 bytes dropped]\r\nrest");
});

test("Hanzo: follow replays stored events, reconnects, marks unretrievable events, and ends", async (t) => {
  const registry = await t.startHanzoRegistry();
  const run = await t.openRun();
  const appendLog = (message) => registry.appendEvent(run.session, "log", { message });
  appendLog("early ");
  const feed = t.followRun(run.session, { baseUrl: t.proxy.url });
  const received = await readUntilText(feed, "early");
  appendLog("live ");
  received.push(...await readUntilText(feed, "live"));
  t.proxy.destroyConnections();
  for (let i = 0; i < 60; i++) appendLog(".");
  received.push(...await readUntilText(feed, "."));
  appendLog("last");
  await run.done("done");
  received.push(...await Array.fromAsync(feed));
  assert.equal(renderUpdates(received), `early live ${".".repeat(48)}<gap null>last`);
  assert.equal(received.at(-1).status, "done");
});
