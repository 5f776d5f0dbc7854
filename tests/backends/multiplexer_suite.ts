// Tests for both tmux and screen.
import assert from "node:assert/strict";
import { TestTerminal } from "../support/terminal.ts";
import { waitUntil } from "../support/wait.ts";
import {
  type BackendFixture,
  type BackendSandbox,
  createBackendTest,
  createUniqueSleepCommand,
  findCommandLines,
} from "./support.ts";

/** A script that prints the terminal size after each input line. */
export const PRINT_SIZE_SCRIPT = 'echo ready; while read x; do echo "$x $(stty size)"; done';

/** Commands that operate the multiplexer directly, without runwatch. */
export interface MultiplexerCommands {
  listSessionNames(sandbox: BackendSandbox): Promise<string[]>;
  getCreateArgs(name: string): string[];
  getAttachArgs(name: string): string[];
  getKillArgs(name: string): string[];
  invalidNames: string[];
}

export function defineMultiplexerSuite(fixture: BackendFixture, multiplexer: MultiplexerCommands) {
  const test = createBackendTest(fixture), { backend } = fixture;

  test("the session has exactly the run's name, and is never matched by prefix", async (sandbox) => {
    await sandbox.startUntilReady(["--name", "job-2", "echo ready two; read x"]);
    await sandbox.startUntilReady(["--name", "job", "echo ready one; read x"]);
    assert.deepEqual(await multiplexer.listSessionNames(sandbox), ["job", "job-2"]);
    const viewer = new TestTerminal(sandbox, ["attach", "job"]);
    await viewer.waitForScreenText("ready one");
    await sandbox.runCliOrThrow(["stop", "job"]);
    assert.equal(await viewer.waitForExit(), 0);
    assert.match((await sandbox.runCli(["attach", "job"])).stderr, /"job" no longer exists/);
    await sandbox.runCliOrThrow(["terminate", "job"]);
    assert.deepEqual(await multiplexer.listSessionNames(sandbox), ["job-2"]);
    const nativeClient = new TestTerminal(sandbox, multiplexer.getAttachArgs("job-2"), { program: [backend] });
    await nativeClient.waitForScreenText("ready two");
    nativeClient.typeText("\r");
    assert.equal((await sandbox.waitForFinalStatus("job-2")).status, "done");
  });

  test("the command has the caller's environment and working directory, not those of an older session", async (sandbox) => {
    await sandbox.runCliOrThrow(multiplexer.getCreateArgs("older"), {
      program: [backend],
      env: { STALE: "old", BOTH: "old" },
    });
    const cwd = `${sandbox.directory}/a #{b} $c;`;
    Deno.mkdirSync(cwd);
    const id = await sandbox.startRun(['echo "${STALE-unset} $BOTH $PWD"'], { cwd, env: { BOTH: "new" } });
    await sandbox.runCliOrThrow(["wait", id]);
    assert.equal(await sandbox.readLog(id), `unset new ${cwd}\n`);
  });

  test("the command's terminal has the size of the caller's", async (sandbox) => {
    const args = ["run", "-d", ...sandbox.backendArgs, "--name", "job", PRINT_SIZE_SCRIPT];
    assert.equal(await new TestTerminal(sandbox, args, { cols: 132, rows: 50 }).waitForExit(), 0);
    await sandbox.runCliOrThrow(["send", "job", "size"]);
    await sandbox.runCliOrThrow(["wait", "job", "--for", "size \\d+ \\d+"]);
    assert.match(await sandbox.readLog("job"), /size 50 132/);
  });

  test("a state directory path with special characters works", async (sandbox) => {
    sandbox.env.RUNWATCH_HOME = `${sandbox.directory}/it's $HOME ^A #{b} \\101;`;
    assert.equal((await sandbox.runCli(["wait", await sandbox.startRun(["exit 6"])])).code, 6);
  });

  test("a read-only viewer never resizes the command's terminal, and an interactive one does", async (sandbox) => {
    const id = await sandbox.startUntilReady([
      `trap 'echo resized $(stty size)' WINCH; while :; do ${PRINT_SIZE_SCRIPT}; done`,
    ]);
    const viewer = new TestTerminal(sandbox, ["attach", id, "--read-only"], { cols: 50, rows: 10 });
    await viewer.waitForScreenText("ready");
    viewer.resize(60, 12);
    await sandbox.runCliOrThrow(["send", id, "a"]);
    await viewer.waitForScreenText("a 24 80");
    viewer.typeText(fixture.readOnlyAttach.detachKeys);
    await viewer.waitForExit();
    await sandbox.runCliOrThrow(["send", id, "b"]);
    await sandbox.runCliOrThrow(["wait", id, "--for", "b 24 80"]);
    assert.doesNotMatch(await sandbox.readLog(id), /resized/);
    await new TestTerminal(sandbox, ["attach", id], { cols: 120, rows: 40 }).waitForScreenText(/resized (39|40) 120/);
  });

  test("two attached clients share the session", async (sandbox) => {
    const id = await sandbox.startUntilReady([PRINT_SIZE_SCRIPT]);
    const first = new TestTerminal(sandbox, ["attach", id]);
    await first.waitForScreenText("ready");
    const second = new TestTerminal(sandbox, ["attach", id]);
    await second.waitForScreenText("ready");
    second.typeText("from-second\r");
    await first.waitForScreenText(/from-second \d+/);
    first.typeText("from-first\r");
    await second.waitForScreenText(/from-first \d+/);
  });

  test(`attach works from inside ${backend}`, async (sandbox) => {
    sandbox.installOnPath();
    await sandbox.startUntilReady(["--name", "inner", PRINT_SIZE_SCRIPT]);
    await sandbox.startRun(["--name", "outer", "runwatch attach inner"]);
    const viewer = new TestTerminal(sandbox, ["attach", "outer"]);
    await viewer.waitForScreenText("ready");
    viewer.typeText("nested\r");
    await sandbox.runCliOrThrow(["wait", "inner", "--for", "nested \\d+"]);
  });

  test("killing the session directly is recorded as SIGHUP", async (sandbox) => {
    const sleepCommand = createUniqueSleepCommand();
    const id = await sandbox.startUntilReady(["--name", "job", `echo ready; exec ${sleepCommand}`]);
    await sandbox.runProgram(backend, ...multiplexer.getKillArgs("job"));
    assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus(id), {
      status: "error",
      exitCode: 129,
      signal: "SIGHUP",
    });
    assert.deepEqual(findCommandLines(sleepCommand), []);
  });

  test("a command that outlives its killed session is still running, and accepts send and stop", async (sandbox) => {
    const id = await sandbox.startUntilReady([
      "--name",
      "job",
      `trap 'echo hung up' HUP; while :; do ${PRINT_SIZE_SCRIPT}; done`,
    ]);
    await sandbox.runProgram(backend, ...multiplexer.getKillArgs("job"));
    await sandbox.runCliOrThrow(["wait", id, "--for", "hung up"]);
    await sandbox.runCliOrThrow(["send", id, "a"]);
    await sandbox.runCliOrThrow(["wait", id, "--for", "a 24 80"]);
    assert.equal((await sandbox.getStatus(id)).status, "running");
    await sandbox.runCliOrThrow(["stop", id]);
    assert.equal((await sandbox.getStatus(id)).status, "stopped");
  });

  test("a later session that has the name of a killed one is neither attached to nor ended", async (sandbox) => {
    const id = await sandbox.startUntilReady(["--name", "job", "trap '' HUP; echo ready; read x"]);
    await sandbox.runProgram(backend, ...multiplexer.getKillArgs("job"));
    await waitUntil(
      "the server to exit",
      () => !sandbox.listProcesses().some(({ command }) => /^(tmux|SCREEN) /.test(command)),
    );
    await sandbox.runProgram(backend, ...multiplexer.getCreateArgs("job"));
    assert.match((await sandbox.runCli(["attach", id])).stderr, /no longer exists/);
    await sandbox.runCliOrThrow(["terminate", id]);
    assert.deepEqual(await multiplexer.listSessionNames(sandbox), ["job"]);
  });

  test("a taken or invalid name and a missing program fail the launch with the cause", async (sandbox) => {
    await sandbox.runProgram(backend, ...multiplexer.getCreateArgs("mine"));
    await sandbox.assertLaunchFails(
      ["--name", "mine", "true"],
      new RegExp(`"mine" is taken by a live ${backend} session`),
    );
    await Promise.all(
      multiplexer.invalidNames.map((name) =>
        sandbox.assertLaunchFails([`--name=${name}`, "true"], /Cannot use the name ".*choose/)
      ),
    );
    await sandbox.assertLaunchFails(["true"], new RegExp(`install the package ${backend}`), {
      env: { PATH: sandbox.createPathWithout(backend) },
    });
    assert.deepEqual(await multiplexer.listSessionNames(sandbox), ["mine"]);
  });
}
