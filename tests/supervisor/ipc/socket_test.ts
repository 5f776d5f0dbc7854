import assert from "node:assert/strict";
import { connectToSocket, listenOnSocket } from "../../../src/supervisor/ipc/socket.ts";
import { Sandbox } from "../../support/sandbox.ts";

Deno.test("a listener that closes with a connection in its backlog counts as no listener", async () => {
  await using sandbox = new Sandbox();
  const path = `${sandbox.directory}/control.sock`, listener = listenOnSocket(path);
  const connecting = connectToSocket(path);
  listener[Symbol.dispose]();
  // A subprocess of another test can hold the listener until its `exec`. The result is then a channel at end of stream.
  using channel = await connecting;
  assert.equal(await channel?.receive(), undefined);
});
