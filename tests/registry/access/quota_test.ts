import assert from "node:assert/strict";
import { toBytes } from "../../../src/text/bytes.ts";
import { SESSIONS_PATH, startRegistry } from "../../support/registry.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { waitUntil } from "../../support/wait.ts";

Deno.test("incomplete request bodies exhaust the quota of only their credential, until their connections close", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const id = await registry.registerRun();
  const { token } = await registry.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/token`);
  const waitForAppendStatus = (expectedStatus: number) =>
    waitUntil(`an append to return ${expectedStatus}`, async () => {
      const reply = await registry.requestJson("POST", `${SESSIONS_PATH}/${id}/events`, { kind: "log" }, { token });
      assert([201, 429].includes(reply.status), `Unexpected status ${reply.status}`);
      return reply.status === expectedStatus && reply;
    });
  {
    using sockets = new DisposableStack();
    for (let index = 0; index < 12; index++) {
      const socket = sockets.use(await Deno.connect({ hostname: "127.0.0.1", port: registry.port }));
      const headerLines = [
        `POST /v1${SESSIONS_PATH}/${id}/events HTTP/1.1`,
        "Host: localhost",
        `Authorization: Bearer ${token}`,
      ];
      await socket.write(toBytes(`${headerLines.join("\r\n")}\r\nContent-Length: 1000000\r\n\r\n{`));
    }
    assert.match((await waitForAppendStatus(429)).body.error, /too many bytes/);
    await registry.appendLog(id, "served");
  }
  await waitForAppendStatus(201);
  assert.equal(registry.process.stderr.text, "");
});
