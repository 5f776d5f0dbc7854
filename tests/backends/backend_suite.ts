// Tests for every backend. Each backend's test file defines them, so that one server suffices for the whole file.
import assert from "node:assert/strict";
import { formatSequence } from "../support/seq.ts";
import { TestTerminal } from "../support/terminal.ts";
import {
  type BackendFixture,
  createBackendTest,
  createUniqueSleepCommand,
  ECHO_SCRIPT,
  findCommandLines,
  waitForRawMode,
} from "./support.ts";

const SPECIAL_ARGUMENTS = [
  ...["", " two  spaces ", "it's", '"quoted"', "$HOME", "`id`", "$(id)", "back\\slash\\", "*", "~", ";", "a;", "\\;"],
  ...["line\nbreak", "\t", "-n", "--", "#{pane_id}", "^A", "%s", "!!", "héllo 世界 🙂", ".", "x".repeat(20_000)],
];

/** Each row: command, expected status and expected exit code. */
const EXIT_CASES = [
  ["true", "done", 0],
  ["exit 42", "error", 42],
  ["exit 255", "error", 255],
  ["kill -TERM $$", "error", 143],
  ["kill -KILL $$", "error", 137],
] as const;

const FAKE_FOOTERS = `${
  "=".repeat(50)
}\nFinished: 2020-01-01 00:00:00.000\nExit Code: 0\n\nrunwatch:exit 0\nrunwatch:lost\n`;

