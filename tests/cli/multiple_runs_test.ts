import assert from "node:assert/strict";
import { Sandbox } from "../support/sandbox.ts";

Deno.test("wait, stop, restart and rm act on several runs and on groups", async () => {
  await using sandbox = new Sandbox();
  const runCli = (...args) => sandbox.runCli(args);
  await sandbox.startRun(["--name", "ok", "--group", "ci", "true"]);
  await sandbox.startRun(["--name", "failed", "--group", "ci", "exit 3"]);
  await sandbox.startRun(["--name", "trap", "--group", "dev", "trap 'exit 0' INT; echo ready; sleep 600 & wait"]);
  await sandbox.startRun(["--name", "nap", "--group", "dev", "sleep 600"]);
  assert.equal((await runCli("wait", "--group", "ci")).code, 3);
  const first = await runCli("wait", "nap", "ok", "--any", "--json");
  assert.deepEqual([first.code, JSON.parse(first.stdout).condition], [0, "exit"]);
  assert.deepEqual(
    Object.keys(JSON.parse(first.stdout)),
    "id condition match nextOffset status exitCode activity".split(" "),
  );

  await sandbox.runCliOrThrow(["restart", "nap"]);
  const { attempt, status, group } = await sandbox.getStatus("nap");
  assert.deepEqual([attempt, status, group], [2, "running", "dev"]);
  await sandbox.runCliOrThrow(["wait", "trap", "--for", "ready"]);
  const stopped = await runCli("stop", "missing", "--group", "dev");
  assert.deepEqual([stopped.code, stopped.stdout], [1, "trap stopped (exit 0)\nnap stopped (exit 130, SIGINT)\n"]);
  // The command trapped the signal and exited 0, which must not read as success.
  assert.equal((await runCli("wait", "trap")).code, 143);

  assert.equal((await runCli("rm", "--group", "")).code, 2);
  assert.equal((await runCli("stop")).code, 2);
  await sandbox.runCliOrThrow(["rm", "--group", "dev"]);
  assert.deepEqual(JSON.parse((await runCli("list", "--json")).stdout).runs.map(({ name }) => name), ["failed", "ok"]);
});

Deno.test("resume replaces a command only after --, and otherwise resumes every run", async () => {
  await using sandbox = new Sandbox();
  for (const name of ["lint", "test"]) await sandbox.runCli(["run", "--name", name, "exit 1"]);
  const refused = await sandbox.runCli(["resume", "lint", "date"]);
  assert.equal(refused.code, 1);
  assert.match(refused.stderr, /"date".*put -- before it/);
  assert.equal((await sandbox.runCli(["resume", "lint", "test", "--", "date"])).code, 2);
  await sandbox.runCliOrThrow(["resume", "lint", "test"]);
  const { runs } = JSON.parse(await sandbox.runCliOrThrow(["list", "--json"]));
  assert.deepEqual(runs.map(({ attempt, command }) => [attempt, command]), [[2, "exit 1"], [2, "exit 1"]]);
});

Deno.test("a question is listed, reported as an event, and answered in one call", async () => {
  await using sandbox = new Sandbox();
  await sandbox.startRun([
    "--name",
    "ask",
    'printf "Continue? [y/N] "; read a; printf "%s again? " "$a"; read b; echo "got $b"',
  ]);
  await sandbox.runCliOrThrow(["wait", "ask", "--input"]);
  assert.match(await sandbox.runCliOrThrow(["list"]), /ask +waiting .* Continue\? \[y\/N\]$/m);
  const events = sandbox.spawnCli(["events", "ask"]);
  await events.stdout.waitForText(/"type":"waiting".*Continue/);
  assert.equal((await sandbox.runCli(["send", "ask", "y", "--wait"])).stdout, "Continue? [y/N] y\ny again? ");
  const reply = JSON.parse(
    await sandbox.runCliOrThrow(["send", "ask", "--stdin", "--wait", "--json"], { input: "n\r\n" }),
  );
  assert.deepEqual([reply.output, reply.status], ["y again? n\ngot n\n", "done"]);
  await events.stdout.waitForText(/"type":"ended"/);
  assert.equal((await sandbox.runCli(["wait", "ask", "--input"])).code, 1);
});
