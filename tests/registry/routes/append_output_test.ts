import assert from "node:assert/strict";
import { LIMITS } from "../../../src/model/wire.ts";
import { SESSIONS_PATH, startRegistry } from "../../support/registry.ts";
import { Sandbox } from "../../support/sandbox.ts";

Deno.test("POST /log appends raw bytes, checks its input and access, and survives SIGKILL", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const id = await registry.registerRun(), path = `${SESSIONS_PATH}/${id}`;
  const postOutput = async (query: string, body: string | ReadableStream, token?: string, runPath = path) =>
    (await registry.requestJson("POST", `${runPath}/log${query}`, body, { token })).status;
  const { token: appendToken } = await registry.requestOrThrow("POST", `${path}/token`, {});
  const { token: shareToken } = await registry.requestOrThrow("POST", `${path}/share`, {});
  const bulkText = "x".repeat(LIMITS.output), localRunId = await sandbox.startRun(["true"]);

  assert.equal(await postOutput("?terminal=1", "\x1b[1mbold\n", appendToken), 201);
  assert.equal(await postOutput("?writer=w&n=1", new Blob([bulkText]).stream()), 201);
  assert.equal(await postOutput("?writer=w", "x"), 400);
  assert.equal(await postOutput("", "x", shareToken), 403);
  assert.equal(await postOutput("", "x", undefined, `${SESSIONS_PATH}/${localRunId}`), 409);
  assert.equal(await postOutput("", new Blob([bulkText, "x"]).stream()), 413);
  await registry.restart();
  assert.equal(await postOutput("?writer=w&n=1", bulkText), 201);
  assert.equal(await postOutput("", ""), 201);
  assert(await (await registry.fetch("GET", `${path}/log`)).text() === `\x1b[1mbold\n${bulkText}`);
  assert.equal((await registry.requestOrThrow("GET", `${path}/events?limit=1`)).events[0].payload.message, "bold\n");
});