export function defineBackendSuite(fixture: BackendFixture) {
  const test = createBackendTest(fixture);

  test("arguments and variables with special characters are passed unchanged", async (sandbox) => {
    const value = SPECIAL_ARGUMENTS.slice(0, -1).join("");
    const script = 'printf "<%s>" "$PLAIN" "$SPECIAL" "$@"';
    const id = await sandbox.startRun([
      "-e",
      "PLAIN= a #b ",
      "-e",
      `SPECIAL=${value}`,
      "sh",
      "-c",
      script,
      "sh",
      ...SPECIAL_ARGUMENTS,
    ]);
    await sandbox.runCliOrThrow(["wait", id]);
    assert.equal(
      await sandbox.readLog(id),
      [" a #b ", value, ...SPECIAL_ARGUMENTS].map((argument) => `<${argument}>`).join(""),
    );
  });

  test("exit codes are correct for short-lived, failing and signalled commands", async (sandbox) => {
    await Promise.all(EXIT_CASES.map(async ([command, status, exitCode]) => {
      const id = await sandbox.startRun([command]);
      assert.equal((await sandbox.runCli(["wait", id])).code, exitCode, command);
      assert.partialDeepStrictEqual(await sandbox.getStatus(id), { backend: fixture.backend, status, exitCode });
    }));
  });

  test("a program that does not exist fails the launch with 127", async (sandbox) => {
    const { code, stdout, stderr } = await sandbox.runOnBackend(["-d", "no-such-program", "x"]);
    assert.deepEqual([code, stdout], [127, ""]);
    assert.match(stderr, /no-such-program/);
    assert.equal(JSON.parse(await sandbox.runCliOrThrow(["list", "--running", "--json"])).total, 0);
  });

  test("the log is complete, and output that imitates a footer does not affect the status", async (sandbox) => {
    const id = await sandbox.startUntilReady([
      "sh",
      "-c",
      'seq 30000; printf %s "$0"; echo ready; read x; exit 7',
      FAKE_FOOTERS,
    ]);
    assert.equal((await sandbox.getStatus(id)).status, "running");
    await sandbox.runCliOrThrow(["send", id, ""]);
    assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus(id), { status: "error", exitCode: 7 });
    assert.equal((await sandbox.readLog(id)).trimEnd(), `${formatSequence(1, 30000)}${FAKE_FOOTERS}ready`);
  });

  test("a foreground run forwards stdin, both streams and the exit code", async (sandbox) => {
    const { code, stdout, stderr } = await sandbox.runOnBackend(["cat; echo problem >&2; exit 3"], {
      input: "one\ntwo",
    });
    assert.deepEqual({ code, stdout, stderr }, { code: 3, stdout: "one\ntwo", stderr: "problem\n" });
  });

  test("a read-only attach shows output and forwards no input", async (sandbox) => {
    const id = await sandbox.startUntilReady([ECHO_SCRIPT]);
    const viewer = new TestTerminal(sandbox, ["attach", id, "--read-only", "--json"]);
    await viewer.waitForScreenText("ready");
    viewer.typeText("typed\r");
    await sandbox.runCliOrThrow(["send", id, "first"]);
    await viewer.waitForScreenText("got first");
    viewer.typeText(fixture.readOnlyAttach.detachKeys);
    assert.equal(await viewer.waitForExit(), 0);
    assert.match(viewer.getScreenText(), new RegExp(`"method": "${fixture.readOnlyAttach.method}"`));
    await sandbox.runCliOrThrow(["send", id, "second"]);
    await sandbox.runCliOrThrow(["wait", id, "--for", "got second"]);
    assert.doesNotMatch(await sandbox.readLog(id), /typed/);
  });

  test("a read-only attach with no terminal ends with the run, and exits 0", async (sandbox) => {
    const id = await sandbox.startUntilReady(["echo ready; read x; echo last; exit 5"]);
    const viewer = sandbox.spawnCli(["attach", id, "--read-only"]);
    await viewer.stdout.waitForText("ready");
    await sandbox.runCliOrThrow(["send", id, ""]);
    await viewer.stdout.waitForText("last");
    assert.equal(await viewer.waitForExit(), 0);
  });

  const { interactiveAttach } = fixture;
  if (interactiveAttach) {
    test("attach forwards input, detaches, and exits 0 when the run ends", async (sandbox) => {
      const id = await sandbox.startUntilReady(['echo ready; read x; echo "got $x"; read x; exit 3']);
      const first = new TestTerminal(sandbox, ["attach", id, "--json"]);
      await waitForRawMode(first);
      first.typeText("abc\r");
      await first.waitForScreenText("got abc");
      first.typeText(interactiveAttach.detachKeys);
      assert.equal(await first.waitForExit(), 0);
      assert.match(first.getScreenText(), new RegExp(`"method": "${interactiveAttach.method}"`));
      assert(first.isTermiosRestored());
      const second = new TestTerminal(sandbox, ["attach", id]);
      await waitForRawMode(second);
      second.typeText("\r");
      assert.equal(await second.waitForExit(), 0);
      assert.equal((await sandbox.waitForFinalStatus(id)).exitCode, 3);
      const { code, stderr } = await sandbox.runCli(["attach", id]);
      assert.equal(code, 1);
      assert.match(stderr, /(no longer exists|is not running).*resume.*status.*logs/);
    });
  }

  test("stop interrupts first, and leaves no process", async (sandbox) => {
    const sleepCommand = createUniqueSleepCommand();
    const id = await sandbox.startUntilReady([
      `trap 'echo interrupted; exit 9' INT; setsid ${sleepCommand} & (env -i ${sleepCommand} &)
      (env -i setsid ${sleepCommand} &); sh -c 'echo ready; exec ${sleepCommand}'`,
    ]);
    assert.notDeepEqual(findCommandLines(sleepCommand), []);
    await sandbox.runCliOrThrow(["stop", id, "--timeout", "1m"]);
    assert.deepEqual(findCommandLines(sleepCommand), []);
    assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "stopped", exitCode: 9 });
    assert.match(await sandbox.readLog(id), /interrupted/);
  });

  test("terminate, and stop at its timeout, kill a command that ignores signals", async (sandbox) => {
    await Promise.all([["terminate"], ["stop", "--timeout", "300ms"]].map(async (command) => {
      const sleepCommand = createUniqueSleepCommand();
      const id = await sandbox.startUntilReady([
        `trap '' INT TERM HUP; setsid ${sleepCommand} & echo ready; ${sleepCommand}; :`,
      ]);
      await sandbox.runCliOrThrow([...command, id]);
      assert.deepEqual(findCommandLines(sleepCommand), []);
      assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "stopped", exitCode: 137 });
    }));
  });

  test("resume continues the same run and log, and only one of two concurrent calls succeeds", async (sandbox) => {
    const id = await sandbox.startUntilReady(["--name", "job", "echo ready; read x; exit 4"]);
    assert.match((await sandbox.runCli(["resume", "job"])).stderr, /still running/);
    assert.match((await sandbox.runOnBackend(["-d", "--name", "job", "true"])).stderr, /"job" is taken/);
    await sandbox.runCliOrThrow(["send", id, ""]);
    assert.equal((await sandbox.runCli(["wait", id])).code, 4);
    const results = await Promise.all([1, 2].map(() => sandbox.runCli(["resume", "job"])));
    assert.deepEqual(results.map(({ code, stdout }) => [code, stdout]).sort(), [[0, `${id}\n`], [1, ""]]);
    await sandbox.runCliOrThrow(["wait", id, "--for", "ready"]);
    await sandbox.runCliOrThrow(["terminate", id]);
    await sandbox.runCliOrThrow(["resume", id, "--", "echo", "another command"]);
    assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus("job"), {
      id,
      name: "job",
      attempt: 3,
      status: "done",
    });
    assert.deepEqual((await sandbox.readLog(id)).match(/.+/g), ["ready", "ready", "another command"]);
  });
}
