import assert from "node:assert/strict";
import { Sandbox } from "../../support/sandbox.ts";

Deno.test("wait --timeout exits 124 and does not stop the run", async () => {
  await using sandbox = new Sandbox();
  const id = await sandbox.startRun(["sleep 600"]);
  for (const args of [[], ["--for", "never"]]) {
    assert.equal((await sandbox.runCli(["wait", id, "--timeout", "50ms", ...args])).code, 124);
  }
  assert.equal((await sandbox.getStatus(id)).status, "running");
});

Deno.test("wait --for matches across writes and colours, and exits 1 if the run ends without a match", async () => {
  await using sandbox = new Sandbox();
  const id = await sandbox.startRun([
    String.raw`stty -echo; printf 'first\nlist\033[3'; read x; printf '2mening\033[0m on 80\n'; read x`,
  ]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "^first$"]);
  const waiter = sandbox.spawnCli(["wait", id, "--for", String.raw`^listening on \d+$`]);
  await sandbox.runCliOrThrow(["send", id, ""]);
  assert.equal(await waiter.waitForExit(), 0);
  const unmatched = sandbox.spawnCli(["wait", id, "--for", "never"]);
  await sandbox.runCliOrThrow(["send", id, ""]);
  assert.equal(await unmatched.waitForExit(), 1);
  assert.equal((await sandbox.runCli(["wait", id, "--for", "("])).code, 2);
});

Deno.test("wait --for searches only the current attempt's output", async () => {
  await using sandbox = new Sandbox();
  await sandbox.runCliOrThrow(["run", "--name", "job", "echo ready"]);
  await sandbox.runCliOrThrow(["resume", "job", "--", "echo other"]);
  assert.equal((await sandbox.runCli(["wait", "job", "--for", "ready"])).code, 1);
});
