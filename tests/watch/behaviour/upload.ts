import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { isAppendRequest, readUntilText, renderUpdates, test, testWithMockClock } from "./harness.ts";

const concatOutputBytes = (updates) =>
  Buffer.concat(updates.filter(({ type }) => type === "output").map(({ bytes }) => bytes));

test("output and steps arrive in order, and an unterminated line is uploaded before done()", async (t) => {
  const run = await t.openRun();
  const feed = t.followRun(run.session);
  run.write("first\n");
  assert.equal(renderUpdates(await readUntilText(feed, "first")), "first\n");
  run.step("install", "12 packages");
  run.write(Buffer.from("second\r"));
  run.step("test");
  run.write("no line end");
  assert.equal(renderUpdates(await readUntilText(feed, "end")), "<install: 12 packages>second\r<test: >no line end");
  await run.done("done");
  assert.equal(renderUpdates(await Array.fromAsync(feed)), "");
});

test("small writes are batched", async (t) => {
  const run = await t.openRun();
  const lines = Array.from({ length: 2000 }, (_, i) => `line ${i}\n`);
  const gate = new Promise((resolve) => t.cleanupCallbacks.push(resolve));
  t.proxy.selectFault = (request) => isAppendRequest(request) ? gate : undefined;
  for (const line of lines) await run.write(line);
  t.cleanupCallbacks.pop()!();
  await run.done("done");
  assert.equal((await t.waitForResult(run.session)).text, lines.join(""));
  assert(new Set(t.proxy.requests.filter(isAppendRequest).map(({ body }) => body)).size <= 2);
});

test("arbitrary bytes arrive unchanged when the caller reuses its buffer", async (t) => {
  const run = await t.openRun();
  let seed = 1;
  const expectedBytes = Buffer.from(Array.from({ length: 600_000 }, () => (seed = seed * 48271 % 0x7fffffff) & 0xff));
  expectedBytes.fill(0, 100_000, 300_000).fill("語😀", 300_000, 500_000).fill(0xf0, expectedBytes.length - 1);
  const buffer = Buffer.alloc(50_000);
  for (let offset = 0; offset < expectedBytes.length; offset += buffer.length) {
    run.write(buffer.subarray(0, expectedBytes.copy(buffer, 0, offset)));
  }
  await run.done("done");
  assert(concatOutputBytes((await t.waitForResult(run.session)).updates).equals(expectedBytes));
});

test("a character that spans two writes is sent in one event", async (t) => {
  const run = await t.openRun();
  const feed = t.followRun(run.session);
  const received = [];
  for (const [chunk, expectedText] of [["a\ud83d", "a"], ["\ude00b", "b"], [Buffer.from("c語").subarray(0, 2), "c"]]) {
    run.write(chunk);
    received.push(...await readUntilText(feed, expectedText));
  }
  run.write(Buffer.from("語").subarray(1));
  await run.done("done");
  assert.equal(renderUpdates([...received, ...await Array.fromAsync(feed)]), "a😀bc語");
});

test("stderr cannot split a secret or a character in stdout", async (t) => {
  const run = await t.openRun({ secrets: { KEY: "hunter2" } });
  const stdout = run.writable.getWriter(), stderr = run.writable.getWriter();
  await stdout.write("key=hunt");
  await stderr.write("(1)");
  await stdout.write(Buffer.from("er2 語").subarray(0, 5));
  await stderr.write("(2)");
  await stdout.write(Buffer.from("語 hun").subarray(1));
  await stdout.close();
  await stderr.write("(3) hu");
  await run.done("done");
  assert.equal((await t.waitForResult(run.session)).text, "key=(1)[masked:KEY] (2)語 hun(3) hu");
});

