import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { spawn } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { runCommand } from "@runwatch/runwatch/node";
import { nodeProcessTable } from "../../../src/os/node_process_table.ts";
import { waitUntil } from "../../support/wait.ts";
import { LONG_TIMEOUT_MS, readUntilText, test } from "./harness.ts";

/** Returns a `sleep` command that is unique to one test, and a function that lists the pids that run it. */
function createSleepCommand(t) {
  const sleep = `sleep 600.${Math.random().toFixed(12).slice(2)}`;
  const listPids = () =>
    nodeProcessTable.listProcesses().filter((info) => info.readCommandLine() === sleep).map(({ pid }) => pid);
  t.cleanupCallbacks.push(() => listPids().forEach((pid) => process.kill(pid, "SIGKILL")));
  return { sleep, listPids };
}

test("runCommand gives the same result and ordered output for a watched and an unwatched run", async (t) => {
  const numbers = Array.from({ length: 200 }, (_, i) => `${i}\n`).join("");
  for (
    const [command, options, exitCode, output] of [
      ["i=0; while [ $i -lt 200 ]; do echo $i >&$((i % 2 + 1)); i=$((i + 1)); done", {}, 0, numbers],
      ["echo a >/dev/stderr; echo b >/dev/stdout; cat; exit 3", {}, 3, "a\nb\n"],
      [["printf", "%s|", "a b", "$HOME", ""], undefined, 0, "a b|$HOME||"],
      ["pwd; echo $A ${HOME-unset}", { cwd: "/", env: { A: "1", HOME: undefined } }, 0, "/\n1 unset\n"],
      ["kill -s SEGV $$", {}, 139, ""],
      ["kill -34 $$", {}, 162, ""],
      ["kill 0", {}, 143, ""],
      ["kill -s KILL 0", {}, 137, ""],
      ["(sleep 0.1; echo late) &", { timeoutMs: 0 }, 0, "late\n"],
      [["no-such-program"], {}, 127, /no-such-program.*not found/],
      [["/etc/passwd"], {}, 126, /Permission denied/],
      ["true", { cwd: "/no/such" }, 125, /Cannot start the command: cwd \/no\/such is not a directory/],
      [[], {}, 125, /non-empty array/],
      ["a\0b", {}, 125, /Cannot start the command/],
    ]
  ) {
    const run = await t.openRun();
    const result = await runCommand(run, command, options);
    assert.deepEqual([command, result.status, result.exitCode], [command, exitCode ? "error" : "done", exitCode]);
    (typeof output === "string" ? assert.equal : assert.match)(result.output, output);
    assert.deepEqual(await runCommand(await t.createWatch()(""), command, options), result);
    const recorded = await t.waitForResult(run.session);
    assert.deepEqual([recorded.text, recorded.status], [`${result.output}<exit: exit ${exitCode}>`, result.status]);
  }
});

for (const cause of ["Stop", "an abort", "the timeout"]) {
  test(`${cause} ends the whole process tree of runCommand, and no other process`, async (t) => {
    const { sleep, listPids } = createSleepCommand(t),
      other = createSleepCommand(t);
    const run = await t.openRun(),
      controller = new AbortController(),
      otherController = new AbortController();
    const script = `cd / && (setsid ${sleep} &); (env -i ${sleep} &); (env -i setsid ${sleep} &)
      env -i setsid sh -c 'trap "" TERM; ${sleep}' &
      trap '' INT TERM; echo started; ${sleep}`;
    const options = { signal: controller.signal, timeoutMs: cause === "the timeout" ? 1000 : LONG_TIMEOUT_MS };
    const pendingResult = runCommand(run, script, options);
    const otherResult = runCommand(await t.openRun(), other.sleep, { signal: otherController.signal });
    if (cause !== "the timeout") {
      await waitUntil("five processes", () => listPids().length === 5);
    }
    if (cause === "Stop") {
      await t.requestSessions("POST", `/${run.session}/stop`, {});
    }
    if (cause === "an abort") controller.abort();
    const { status, exitCode, reason, output } = await pendingResult;
    assert.deepEqual(listPids(), []);
    const expected = cause === "the timeout" ? ["error", 124, "timeout"] : ["stopped", 137, "stop"];
    assert.deepEqual([status, exitCode, reason], expected);
    assert.match(output, cause === "the timeout" ? /timed out after 1000 ms/ : /^started\n$/);
    const { run: recorded } = await t.waitForResult(run.session);
    assert.deepEqual([recorded.status, recorded.exitCode, recorded.reason], expected);
    await waitUntil("the other command", () => other.listPids().length === 1);
    otherController.abort();
    assert.equal((await otherResult).exitCode, 130);
  });
}

