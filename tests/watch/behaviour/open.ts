import assert from "node:assert/strict";
import { isCloseRequest, isCreateRequest, test, testWithMockClock } from "./harness.ts";

const toolCall = { id: "call_1", stepId: "step_1", turn: 0, args: "print(1)", session_id: "m_old" };

function createStepDelta(session: string) {
  const tool_calls = [{ id: "call_1", turn: 0, session_id: "m_old", args: "" }];
  const delta = { type: "tool_calls", tool_calls, run: { session, sandbox: "m_1" } };
  return { event: "on_run_step_delta", data: { id: "step_1", delta } };
}

test("watch() creates a session and announces it on the step, and done() closes it", async (t) => {
  const writtenChunks = [];
  const run = await t.createWatch({ res: { write: (text) => writtenChunks.push(text) } })("m_1", toolCall, "print(1)");
  assert.deepEqual(writtenChunks, [`event: message\ndata: ${JSON.stringify(createStepDelta(run.session))}\n\n`]);
  const { agent, title, host, status } = await t.requestSessions("GET", `/${run.session}`);
  assert.deepEqual([agent, title, host, status], ["runwatch", "print(1)", "m_1", "running"]);
  await run.done("done");
  assert.equal((await t.requestSessions("GET", `/${run.session}`)).status, "done");
  assert.deepEqual(t.logLines, []);
});

test("with a streamId the announcement uses emitChunk, and without a stepId none is sent", async (t) => {
  const emittedChunks = [];
  const emitChunk = (...args) => emittedChunks.push(args);
  const watch = t.createWatch({ streamId: "s1", emitChunk, res: { write: emitChunk } });
  const runs = [await watch("m_1", toolCall), await watch("m_1", { id: "call_2" }), await watch("m_1", null)];
  assert.deepEqual(emittedChunks, [["s1", createStepDelta(runs[0].session)]]);
  assert(runs.every(({ session }) => session));
  await Promise.all(runs.map((run) => run.done("done")));
});

test("without a sandbox, a token or a base URL, the handle is a no-op and no request is sent", async (t) => {
  for (
    const run of [
      await t.createWatch()(""),
      await t.createWatch()(undefined),
      await t.createWatch({ token: null })("box"),
      await t.createWatch({ baseUrl: undefined })("box"),
      await t.createWatch({ baseUrl: "", token: undefined })("box"),
    ]
  ) {
    assert.equal(run.session, "");
    run.write("x");
    run.step("x");
    await run.drain();
    await new Response("x").body!.pipeTo(run.writable);
    await run.done("done");
    await run[Symbol.asyncDispose]();
    assert.equal(run.signal.aborted, false);
  }
  assert.deepEqual(t.proxy.requests, []);
  assert.deepEqual(t.logLines.map((line) => line.split("is unwatched: createWatch received ")[1]), [
    "no token",
    "no baseUrl",
    "no baseUrl and no token",
  ]);
});

test("options are trimmed, and an invalid one is logged without the token", async (t) => {
  const { token, url } = t.fixture;
  await (await t.openRun({ baseUrl: ` ${t.proxy.url}//\n`, token: `${token}\r\n`, org: "acme" })).done("done");
  assert.equal(t.proxy.requests.find(isCreateRequest)!.headers["x-org-id"], "acme");
  for (
    const [options, cause] of [
      [{ baseUrl: t.proxy.url.replace("http://", "") }, /base URL must look like/],
      [{ baseUrl: new URL(url).origin }, /ends in \/v1/],
      [{ token: `${token}\nmore` }, /Authorization header/],
      [{ token: "wrong" }, /answered 401/],
    ]
  ) {
    t.logLines.length = 0;
    assert.equal((await t.createWatch(options)("box")).session, "");
    t.assertLogged(cause);
    assert(!t.logLines.join().includes(token));
  }
});

test("a title is masked, then truncated on a character boundary", async (t) => {
  const watch = t.createWatch({ secrets: { KEY: "hunter2hunter2" } });
  for (
    const [title, expectedTitle] of [
      [`a${"😀".repeat(200)}`, `a${"😀".repeat(59)}`],
      ["login --password=correct-horse-9", "login --password=[masked:PASSWORD]"],
      ["語".repeat(500), "語".repeat(120)],
      [`${"x".repeat(112)}hunter2hunter2`, `${"x".repeat(112)}[masked:`],
    ]
  ) {
    const run = await watch("box", null, title);
    assert.equal((await t.requestSessions("GET", `/${run.session}`)).title, expectedTitle);
    await run.done("done");
  }
});