test("a secret is masked for every form of the secrets option and every chunk boundary", async (t) => {
  const secret = "s3cr3t-välue";
  for (
    const [secrets, name] of [
      [{ KEY: secret, UNSET: undefined, EMPTY: "" }, "KEY"],
      [[undefined, `${secret}\n`], "secret2"],
      [secret, "secret1"],
      [new Set([secret]), "secret1"],
      [new Map([["KEY", secret]]), "KEY"],
    ]
  ) {
    const run = await t.createWatch({ secrets })("box", null, `curl ${secret}`);
    for (const byte of Buffer.from(`a ${secret} b`)) await run.write(Uint8Array.of(byte));
    run.step(secret, `with ${secret}`);
    await run.done("done");
    const mask = `[masked:${name}]`;
    assert.equal((await t.waitForResult(run.session)).text, `a ${mask} b<${mask}: with ${mask}>`);
  }
  assert(!t.proxy.requests.some(({ body }) => body.includes("s3cr3t")));
});

test("a token is masked by its format, unless mask is false", async (t) => {
  const token = `ghp_${"a1".repeat(18)}`, tokenMask = "[masked:github-token]";
  for (const [mask, expectedOutput] of [[undefined, `${tokenMask} [masked:KEY]`], [false, `${token} hunter2`]]) {
    const run = await t.openRun({ mask, secrets: { KEY: "hunter2" } });
    run.write(`${token} hunter2`);
    run.step("use", token);
    await run.done("done");
    assert.equal((await t.waitForResult(run.session)).text, `${expectedOutput}<use: ${tokenMask}>`);
  }
});

test("the prefix of a secret is sent after a pause, and the remainder is masked", async (t) => {
  const run = await t.openRun({ secrets: { KEY: "gopher-4711" } });
  run.write("Listening");
  await t.waitForLog(run.session, "Listening".length);
  run.write("opher-4711");
  await run.done("done");
  assert.equal((await t.waitForResult(run.session)).text, "Listening[masked:KEY]");
});

test("an append that fails or loses its response is stored exactly once", async (t) => {
  const run = await t.openRun();
  const feed = t.followRun(run.session);
  const received = [];
  const faults = ["lose-reply", "reset", 503, "html", 429, "hang"];
  for (const fault of faults) {
    const pendingFaults = [fault];
    t.proxy.selectFault = (request) => isAppendRequest(request) ? pendingFaults.pop() : undefined;
    run.write(`[${fault}]`);
    received.push(...await readUntilText(feed, `[${fault}]`));
    await t.proxy.waitForRequests((requests) => requests.filter(({ body }) => body.includes(`[${fault}]`)).length >= 2);
  }
  await run.done("done");
  assert.equal(
    renderUpdates([...received, ...await Array.fromAsync(feed)]),
    faults.map((fault) => `[${fault}]`).join(""),
  );
  t.assertLogged(/Retrying to upload output.*503/);
});

test("during an outage the oldest output is replaced with a gap of its exact size", async (t) => {
  const run = await t.openRun();
  t.proxy.selectFault = () => 503;
  run.write("start\n");
  await t.proxy.waitForRequests((requests) => requests.some(isAppendRequest));
  const block = Buffer.alloc(1 << 20, "0123456789abcde\n");
  for (let i = 0; i < 64; i++) {
    if (i === 8) run.step("build");
    run.write(block);
  }
  run.write("end\n");
  t.proxy.selectFault = () => undefined;
  const updates = [];
  for await (const update of t.followRun(run.session)) {
    if (updates.push(update) && update.text?.endsWith("end\n")) break;
  }
  await run.done("done");
  const retainedBytes = concatOutputBytes(updates).length, gaps = updates.filter(({ type }) => type === "gap");
  assert(retainedBytes <= 17 << 20, `${retainedBytes} bytes were retained`);
  assert.equal(gaps.reduce((sum, { size }) => sum + size, retainedBytes), (64 << 20) + 10);
  assert(renderUpdates(updates).startsWith(`start\n<gap ${8 << 20}><build: ><gap `));
  t.assertLogged(/Some output was dropped/);
});

