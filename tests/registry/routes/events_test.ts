import assert from "node:assert/strict";
import { EVENT_SCHEMA } from "../../../src/registry/reply_schemas.ts";
import { createRange } from "../../support/range.ts";
import { SESSIONS_PATH, startRegistry } from "../../support/registry.ts";
import { Sandbox } from "../../support/sandbox.ts";

const createLogEvent = (message: string) => ({ kind: "log", payload: { message } });
const getSeqs = (events: { seq: number }[]) => events.map(({ seq }) => seq);

Deno.test("events", async (t) => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const postEvents = (id: string, body: unknown) => registry.requestJson("POST", `${SESSIONS_PATH}/${id}/events`, body);
  const getSession = (id: string, pathSuffix = "") =>
    registry.requestOrThrow("GET", `${SESSIONS_PATH}/${id}${pathSuffix}`);

  await t.step("an event is stored unchanged, even in a finished run", async () => {
    const id = await registry.registerRun({ status: "done" });
    const payload = { message: "a\r\n\u2028\0名", nested: [1, { b: null }] };
    const { status, body } = await postEvents(id, { kind: "message", actor: "me", payload });
    assert.equal(status, 201);
    assert.partialDeepStrictEqual(body, { sessionId: id, seq: 1, kind: "message", actor: "me", payload });
    assert.deepEqual(await getSession(id, "/events"), { events: [body] });
    assert.deepEqual(EVENT_SCHEMA.parse(body), body);
  });

  await t.step("seq is contiguous under concurrent writers, and reads are paginated", async () => {
    const id = await registry.registerRun();
    const replies = await Promise.all(createRange(120).map((index) => registry.appendLog(id, `${index},`)));
    assert.deepEqual(getSeqs(replies).sort((a, b) => a - b), createRange(120, 1));
    const page = await getSession(id, "/events?after=10&limit=100");
    assert.deepEqual([getSeqs(page.events), page.next], [createRange(100, 11), 110]);
    assert.equal((await getSession(id, "/events?after=110")).next, undefined);
    assert.deepEqual(getSeqs((await getSession(id)).recentEvents), createRange(50, 71));
    assert.partialDeepStrictEqual(await getSession(id, "?after=0&limit=2"), { events: 120, next: 2 });
    const text = replies.sort((a, b) => a.seq - b.seq).map(({ payload }) => payload.message).join("");
    assert.equal(await sandbox.runCliOrThrow(["logs", id]), text);
  });

  await t.step("a retry with writer and n is idempotent", async () => {
    const id = await registry.registerRun();
    const appendBatch = (n: number, ...messages: string[]) =>
      postEvents(id, { writer: "w", n, events: messages.map(createLogEvent) });
    assert.deepEqual((await appendBatch(1, "a", "b")).body, { stored: 2, seq: 2 });
    assert.deepEqual((await appendBatch(2, "b", "c")).body, { stored: 1, seq: 3 });
    for (const _ of createRange(2)) {
      assert.equal((await postEvents(id, { ...createLogEvent("d"), writer: "w", n: 4 })).body.seq, 4);
    }
    assert.equal(await (await registry.fetch("GET", `${SESSIONS_PATH}/${id}/log`)).text(), "abcd");
  });

  await t.step("the log route returns exact bytes, supports from and tail, and marks gaps", async () => {
    const id = await registry.registerRun();
    const rawEvent = { kind: "log", payload: { message: "?", raw: btoa("\xff\0\x1b") } };
    await postEvents(id, {
      events: [
        createLogEvent("ab"),
        rawEvent,
        { kind: "log", payload: { message: "…", gap: 9 } },
        createLogEvent("yz"),
      ],
    });
    const readLog = async (query: string) =>
      String.fromCharCode(...await (await registry.fetch("GET", `${SESSIONS_PATH}/${id}/log?${query}`)).bytes());
    assert.equal(await readLog(""), "ab\xff\0\x1b\r\n[runwatch: 9 bytes dropped]\r\nyz");
    assert.equal(await readLog("tail=1"), "z");
    assert.equal(await readLog("from=14"), "yz");
    assert.equal(await readLog("from=99"), "");
  });

  await t.step("a progress event updates the session's progress", async () => {
    const id = await registry.registerRun();
    await postEvents(id, { kind: "progress", payload: { phase: "blocked", pct: 40, activity: "waiting" } });
    assert.partialDeepStrictEqual(await getSession(id, "/progress"), {
      phase: "blocked",
      pct: 40,
      activity: "waiting",
    });
  });

  await t.step("an invalid body returns a 4xx status that names the cause, and stores nothing", async () => {
    const id = await registry.registerRun();
    const maxSizeMessage = "x".repeat(65_536 - '{"message":""}'.length);
    const createChunkedBody = () => ReadableStream.from(createRange(17).map(() => new Uint8Array(65_536).fill(32)));
    for (
      const [body, status, error] of [
        ["{", 400, /valid JSON/],
        ["[]", 400, /JSON object/],
        ["", 400, /^kind must be message\|tool-call/],
        [`{"kind":"log","payload":${"[".repeat(200_000)}${"]".repeat(200_000)}}`, 400, /nested more than 64/],
        [createLogEvent(`${maxSizeMessage}x`), 400, /^payload too large/],
        [createLogEvent("x".repeat(1_100_000)), 413, /body too large/],
        [createChunkedBody(), 413, /body too large/],
        [{ events: createRange(1001).map(() => createLogEvent("")) }, 400, /too many events/],
        [{ events: [createLogEvent("a"), { kind: "nope" }] }, 400, /^kind must be/],
        [{ events: "x" }, 400, /^events: /],
        [{ kind: "log", payload: { raw: "a===" } }, 400, /raw must be base64/],
        [{ kind: "log", payload: { gap: 2 ** 53 - 1 } }, 400, /gap too large/],
        [{ kind: "progress", payload: { phase: "late" } }, 400, /phase must be/],
        [{ kind: "progress", payload: { phase: "done", pct: 101 } }, 400, /pct must be/],
        [{ ...createLogEvent("a"), actor: "a".repeat(257) }, 400, /^actor too long/],
        [{ ...createLogEvent("a"), n: 1 }, 400, /writer and n/],
      ] as const
    ) {
      const reply = await postEvents(id, body);
      assert.equal(reply.status, status, String(error));
      assert.match(reply.body.error, error);
    }
    assert.equal((await postEvents(id, createLogEvent(maxSizeMessage))).body.seq, 1);
  });

  await t.step("commands are stored and polled, and only stop changes the status", async () => {
    const id = await registry.registerRun();
    const sendCommand = (command: string, body?: object) =>
      registry.requestJson("POST", `${SESSIONS_PATH}/${id}/${command}`, body);
    await registry.appendLog(id, "x");
    assert.partialDeepStrictEqual((await sendCommand("pause")).body, {
      command: "pause",
      forwarded: false,
      event: { seq: 2, kind: "control", payload: { command: "pause" } },
    });
    assert.equal((await sendCommand("message", { message: " " })).status, 400);
    await sendCommand("message", { message: "hi", payload: [1] });
    assert.equal((await getSession(id)).status, "running");
    assert.deepEqual(await getSession(id, "/control?after=2"), {
      commands: [{ seq: 3, command: "message", message: "hi", payload: [1] }],
      cursor: 3,
    });
    assert.deepEqual(await getSession(id, "/control?after=9"), { commands: [], cursor: 9 });
    await sendCommand("stop");
    assert.equal((await sendCommand("resume")).body.error, "session is stopped; cannot resume a finished session");
  });

  assert.equal(registry.process.stderr.text, "");
});
