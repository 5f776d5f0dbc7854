import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { waitUntil } from "../../support/wait.ts";
import {
  isAppendRequest,
  isCloseRequest,
  isCreateRequest,
  LONG_TIMEOUT_MS,
  test,
  testWithMockClock,
} from "./harness.ts";

testWithMockClock("a create timeout opens the circuit until a health check succeeds", async (t, clock) => {
  t.proxy.selectFault = () => "hang";
  const pendingRun = t.createWatch({ timeoutMs: 300 })("box");
  await t.proxy.waitForRequests((requests) => requests.some(isCreateRequest));
  assert(await clock.resolvesWithin(300, pendingRun));
  assert.equal((await pendingRun).session, "");
  t.assertLogged(/is unwatched.*timed out/);
  // The clock does not advance here, so these calls would never return if they waited for a timeout.
  assert.equal((await t.createWatch({ token: t.fixture.otherOrgToken })("box")).session, "");
  t.assertLogged(/the registry is unavailable/);
  assert.equal((await t.createWatch({ timeoutMs: 300 })("box")).session, "");
  await clock.advance(1000);
  await t.proxy.waitForRequests((requests) => requests.some(({ method }) => method === "GET"));
  assert.equal(t.proxy.requests.filter(isCreateRequest).length, 1);
  t.proxy.selectFault = () => undefined;
  await (await clock.advanceUntilSettled(t.openRun(), 200)).done("done");
});

testWithMockClock("timeoutMs is 2,000 by default", async (t, clock) => {
  t.proxy.selectFault = () => "hang";
  const pendingRun = t.createWatch({ timeoutMs: undefined })("box");
  assert.equal(await clock.resolvesWithin(1900, pendingRun), false);
  assert.equal(await clock.resolvesWithin(100, pendingRun), true);
});

for (const [fault, cause] of [["reset", /connection to .* failed/], [502, /answered 502/], ["html", /text\/html/]]) {
  test(`three consecutive failures (${fault}) open the circuit, and two do not`, async (t) => {
    const runs = [];
    for (const createFault of [fault, fault, undefined, fault, fault, fault, undefined]) {
      t.proxy.selectFault = (request) => isCreateRequest(request) ? createFault : fault;
      runs.push(await t.createWatch()("box"));
    }
    assert.deepEqual(runs.map(({ session }) => session !== ""), [false, false, true, false, false, false, false]);
    assert.deepEqual(t.logLines.map((line) => line.includes("is unavailable")), [
      false,
      false,
      false,
      false,
      false,
      true,
    ]);
    t.assertLogged(cause);
    t.proxy.selectFault = () => undefined;
    await runs[2].done("done");
  });
}

testWithMockClock("4xx responses do not open the circuit", async (t, clock) => {
  const { readToken } = t.fixture;
  for (const token of ["wrong", "wrong", "wrong", readToken, readToken, readToken]) {
    await t.createWatch({ token })("box");
  }
  assert.equal(t.proxy.requests.filter(isCreateRequest).length, 6);
  // The backoff after the fifth 429 is at least 750 ms, so done() times out while no request is pending.
  const throttledRun = await t.openRun({ timeoutMs: 500 });
  t.proxy.selectFault = (request) => isAppendRequest(request) ? 429 : undefined;
  throttledRun.write("x");
  const hasFiveResponses = (requests) => requests.filter(isAppendRequest).filter(({ closed }) => closed).length >= 5;
  await clock.advanceUntilSettled(t.proxy.waitForRequests(hasFiveResponses), 100);
  await clock.advanceUntilSettled(throttledRun.done("done"));
  const otherRun = await t.createWatch()("box");
  assert.notEqual(otherRun.session, "");
  t.proxy.selectFault = () => undefined;
  await otherRun.done("done");
  assert.equal((await clock.advanceUntilSettled(t.waitForResult(throttledRun.session))).text, "x");
});

testWithMockClock("a session that is created after the timeout is closed and not announced", async (t, clock) => {
  const gate = Promise.withResolvers<undefined>();
  let announcementCount = 0;
  t.proxy.selectFault = () => gate.promise;
  const pendingRun = t.createWatch({ timeoutMs: 50, announce: () => announcementCount++ })("box");
  await clock.advance(50);
  assert.equal((await pendingRun).session, "");
  gate.resolve(undefined);
  const { path } = await t.proxy.waitForRequests((requests) => requests.find(isCloseRequest));
  const { run } = await t.waitForResult(path.split("/").at(-1)!);
  assert.deepEqual([run.status, run.reason, announcementCount], ["error", "unwatched", 0]);
});

testWithMockClock(
  "after one done() times out, others do not wait, and all retry in the background",
  async (t, clock) => {
    const run = await t.openRun({ timeoutMs: 500 }), otherRun = await t.openRun();
    t.proxy.selectFault = () => "hang";
    run.write("last line\n");
    assert(await clock.resolvesWithin(500, run.done("done")));
    await otherRun.done("error");
    t.proxy.selectFault = () => undefined;
    t.proxy.destroyConnections();
    const [result, otherResult] = await clock.advanceUntilSettled(
      Promise.all([t.waitForResult(run.session), t.waitForResult(otherRun.session)]),
    );
    assert.deepEqual([result.text, result.status, otherResult.status], ["last line\n", "done", "error"]);
  },
);

