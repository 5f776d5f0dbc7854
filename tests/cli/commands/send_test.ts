import assert from "node:assert/strict";
import { Sandbox } from "../../support/sandbox.ts";

Deno.test("send, wait --after and logs --screen drive an interactive shell", async () => {
  await using sandbox = new Sandbox();
  const id = await sandbox.startRun(["-e", "PS1=ready> ", "sh", "-i"]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "ready> $"]);
  for (const n of [6, 7]) {
    const offset = await sandbox.runCliOrThrow(["send", id, `echo $((${n} * 7))`]);
    await sandbox.runCliOrThrow(["wait", id, "--for", "^\\d+\nready> $", "--after", offset]);
  }
  const offset = await sandbox.runCliOrThrow(["send", id, "--no-enter", "--", "-x"]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "^-x", "--after", offset]);
  assert.equal(
    await sandbox.runCliOrThrow(["logs", id, "--screen"]),
    "ready> echo $((6 * 7))\n42\nready> echo $((7 * 7))\n49\nready> -x",
  );
  await sandbox.runCliOrThrow(["send", id, "\x15exit 3"]);
  assert.equal((await sandbox.runCli(["wait", id])).code, 3);
  assert.equal((await sandbox.runCli(["wait", id, "--for", "42", "--after", offset])).code, 1);
  assert.equal((await sandbox.runCli(["send", id, "late"])).code, 1);
});

Deno.test("send rejects a run that has no pty", async () => {
  await using sandbox = new Sandbox();
  const { code, stderr } = await sandbox.runCli(["send", await sandbox.startRun(["--no-tty", "sleep 600"]), "x"]);
  assert.equal(code, 1);
  assert.match(stderr, /no terminal/);
});