test("an announcement that throws or rejects is logged, and the run is still watched", async (t) => {
  const throwError = () => assert.fail("socket closed");
  for (const options of [{ res: { write: throwError } }, { announce: () => Promise.resolve().then(throwError) }]) {
    t.logLines.length = 0;
    const run = await t.createWatch(options)("box", toolCall);
    t.assertLogged(/Cannot announce.*socket closed/);
    await run.done("done");
    assert.equal((await t.waitForResult(run.session)).status, "done");
  }
});

testWithMockClock("an announcement that hangs delays watch() by at most timeoutMs", async (t, clock) => {
  const announcement = Promise.withResolvers();
  const announceRun = () => new Promise(() => announcement.resolve(undefined));
  const pendingRun = t.createWatch({ announce: announceRun, timeoutMs: 500 })("box");
  await announcement.promise;
  assert(await clock.resolvesWithin(500, pendingRun));
  t.assertLogged(/Cannot announce.*timed out/);
  const run = await pendingRun;
  await run.done("done");
  assert.equal((await t.waitForResult(run.session)).status, "done");
});

test("a logger that throws or rejects is ignored, and debug is used if warn is undefined", async (t) => {
  const lines = [];
  const loggers = [{ warn: () => assert.fail() }, { warn: () => Promise.reject() }, {
    debug: (line) => lines.push(line),
  }];
  for (const logger of loggers) assert.equal((await t.createWatch({ token: "wrong", logger })("box")).session, "");
  assert.match(lines.join(), /is unwatched.*401/);
});

test("each done() sends a request, and the first status is kept", async (t) => {
  const { session, done } = await t.openRun();
  await done("error", { exitCode: 3 });
  await done("done");
  assert.equal(t.proxy.requests.filter(isCloseRequest).length, 2);
  t.assertLogged(/Cannot close.*409/);
  const { text, run } = await t.waitForResult(session);
  assert.deepEqual([text, run.status, run.exitCode], ["<exit: exit 3>", "error", 3]);
});

test("done() without a status records no result", async (t) => {
  const run = await t.openRun();
  await run.done();
  assert.equal((await t.requestSessions("GET", `/${run.session}`)).status, "running");
  t.assertLogged(/without a status/);
});

test("no argument of done() prevents a result", async (t) => {
  for (
    const [args, expected] of [
      [["error", { exitCode: -2 }], ["error", 127, "<exit: exit 127>"]],
      [["error", { exitCode: "ENOENT" }], ["error", 127, "<exit: exit 127>"]],
      [["error", { exitCode: -13 }], ["error", 126, "<exit: exit 126>"]],
      [["error", { exitCode: 3221225477 }], ["error", null, "<exit: exit 3221225477>"]],
      [["error", { exitCode: 1e300, reason: "é".repeat(40), error: "x".repeat(2e6) }], ["error", null, ""]],
      [["error", { exitCode: "3" }], ["error", 3, "<exit: exit 3>"]],
      [["done", { exitCode: NaN }], ["done", null, ""]],
      [["Success\n", null], ["done", null, ""]],
      [["cancelled", 130], ["stopped", 130, "<exit: exit 130>"]],
      [[undefined, { exitCode: 0 }], ["done", 0, "<exit: exit 0>"]],
      [["running"], ["error", null, ""]],
      [[Object.create(null), { exitCode: Symbol() }], ["error", null, ""]],
    ]
  ) {
    const { session, done } = await t.openRun();
    await done(...args);
    assert.deepEqual(t.logLines, []);
    const { run, text } = await t.waitForResult(session);
    assert.deepEqual([run.status, run.exitCode, text], expected);
  }
});

test("disposing closes an open run as an error, and does not change a closed run", async (t) => {
  const openRun = await t.openRun(), finishedRun = await t.openRun();
  openRun.write("last words");
  await finishedRun.done("done");
  for (const run of [openRun, finishedRun]) await run[Symbol.asyncDispose]();
  const { text, status } = await t.waitForResult(openRun.session);
  assert.deepEqual([text, status, (await t.waitForResult(finishedRun.session)).status], [
    "last words",
    "error",
    "done",
  ]);
  assert.deepEqual(t.logLines, []);
});

test("Stop aborts the signal after an outage, and the final status is stopped", async (t) => {
  const run = await t.openRun();
  t.proxy.selectFault = () => "reset";
  await t.proxy.waitForRequests((requests) => requests.filter(({ path }) => path.endsWith("/heartbeat")).length >= 2);
  assert.equal(run.signal.aborted, false);
  const aborted = new Promise((resolve) => run.signal.addEventListener("abort", resolve));
  await t.requestSessions("POST", `/${run.session}/stop`, {});
  t.proxy.selectFault = () => undefined;
  await aborted;
  await run.done("error", { exitCode: 143 });
  const { run: { status, exitCode } } = await t.waitForResult(run.session);
  assert.deepEqual([status, exitCode], ["stopped", 143]);
});