for (const fault of ["reset", "hang", 503]) {
  testWithMockClock(
    `the output and the result arrive after an outage (${fault}) of over an hour at done()`,
    async (t, clock) => {
      const run = await t.openRun({ timeoutMs: 2000 });
      t.proxy.selectFault = () => fault;
      run.write("sent ");
      await t.proxy.waitForRequests((requests) => requests.some(isAppendRequest));
      run.write("unsent");
      run.done("done", { exitCode: 0 });
      await clock.advanceUntilSettled(t.proxy.waitForRequests((requests) => requests.some(isCloseRequest)), 100);
      await clock.advance(15_000);
      clock.jump(3_700_000);
      await clock.advance(5000);
      t.proxy.selectFault = () => undefined;
      const { text, status } = await clock.advanceUntilSettled(t.waitForResult(run.session), 100);
      assert.deepEqual([text, status], ["sent unsent<exit: exit 0>", "done"]);
    },
  );
}

testWithMockClock("finished runs keep at most 64 MiB during an outage, and the rest becomes gaps", async (t, clock) => {
  const runs = await Promise.all(Array.from({ length: 6 }, () => t.openRun()));
  t.proxy.selectFault = () => 503;
  const output = new Uint8Array(12 << 20).fill(10);
  for (const run of runs) {
    run.write("first");
    await t.proxy.waitForRequests((requests) => requests.some(({ path }) => path.endsWith(`${run.session}/events`)));
    run.write(output);
    run.done("done");
  }
  await clock.advance(11_000);
  t.proxy.selectFault = () => undefined;
  await clock.advanceUntilSettled(t.proxy.waitForRequests(() => t.logLines.join().includes("output was dropped")), 100);
  const logSizes = await clock.advanceUntilSettled(
    Promise.all(runs.map(async ({ session }) => {
      await waitUntil("the result", async () => (await t.requestSessions("GET", `/${session}`)).status === "done");
      return (await t.requestSessions("GET", `/${session}`)).run.logBytes;
    })),
    5,
  );
  assert.deepEqual(logSizes, runs.map(() => output.length + 5));
  assert.equal(t.logLines.filter((line) => line.includes("output was dropped")).length, 1);
});

/** Runs chat_process.mjs until it exits, and returns its session id. The child process uses real timers. */
async function runChatProcess({ fixture, proxy, cleanupCallbacks }, options) {
  const [program, ...args] = fixture.chatProcessArgv;
  const json = JSON.stringify({ baseUrl: proxy.url, token: fixture.token, timeoutMs: LONG_TIMEOUT_MS, ...options });
  const execution = promisify(execFile)(program, [...args, json]);
  cleanupCallbacks.push(() => execution.child.kill());
  const { stdout, stderr } = await execution;
  assert.equal(stderr, "");
  return stdout.trim();
}

test("a process that never calls done() uploads its output and exits", async (t) => {
  const session = await runChatProcess(t, { delayMs: 300 });
  assert.equal((await t.requestSessions("GET", `/${session}`)).recentEvents[0].payload.message, "hello\n");
});

test("a process does not exit while it retries its output and its close request", async (t) => {
  const remainingFailures = { POST: 3, PATCH: 2 };
  t.proxy.selectFault = (request) =>
    (isAppendRequest(request) || isCloseRequest(request)) && remainingFailures[request.method]-- > 0 ? 503 : undefined;
  const { text, status } = await t.waitForResult(await runChatProcess(t, { finalStatus: "done" }));
  assert.deepEqual([text, status], ["hello\n", "done"]);
});

test("a process exits although the registry hangs, and a run is closed although its appends fail", async (t) => {
  t.proxy.selectFault = ({ headers, ...request }) => {
    const org = headers["x-org-id"];
    if (org === "hung-open" || (org === "hung-close" && !isCreateRequest(request))) return "hang";
    if (org === "throttled" && !isCreateRequest(request)) return 429;
    return org === "rejected" && isAppendRequest(request) ? 500 : undefined;
  };
  const [uncreatedId, unclosedId, rejectedId] = await Promise.all([
    runChatProcess(t, { finalStatus: "done", org: "hung-open", timeoutMs: 200 }),
    runChatProcess(t, { finalStatus: "done", org: "hung-close", timeoutMs: 5000 }),
    runChatProcess(t, { finalStatus: "done", org: "rejected" }),
    runChatProcess(t, { finalStatus: "done", org: "throttled" }),
  ]);
  assert.equal(uncreatedId, "");
  assert.equal((await t.requestSessions("GET", `/${unclosedId}`)).status, "running");
  assert.equal((await t.requestSessions("GET", `/${rejectedId}`)).status, "done");
});