/** Returns `size` bytes in which no two lines are equal. */
function createNumberedLines(size: number) {
  const bytes = Buffer.alloc(size, `${"語".repeat(300)}\x1b[0m\xff\n`);
  for (let offset = 0; offset + 4 < size; offset += 907) bytes.writeUInt32LE(offset, offset);
  return bytes;
}

test("writable and drain() wait for a healthy registry, so more output than the queue holds arrives exactly", async (t) => {
  const run = await t.openRun({ baseUrl: t.fixture.url });
  const expectedBytes = createNumberedLines(140 << 20), half = expectedBytes.length / 2;
  await run.writable.getWriter().write(expectedBytes.subarray(0, half));
  for (let offset = half; offset < expectedBytes.length; offset += 1 << 20) {
    run.write(expectedBytes.subarray(offset, offset + (1 << 20)));
    await run.drain();
  }
  await run.done("done");
  assert(expectedBytes.equals(await t.waitForLog(run.session, expectedBytes.length)));
});

testWithMockClock(
  "back-pressure ends within timeoutMs below the minimum rate, and resumes after recovery",
  async (t, clock) => {
    const run = await t.openRun({ timeoutMs: 1000 }), writer = run.writable.getWriter();
    let gate = Promise.withResolvers<undefined>();
    t.proxy.selectFault = (request) => isAppendRequest(request) ? gate.promise : undefined;
    const pendingWrite = writer.write(new Uint8Array(8 << 20));
    // The registry acknowledges 512 KiB after 700 ms.
    assert.equal(await clock.resolvesWithin(700, pendingWrite), false);
    await t.proxy.waitForRequests((requests) => requests.some(isAppendRequest));
    gate.resolve(undefined);
    gate = Promise.withResolvers();
    await t.proxy.waitForRequests((requests) => requests.filter(isAppendRequest).length === 2);
    assert.equal(await clock.resolvesWithin(200, pendingWrite), false);
    assert.equal(await clock.resolvesWithin(100, pendingWrite), true);
    await run.drain();
    gate.resolve(undefined);
    await t.waitForLog(run.session, 8 << 20);
    gate = Promise.withResolvers();
    assert.equal(await clock.resolvesWithin(500, writer.write(new Uint8Array(8 << 20))), false);
    gate.resolve(undefined);
    await t.waitForLog(run.session, 16 << 20);
    await run.done("done");
  },
);

for (const fault of [undefined, "lose-reply", "reset", 404, 413]) {
  test(`bulk output is stored exactly once if its raw append has the fault ${fault}`, async (t) => {
    const run = await t.openRun();
    const isRawRequest = ({ path }) => path.includes("/log?");
    t.proxy.selectFault = (request) => isRawRequest(request) ? fault : undefined;
    const expectedBytes = createNumberedLines(1_500_000);
    run.write(expectedBytes.subarray(0, 700_000));
    run.step("middle");
    run.write(expectedBytes.subarray(700_000));
    await run.done("done");
    const { updates } = await t.waitForResult(run.session);
    assert(concatOutputBytes(updates).equals(expectedBytes));
    const stepIndex = updates.findIndex(({ type }) => type === "step");
    assert(Math.abs(concatOutputBytes(updates.slice(0, stepIndex)).length - 700_000) < 3);
    const rawRequestCount = t.proxy.requests.filter(isRawRequest).length;
    assert(typeof fault === "number" ? rawRequestCount === 1 : rawRequestCount > 1);
  });
}

test("invalid arguments and writes after done() are logged, not thrown", async (t) => {
  const run = await t.openRun();
  for (const chunk of [undefined, null, 42, Uint8Array.of(33).buffer, Object.create(null)]) run.write(chunk);
  run.step("x".repeat(100_000), "\0".repeat(100_000));
  await run.done("done");
  run.write("late");
  t.assertLogged(/Cannot queue output/);
  t.assertLogged(/after done/);
  assert.equal((await t.waitForResult(run.session)).text, `42!<${"x".repeat(128)}: ${"\0".repeat(8192)}>`);
});
