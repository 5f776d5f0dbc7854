import assert from "node:assert/strict";
import { createRange } from "../support/range.ts";
import { SESSIONS_PATH, startRegistry, type TestRegistry } from "../support/registry.ts";
import { Sandbox } from "../support/sandbox.ts";
import { waitUntil } from "../support/wait.ts";

/** Starts eight writers that append numbered lines to run `id`. They rotate through `registries` and retry on error. */
function startWriters(registries: TestRegistry[], id: string) {
  const acknowledgedMessages = new Map<number, string>();
  let isStopping = false;
  const writerTasks = createRange(8).map(async (writer) => {
    for (let n = 1, requestCount = writer; !isStopping; n++) {
      const body = { kind: "log", payload: { message: `${writer}:${n}\n` }, writer: `w${writer}`, n };
      const sendAppend = () =>
        registries[requestCount++ % registries.length].requestJson("POST", `${SESSIONS_PATH}/${id}/events`, body);
      const reply = await waitUntil(`a reply to append ${writer}:${n}`, sendAppend, { retryOnError: true });
      assert.equal(reply.status, 201);
      assert(!acknowledgedMessages.has(reply.body.seq), `seq ${reply.body.seq} was assigned twice`);
      acknowledgedMessages.set(reply.body.seq, body.payload.message);
    }
  });
  return {
    /** Waits for `count` more acknowledgements. Rejects if a writer fails. */
    async waitForAppends(count: number) {
      const expectedCount = acknowledgedMessages.size + count;
      const hasExpectedCount = () => acknowledgedMessages.size >= expectedCount;
      await Promise.race([waitUntil(`${expectedCount} acknowledgements`, hasExpectedCount), ...writerTasks]);
    },
    /** Stops the writers, asserts that the feed and the log contain exactly the acknowledged text, and returns it. */
    async stopAndVerifyOutput(registry: TestRegistry) {
      isStopping = true;
      await Promise.all(writerTasks);
      await registry.requestOrThrow("PATCH", `${SESSIONS_PATH}/${id}`, { status: "done" });
      const expected = createRange(acknowledgedMessages.size, 1).map((seq) => acknowledgedMessages.get(seq)).join("");
      assert.equal((await (await registry.openFeed(`root=${id}`)).waitForEnd()).text, expected);
      assert.equal((await registry.sandbox.runCli(["logs", id])).stdout, expected);
      return expected;
    },
  };
}

Deno.test("every acknowledged append is stored exactly once despite repeated SIGKILL under load", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const writers = startWriters([registry], await registry.registerRun());
  for (const round of createRange(6)) {
    await writers.waitForAppends(50 + 37 * round);
    await registry.restart("SIGKILL");
  }
  await writers.stopAndVerifyOutput(registry);
});

Deno.test("two registries share a state directory", async () => {
  await using sandbox = new Sandbox();
  const firstRegistry = await startRegistry(sandbox);
  const secondRegistry = await startRegistry(sandbox, { token: firstRegistry.token });
  const id = await firstRegistry.registerRun();
  const feed = await secondRegistry.openFeed(`root=${id}`);
  const writers = startWriters([firstRegistry, secondRegistry], id);
  await writers.waitForAppends(300);
  await firstRegistry.restart("SIGKILL");
  await writers.waitForAppends(300);
  assert.equal(await writers.stopAndVerifyOutput(firstRegistry), (await feed.waitForEnd()).text);
});

Deno.test("a registry whose state directory was removed or replaced acknowledges nothing and is unhealthy", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const id = await registry.registerRun();
  await registry.appendLog(id, "stored");
  const assertUnavailable = async () => {
    const event = { kind: "log", payload: { message: "lost" } };
    assert.equal((await registry.requestJson("POST", `${SESSIONS_PATH}/${id}/events`, event)).status, 503);
    const response = await fetch(`${registry.origin}/healthz`);
    assert.match(`${response.status} ${(await response.json()).error}`, /^503 .*deleted or replaced.*restart/);
  };
  Deno.removeSync(sandbox.stateDirectory, { recursive: true });
  await assertUnavailable();
  await registry.createToken();
  await assertUnavailable();
});
