import assert from "node:assert/strict";
import { createWatch } from "../../mod.ts";
import { runCommand } from "../../node.ts";
import { startRegistry } from "../support/registry.ts";
import { Sandbox } from "../support/sandbox.ts";

Deno.test("logs --timestamps gives each line of a library run the time at which it was printed", async () => {
  await using sandbox = new Sandbox();
  const { url: baseUrl, token } = await startRegistry(sandbox);
  const run = await createWatch({ baseUrl, token })("local", { id: "call_1" }, "print times");
  await runCommand(run, "date +%s%3N; sleep 1; date +%s%3N");
  const endTime = Date.now();
  const [{ id }] = JSON.parse(await sandbox.runCliOrThrow(["list", "--json"])).runs;
  const output = await sandbox.runCliOrThrow(["logs", id, "--timestamps"]);
  const lines = output.split("\n").map((line) => line.split(" "));
  assert.equal(lines.length, 2, output);
  for (const [timestamp, printTime] of lines) {
    // A time is rounded down by up to 50 ms. Load can delay it by any amount.
    assert(Date.parse(timestamp) >= Number(printTime) - 50 && Date.parse(timestamp) <= endTime, output);
  }
  const remoteOptions = { env: { RUNWATCH_URL: baseUrl, RUNWATCH_TOKEN: token } };
  assert.equal(await sandbox.runCliOrThrow(["logs", id, "--timestamps", "--registry", baseUrl], remoteOptions), output);
});