test("runCommand records the output of a signal handler, and starts nothing after an abort", async (t) => {
  const run = await t.openRun(),
    controller = new AbortController(),
    { signal } = controller;
  const script = "trap 'echo cleaning; exit 0' INT; echo started; while :; do sleep 0.1; done";
  const pendingResult = runCommand(run, script, { signal });
  await readUntilText(t.followRun(run.session), "started");
  controller.abort();
  const { status, exitCode, output } = await pendingResult;
  assert.deepEqual([status, exitCode, output], ["stopped", 143, "started\ncleaning\n"]);
  const result = await runCommand(await t.openRun(), "echo ran", { signal });
  assert.deepEqual([result.status, result.output], ["stopped", ""]);
});

test("a daemon does not hold up runCommand, and survives writing to its output afterwards", async (t) => {
  const { sleep, listPids } = createSleepCommand(t);
  const daemon = `for i in $(seq 50); do echo tick || exit; sleep 0.1; done; exec ${sleep}`;
  const { status, output } = await runCommand(await t.openRun(), `(${daemon}) & echo started`);
  assert.equal(status, "done");
  assert.match(output, /started\n[^]*a background process is still running/);
  await waitUntil("the daemon", () => listPids().length === 1);
});

test("runCommand records a filter to its end, but waits neither for a daemon on a pipe nor past its timeout", async (t) => {
  if (process.platform !== "linux") return;
  const { sleep, listPids } = createSleepCommand(t);
  const runScript = async (script, options = {}) =>
    await runCommand(await t.openRun(), ["bash", "-c", script], options);
  const [filtered, daemon, endless] = await Promise.all([
    runScript("exec > >(sleep 2; sort -rn); seq 1000; exit 3"),
    runScript(`echo input | { sleep 0.1; exec ${sleep}; } & echo started`),
    runScript(`exec > >(${sleep} & while kill -0 $!; do echo tick; sleep 0.2; done)`, { timeoutMs: 4000 }),
  ]);
  assert.equal(filtered.output, Array.from({ length: 1000 }, (_, index) => `${1000 - index}\n`).join(""));
  assert.equal(filtered.exitCode, 3);
  for (const { status, output } of [daemon, endless]) {
    assert.equal(status, "done");
    assert.match(output, /a background process is still running/);
  }
  assert(endless.output.match(/tick/g).length < 100, "timeoutMs ends the wait for a filter");
  assert.equal(listPids().length, 2);
});

test("a command is stopped when the process that called runCommand is killed", async (t) => {
  const { sleep, listPids } = createSleepCommand(t);
  const [program, ...args] = t.fixture.chatProcessArgv;
  const child = spawn(program, [...args, JSON.stringify({ command: sleep })], { stdio: "ignore" });
  t.cleanupCallbacks.push(() => child.kill());
  await waitUntil("the command", () => listPids().length === 1);
  child.kill("SIGKILL");
  await once(child, "exit");
  await waitUntil("the end of the command", () => listPids().length === 0);
});

test("runCommand withholds the token and masks secrets, in the run and in the returned text", async (t) => {
  const env = { RUNWATCH_TOKEN: t.fixture.token, DB_PASSWORD: "correct-horse-9", PLAIN: "option-secret" };
  const script = String.raw`echo "[$RUNWATCH_TOKEN] $DB_PASSWORD $PLAIN"; printf '10%%\r\033[1m99%%\033[0m\r\n'`;
  const line = "[] [masked:DB_PASSWORD] [masked:KEY]\n";
  for (const sandbox of ["box", ""]) {
    const run = await t.createWatch({ secrets: { KEY: "option-secret" } })(sandbox);
    assert.equal((await runCommand(run, script, { env })).output, `${line}99%\n`);
    if (sandbox) {
      assert((await t.waitForResult(run.session)).text.startsWith(line));
    }
  }
  const { output } = await runCommand(await t.openRun({ mask: false }), script, { env });
  assert.equal(output, "[] correct-horse-9 option-secret\n99%\n");
});

test("runCommand uploads bulk output exactly, and returns its start and end within maxOutputBytes", async (t) => {
  const run = await t.openRun({ baseUrl: t.fixture.url });
  const line = "0123456789".repeat(10),
    expectedBytes = Buffer.alloc(101 * 800_000, `${line}\n`);
  const script = `echo first; yes ${line} | head -c ${expectedBytes.length}; echo last`;
  const { output, omittedBytes } = await runCommand(run, script, { maxOutputBytes: 1000 });
  assert.match(
    output,
    new RegExp(`^first\n(${line}\n)+\\[runwatch: ${omittedBytes} bytes omitted\\]\n(${line}\n)+last\n$`),
  );
  assert(output.length <= 1000);
  assert.equal(output.replace(/\[.*\n/, "").length + omittedBytes, expectedBytes.length + 11);
  assert(expectedBytes.equals((await t.waitForLog(run.session, expectedBytes.length + 11)).subarray(6, -5)));
});
