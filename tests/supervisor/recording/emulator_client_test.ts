import assert from "node:assert/strict";
import { EmulatorClient } from "../../../src/supervisor/recording/emulator_client.ts";
import { createBlankScreen, DEFAULT_TERMINAL_SIZE } from "../../../src/terminal/screen_state.ts";
import { listProcesses, readProcFile } from "../../support/processes.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { waitUntil } from "../../support/wait.ts";

Deno.test("an emulator that has exited is reaped by a process that waits for no other child", async () => {
  await using sandbox = new Sandbox();
  const client = new EmulatorClient(sandbox.directory);
  // The directory has no control socket, so the emulator exits by itself.
  const reply = client.sendRequest("cursor", 0, () => createBlankScreen(0, DEFAULT_TERMINAL_SIZE));
  const { pid } = await waitUntil(
    "the emulator to start",
    () => listProcesses().find(({ command }) => command.endsWith(`__emulate ${sandbox.directory}`)),
  );
  await waitUntil("the emulator to be reaped", () => readProcFile(`${pid}/stat`) === "");
  client[Symbol.dispose]();
  assert.equal(await reply, undefined);
});
