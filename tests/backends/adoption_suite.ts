// Tests for docker and ssh, the backends on which a command outlives its supervisor.
import assert from "node:assert/strict";
import { sleep } from "../../src/os/timers.ts";
import { Database } from "../../src/store/state/database.ts";
import { RunTable } from "../../src/store/state/run_table.ts";
import { quoteShellArgument } from "../../src/text/shell.ts";
import { isProcessSuspended, killProcess, listProcesses } from "../support/processes.ts";
import { formatSequence } from "../support/seq.ts";
import { TestTerminal } from "../support/terminal.ts";
import { waitUntil } from "../support/wait.ts";
import {
  type BackendFixture,
  type BackendSandbox,
  createBackendTest,
  createUniqueSleepCommand,
  ECHO_SCRIPT,
  findCommandLines,
} from "./support.ts";

const SECRET = "hunter2-hunter2";

/** Returns the paths of the files in the state directory that contain `text`. Fails if grep reports an error. */
async function findStateFilesContaining(sandbox: BackendSandbox, text: string) {
  const { code, stdout, stderr } = await sandbox.runCli(["-rlF", "-D", "skip", text, sandbox.stateDirectory], {
    program: ["grep"],
  });
  // grep exits 0 for a match, 1 for no match and 2 for an error.
  assert(code === 0 || code === 1, `grep exited with code ${code}: ${stderr}`);
  return stdout.split("\n").filter(Boolean);
}

/**
 * Starts a run with a `--timeout`, and kills its supervisor before that timeout expires. If the supervisor outlives
 * `timeoutMs`, as on a loaded machine, it starts another run with twice the timeout.
 */
async function startOrphanWithTimeout(sandbox: BackendSandbox) {
  using database = new Database(sandbox.stateDirectory);
  for (let timeoutMs = 5000;; timeoutMs *= 2) {
    const sleepCommand = createUniqueSleepCommand(), earliestExpiry = Date.now() + timeoutMs;
    const id = await sandbox.startRun(["--timeout", `${timeoutMs}ms`, `echo ready; ${sleepCommand}`]);
    if (Date.now() >= earliestExpiry) continue;
    killProcess(new RunTable(database).get(id)!.local!.supervisor.pid);
    if (Date.now() < earliestExpiry) return { id, sleepCommand };
  }
}

