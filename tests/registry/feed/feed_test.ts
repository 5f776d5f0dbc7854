import assert from "node:assert/strict";
import { concatBytes } from "../../../src/text/bytes.ts";
import { fromOutputPayload } from "../../../src/model/output_payload.ts";
import { createRange } from "../../support/range.ts";
import { SESSIONS_PATH, startRegistry, type TestFeed } from "../../support/registry.ts";
import { Sandbox, Transcript } from "../../support/sandbox.ts";

const getEventFrames = (feed: TestFeed) => feed.frames.filter(({ event }) => event === "event");

Deno.test("the feed", async (t) => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const finishRun = (id: string) => registry.requestOrThrow("PATCH", `${SESSIONS_PATH}/${id}`, { status: "done" });
  const appendLogBatch = (id: string, messages: string[]) =>
    registry.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/events`, {
      events: messages.map((message) => ({ kind: "log", payload: { message } })),
    });

  await t.step("uses the protocol's frames and headers, and ends with the run", async () => {
    const id = await registry.registerRun();
    await registry.appendLog(id, "a\r\x1b[1mé\n");
    const response = await registry.fetch("GET", `${SESSIONS_PATH}/stream?root=${id}`);
    assert.equal(response.headers.get("Content-Type"), "text/event-stream");
    assert.equal(response.headers.get("X-Accel-Buffering"), "no");
    assert.match(response.headers.get("Cache-Control")!, /no-cache/);
    const stream = new Transcript(response.body!);
    await stream.waitForText("id: 1\n");
    await finishRun(id);
    await stream.ended;
    assert.deepEqual(stream.text.replace(/data: .*/g, "data").split("\n\n"), [
      ": stream open",
      "event: session\ndata",
      "id: 1\nevent: event\ndata",
      "event: session\ndata",
      "event: end\ndata",
      "",
    ]);
    assert(stream.text.includes(String.raw`"payload":{"message":"a\r\u001b[1mé\n"}`));
  });

  await t.step("delivers every event exactly once to subscribers that connect at any time", async () => {
    const id = await registry.registerRun();
    const feeds = [];
    for (const round of createRange(25)) {
      feeds.push(registry.openFeed(`root=${id}`));
      await Promise.all([
        appendLogBatch(id, createRange(150).map(() => `${round}`.padEnd(60))),
        registry.appendLog(id, "x"),
      ]);
    }
    await finishRun(id);
    for (const feed of await Promise.all(feeds)) {
      assert.deepEqual((await feed.waitForEnd()).events.map(({ seq }) => seq), createRange(25 * 151, 1));
      assert.deepEqual(feed.frames.slice(-2).map(({ event }) => event), ["session", "end"]);
    }
  });

  await t.step("resumes a tree from each frame id, and stays open until every run has ended", async () => {
    const rootId = await registry.registerRun();
    const treeFeed = await registry.openFeed(`root=${rootId}`);
    const childId = await registry.registerRun({ parentSessionId: rootId });
    const siblingId = await registry.registerRun({ parentSessionId: rootId });
    const leafId = await registry.registerRun({ parentSessionId: childId });
    const subtreeFeed = await registry.openFeed(`root=${childId}`);
    for (const index of createRange(8)) {
      await registry.appendLog([rootId, childId, leafId, siblingId][index % 4], `${index}`);
    }
    for (const id of [rootId, childId, siblingId]) await finishRun(id);
    await registry.appendLog(leafId, "8");
    await finishRun(leafId);
    assert.equal((await treeFeed.waitForEnd()).text, "012345678");
    assert.equal((await subtreeFeed.waitForEnd()).text, "12568");
    assert.deepEqual(new Set(subtreeFeed.sessions.map(({ id }) => id)), new Set([childId, leafId]));

    for (const [index, { id }] of getEventFrames(treeFeed).entries()) {
      const resumedFeed = await registry.openFeed(`root=${rootId}&after=0`, { headers: { "Last-Event-ID": id! } });
      assert.equal((await resumedFeed.waitForEnd()).text, "012345678".slice(index + 1));
    }
    assert.equal((await (await registry.openFeed(`root=${rootId}&after=2`)).waitForEnd()).text, "5678");
  });

  await t.step("supports after=now, tail and from, and sends an initial cursor", async () => {
    const id = await registry.registerRun();
    await appendLogBatch(id, ["aa", "bb", "cc"]);
    const feeds = await Promise.all(
      ["after=now", "tail=3", "from=4"].map((query) => registry.openFeed(`root=${id}&${query}`)),
    );
    await registry.appendLog(id, "dd");
    await finishRun(id);
    for (const [index, text] of ["dd", "bbccdd", "ccdd"].entries()) {
      assert.equal((await feeds[index].waitForEnd()).text, text);
      assert.equal(
        (await (await registry.openFeed(`root=${id}&after=${feeds[index].frames[0].id}`)).waitForEnd()).text,
        text,
      );
    }
  });

  await t.step("rejects an unknown root and a malformed cursor", async () => {
    const id = await registry.registerRun();
    const getFeedStatus = async (query: string) =>
      (await registry.requestJson("GET", `${SESSIONS_PATH}/stream?${query}`)).status;
    assert.equal(await getFeedStatus(`root=${crypto.randomUUID()}`), 404);
    for (const query of ["after=-1", "after=1.5", "tail=x"]) {
      assert.equal(await getFeedStatus(`root=${id}&${query}`), 400);
    }
  });

  await t.step("of an org omits old events, and with events=0 reports last lines and deletions", async () => {
    await registry.appendLog(await registry.registerRun(), "old");
    const orgFeed = await registry.openFeed(), sessionFeed = await registry.openFeed("events=0");
    const id = await registry.registerRun();
    await registry.appendLog(id, "new\n");
    await orgFeed.waitUntil(({ text }) => text === "new\n");
    await sessionFeed.waitUntil(({ sessions }) =>
      sessions.some((session) => session.id === id && session.run.lastLine === "new")
    );
    await registry.requestOrThrow("DELETE", `${SESSIONS_PATH}/${id}`);
    await sessionFeed.waitUntil(({ frames }) =>
      frames.some(({ event, data }) => event === "deleted" && data.id === id)
    );
    assert.deepEqual(sessionFeed.events, []);
    await Promise.all([orgFeed.close(), sessionFeed.close()]);
  });

  await t.step("delivers every event to a stalled client, without blocking other clients", async () => {
    const id = await registry.registerRun();
    const stalledResponse = await registry.fetch("GET", `${SESSIONS_PATH}/stream?root=${id}`);
    const activeFeed = await registry.openFeed(`root=${id}`);
    for (const _ of createRange(25)) await appendLogBatch(id, createRange(16).map(() => "x".repeat(60_000)));
    await finishRun(id);
    assert.equal((await activeFeed.waitForEnd()).events.length, 400);
    const ids = [...(await stalledResponse.text()).matchAll(/^id: (\d+)$/gm)].map(([, seq]) => Number(seq));
    assert.deepEqual(ids, createRange(400, 1));
  });

  await t.step("streams a live supervised run as plain text and as exact bytes", async () => {
    const script = String.raw`printf '\033[31mred\033[0m \377\n'; read line; seq 30000; exit 3`;
    const id = await sandbox.startRun(["--", "sh", "-c", script]);
    const feed = await registry.openFeed(`root=${id}`);
    await feed.waitUntil(({ text }) => text === "red \ufffd\r\n");
    await sandbox.runCliOrThrow(["send", id, "go"]);
    await feed.waitForEnd();
    assert.deepEqual(feed.events.at(-1).payload, { step: "exit", message: "exit 3" });
    assert.partialDeepStrictEqual(feed.sessions.at(-1), { status: "error", run: { exitCode: 3, backend: "pty" } });
    const bytes = concatBytes(feed.events.slice(0, -1).map(({ payload }) => fromOutputPayload(payload) as Uint8Array));
    assert.deepEqual(bytes, (await sandbox.runCli(["logs", id])).bytes);
    assert.deepEqual(getEventFrames(await (await registry.openFeed(`root=${id}`)).waitForEnd()), getEventFrames(feed));
  });

  assert.equal(registry.process.stderr.text, "");
});