/** Defines the adoption tests. `terminalFlags` lists the supported flags among `--tty` and `--no-tty`. */
export function defineAdoptionSuite(fixture: BackendFixture, terminalFlags: string[]) {
  const test = createBackendTest(fixture);

  for (const terminalFlag of terminalFlags) {
    test(`a run with ${terminalFlag} is re-adopted with no output lost or repeated, and no secret stored`, async (sandbox) => {
      const barriers = [await sandbox.createBarrier(), await sandbox.createBarrier(), await sandbox.createBarrier()];
      const script = `seq 2000; echo $API_TOKEN; printf 'ready é'; ${barriers[0].waitCommand}
        echo; seq 2001 4000; echo $API_TOKEN; ${barriers[1].waitCommand}; echo live; ${
        barriers[2].waitCommand
      }; echo $API_TOKEN; exit 6`;
      const env = { API_TOKEN: SECRET };
      const id = await sandbox.startUntilReady([terminalFlag, "--name", "job", "-e", "API_TOKEN", script], { env });
      await sandbox.killSupervisor(id);
      await barriers[0].release();
      await barriers[1].release();
      assert.match(await sandbox.runCliOrThrow(["resume", "--all"], { env }), /^job reattached: running/);
      await sandbox.runCliOrThrow(["wait", id, "--for", "live"]);
      await sandbox.killSupervisor(id);
      assert.partialDeepStrictEqual(await sandbox.getStatus(id, { env }), { status: "running", attempt: 1 });
      await barriers[2].release();
      assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus(id), { status: "error", exitCode: 6, attempt: 1 });
      const mask = "[masked:API_TOKEN]\n";
      assert.equal(
        await sandbox.readLog(id),
        `${formatSequence(1, 2000)}${mask}ready é\n${formatSequence(2001, 4000)}${mask}live\n${mask}`,
      );
      assert.notDeepEqual(await findStateFilesContaining(sandbox, "ready"), []);
      assert.deepEqual(await findStateFilesContaining(sandbox, SECRET), []);
    });
  }

  test("an adopted run continues after a released prefix, and masks its command-line secrets", async (sandbox) => {
    const barrier = await sandbox.createBarrier(), token = `ghp_${"a1".repeat(18)}`;
    const script = `printf 'ready hun'; ${barrier.waitCommand}; echo "\${API_TOKEN#hun}" --password=pa55-w0rd ${token}`;
    const id = await sandbox.startRun(["--no-tty", "-e", "API_TOKEN", script], { env: { API_TOKEN: SECRET } });
    await sandbox.runCliOrThrow(["wait", id, "--for", "ready hun"]);
    await sandbox.killSupervisor(id);
    await barrier.release();
    await sandbox.runCliOrThrow(["wait", id]);
    assert.equal(
      await sandbox.readLog(id),
      "ready hun[masked:API_TOKEN] --password=[masked:PASSWORD] [masked:github-token]\n",
    );
  });

  test("killing the supervisor during high-rate output loses no line", async (sandbox) => {
    const barrier = await sandbox.createBarrier();
    const id = await sandbox.startUntilReady([`echo ready; ${barrier.waitCommand}; seq 100000`]);
    const { supervisorPid, logPath } = await sandbox.getStatus(id);
    await barrier.release();
    await waitUntil("output", () => Deno.statSync(logPath).size > 10);
    killProcess(supervisorPid);
    await sandbox.runCliOrThrow(["wait", id]);
    assert(await sandbox.readLog(id) === `ready\n${formatSequence(1, 100000)}`, "The log differs from the output");
  });

  test("a run that ended with no supervisor records its exit code, and is not restarted", async (sandbox) => {
    const barrier = await sandbox.createBarrier(), marker = crypto.randomUUID();
    const id = await sandbox.startUntilReady([
      "--name",
      "job",
      `echo ready; ${barrier.waitCommand}; echo alone; exit 5 # ${marker}`,
    ]);
    await sandbox.killSupervisor(id);
    await barrier.release();
    await waitUntil("the command to exit", () => findCommandLines(marker).length === 0);
    assert.match(await sandbox.runCliOrThrow(["resume", "--all"]), /^job (reconciled|reattached)/);
    assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus(id), { status: "error", exitCode: 5, attempt: 1 });
    assert.equal(await sandbox.readLog(id), "ready\nalone\n");
  });

  test("without a secret that it must mask, a run can be stopped, and its output is recorded later", async (sandbox) => {
    const sleepCommand = createUniqueSleepCommand(), env = { API_TOKEN: SECRET };
    Deno.writeTextFileSync(`${sandbox.directory}/secret`, SECRET);
    const script = `cat ${sandbox.directory}/secret; echo; seq 1000`;
    const id = await sandbox.runWithoutSupervisor(["--secret", "API_TOKEN"], script, { epilogue: sleepCommand, env });
    const { stdout, stderr } = await sandbox.runCli(["status", id, "--json"], { env: { API_TOKEN: "another-value" } });
    assert.equal(JSON.parse(stdout).status, "running");
    assert.match(stderr, /API_TOKEN/);
    assert.match((await sandbox.runCli(["rm", id])).stderr, /still running/);
    await sandbox.runCliOrThrow(["terminate", id]);
    assert.deepEqual(findCommandLines(sleepCommand), []);
    assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "stopped", exitCode: 137 });
    const incompleteLog = await sandbox.runCli(["logs", id]);
    assert.equal(incompleteLog.stdout.trim(), "ready");
    assert.match(incompleteLog.stderr, /incomplete.*API_TOKEN/);
    await sandbox.runCliOrThrow(["resume", "--all"], { env });
    assert.equal(await sandbox.readLog(id), `ready\n[masked:API_TOKEN]\n${formatSequence(1, 1000)}`);
    assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "stopped", exitCode: 137 });
    assert.notDeepEqual(await findStateFilesContaining(sandbox, "ready"), []);
    assert.deepEqual(await findStateFilesContaining(sandbox, SECRET), []);
  });

  test("adoption needs no secret from its caller, whether the command received it or not", async (sandbox) => {
    const env = { AWS_SESSION_TOKEN: "never-received", API_TOKEN: SECRET, DB_PASSWORD: "in-the-command" };
    const flags = ["-e", "API_TOKEN", "-e", "DATABASE_URL=postgres://app:url-password@db/app"];
    const id = await sandbox.runWithoutSupervisor(
      flags,
      `echo $API_TOKEN in-the-command $DATABASE_URL --password=literal-value; seq 1000`,
      { env },
    );
    assert.equal((await sandbox.runCli(["wait", id], { env: { AWS_SESSION_TOKEN: "a-rotated-value" } })).code, 0);
    const masks = "[masked:API_TOKEN] [masked:DB_PASSWORD] postgres://app:[masked:DATABASE_URL]@db/app";
    assert.equal(
      (await sandbox.readLog(id)).replace(/=\[masked:\w+\]/, "=MASK"),
      `ready\n${masks} --password=MASK\n${formatSequence(1, 1000)}`,
    );
  });

  test("a secret that spans the death of a supervisor is masked", async (sandbox) => {
    const barrier = await sandbox.createBarrier(), env = { API_TOKEN: SECRET };
    const script = `printf 'ready %.2s' $API_TOKEN; ${barrier.waitCommand}; echo \${API_TOKEN#??}`;
    const id = await sandbox.startRun(["-e", "API_TOKEN", script], { env });
    await sandbox.runCliOrThrow(["wait", id, "--for", "ready hu"]);
    await sandbox.killSupervisor(id);
    await barrier.release();
    await sandbox.runCliOrThrow(["wait", id]);
    assert.equal(await sandbox.readLog(id), "ready hu[masked:API_TOKEN]\n");
  });

  for (const terminalFlag of terminalFlags) {
    test(`adoption with ${terminalFlag} restores exact bytes, and a prompt with no line feed`, async (sandbox) => {
      const content = Buffer.concat([
        Buffer.from(`a${"é世🙂".repeat(5000)}\n${"b".repeat(16_384)}\n\ncafé\n`),
        Buffer.from("café\n", "latin1"),
        Buffer.from(Array.from({ length: 70_000 }, (_, index) => 128 + index % 128)),
        Buffer.from("\0\n"),
      ]);
      Deno.writeFileSync(`${sandbox.directory}/content`, content);
      const print = `cat ${sandbox.directory}/content`, barrier = await sandbox.createBarrier();
      const secondBarrier = await sandbox.createBarrier();
      const id = await sandbox.runWithoutSupervisor([terminalFlag], `${print}; printf 'Name? '`, {
        prologue: `stty -opost -echo 2>/dev/null; ${print}`,
        epilogue: `${barrier.waitCommand}; printf 'Again? '; ${secondBarrier.waitCommand}; ${print}`,
      });
      await sandbox.runCliOrThrow(["wait", id, "--for", "Name"]);
      await barrier.release();
      await sandbox.runCliOrThrow(["wait", id, "--for", "Again"]);
      await sandbox.killSupervisor(id);
      await secondBarrier.release();
      await sandbox.runCliOrThrow(["wait", id]);
      const expected = [content, "ready\n", content, "Name? Again? ", content].map((part) => Buffer.from(part));
      assert(Buffer.concat(expected).equals((await sandbox.runCli(["logs", id])).bytes), "The log differs");
    });
  }

  test("the backend's copy is bounded by --max-log, and output that it discards is marked", async (sandbox) => {
    const flags = ["--no-tty", "--max-log", "128K"], lineCount = 150_000;
    const id = await sandbox.runWithoutSupervisor(flags, `seq ${lineCount}`, { epilogue: "sleep 600" });
    const copyDirectory = await fixture.getCopyDirectory!(sandbox, id);
    // `du` fails if the backend rotates a file during its scan.
    const readUsage = () => sandbox.runProgram("du", "-sb", copyDirectory);
    const copyBytes = parseInt(await waitUntil("the size of the copy", readUsage, { retryOnError: true }));
    assert(copyBytes < 6 * (128 << 10), `The copy has ${copyBytes} bytes`);
    await sandbox.runCliOrThrow(["wait", id, "--for", `^${lineCount}$`]);
    // Each range between two markers has consecutive lines. Its first and last may be partial.
    const ranges = (await sandbox.readLog(id)).replace("ready\n", "").split(/\[runwatch: .*\]/);
    const numbers = ranges.map((range) => range.trim().split("\n").slice(1, -1).map(Number));
    assert(ranges.length > 1 && ranges.at(-1)!.endsWith(`\n${lineCount}\n`));
    for (const range of numbers) assert(range.every((value, index) => value === range[0] + index));
    assert(numbers.flat().every((value, index, values) => index === 0 || value > values[index - 1]));
  });

  test("adoption continues exactly after the backend has discarded recorded output", async (sandbox) => {
    const id = await sandbox.runWithoutSupervisor(["--no-tty", "--max-log", "128K"], "seq 1000", {
      prologue: "echo early >&2; seq 60000",
    });
    await sandbox.runCliOrThrow(["wait", id]);
    assert((await sandbox.readLog(id)).endsWith(`\n60000\nready\n${formatSequence(1, 1000)}`));
  });

  test("--timeout stops a run that has no supervisor, and the end time is the command's", async (sandbox) => {
    const { id, sleepCommand } = await startOrphanWithTimeout(sandbox);
    await waitUntil("the command to exit", () => findCommandLines(sleepCommand).length === 0);
    const exitTime = Date.now();
    // The end time has a resolution of 2 s, so the adoption must be later than that.
    await sleep(4000);
    const report = await sandbox.waitForFinalStatus(id);
    assert.partialDeepStrictEqual(report, { status: "error", exitCode: 124, reason: "timeout" });
    assert(Date.parse(report.endedAt) < exitTime + 4000, `endedAt is ${report.endedAt}`);
  });

  test("Ctrl-Z suspends the command of a piped run, and fg or stop continues it", async (sandbox) => {
    sandbox.installOnPath();
    const sleepCommand = createUniqueSleepCommand(),
      terminal = new TestTerminal(sandbox, ["--norc"], { program: ["bash"] });
    const script = `trap 'exit 9' INT; echo "rea"dy; ${sleepCommand}`;
    const args = ["run", "--name", "job", ...sandbox.backendArgs, script];
    terminal.typeText(`runwatch ${args.map(quoteShellArgument).join(" ")} </dev/null | cat\r`);
    const { pid } = await waitUntil(
      "the command",
      () => listProcesses().find(({ command }) => command === sleepCommand),
    );
    await terminal.waitForScreenText("ready");
    const waitForSuspension = (isExpected: boolean) =>
      waitUntil(`suspension to be ${isExpected}`, () => isProcessSuspended(pid) === isExpected);
    terminal.typeText("\x1a");
    await waitForSuspension(true);
    await terminal.waitForScreenText("Stopped");
    terminal.typeText("fg\r");
    await waitForSuspension(false);
    terminal.typeText("\x1a");
    await waitForSuspension(true);
    await sandbox.runCliOrThrow(["stop", "job", "--timeout", "5m"]);
    assert.partialDeepStrictEqual(await sandbox.getStatus("job"), { status: "stopped", exitCode: 9 });
  });

  test("stopping the run whose command triggered an adoption does not stop the adopted run", async (sandbox) => {
    sandbox.installOnPath();
    const id = await sandbox.startUntilReady([ECHO_SCRIPT]);
    for (const isAdopterLost of [false, true]) {
      await sandbox.killSupervisor(id);
      const adopterId = await sandbox.runCliOrThrow(["run", "-d", "runwatch list >/dev/null; echo listed; sleep 600"]);
      await sandbox.runCliOrThrow(["wait", adopterId, "--for", "listed"]);
      const { supervisorPid } = await sandbox.getStatus(id);
      if (isAdopterLost) await sandbox.killSupervisor(adopterId);
      await sandbox.runCliOrThrow(["stop", adopterId]);
      assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "running", supervisorPid });
    }
  });

  test("stop and send work on an orphaned run", async (sandbox) => {
    const id = await sandbox.startUntilReady([ECHO_SCRIPT]);
    await sandbox.killSupervisor(id);
    await sandbox.runCliOrThrow(["send", id, "this"]);
    await sandbox.runCliOrThrow(["wait", id, "--for", "got this"]);
    await sandbox.killSupervisor(id);
    await sandbox.runCliOrThrow(["stop", id]);
    assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "stopped", exitCode: 130 });
  });

  test("variable values appear in no command line, and only those passed with -e are forwarded", async (sandbox) => {
    const value = crypto.randomUUID(), env = { ONE: value, TWO: `${value}\nmore`, OTHER: "mine" };
    // The wrapper records the arguments of every local client process, including short-lived ones.
    sandbox.wrapProgram(fixture.backend, `echo "$*" >>${sandbox.directory}/calls`);
    const id = await sandbox.startUntilReady([
      "-e",
      "ONE",
      "-e",
      "TWO",
      'echo "$ONE $TWO ${OTHER-unset} ready"; read x',
    ], {
      env,
    });
    assert.equal(await sandbox.readLog(id), `${value} ${value}\nmore unset ready\n`);
    assert.deepEqual(findCommandLines(value), []);
    assert(!Deno.readTextFileSync(`${sandbox.directory}/calls`).includes(value));
  });
}
