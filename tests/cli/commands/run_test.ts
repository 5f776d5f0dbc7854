import assert from "node:assert/strict";
import { PROGRAM_ARGV, Sandbox } from "../../support/sandbox.ts";
import { DETACH_KEY, TestTerminal } from "../../support/terminal.ts";

const UUID_PATTERN = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

async function getNewestRun(sandbox: Sandbox) {
  return JSON.parse(await sandbox.runCliOrThrow(["list", "--json"])).runs[0];
}

Deno.test("run -d prints only the id, allocates a pty and records the exit status", async () => {
  await using sandbox = new Sandbox();
  const launch = await sandbox.runCli([
    "run",
    "-d",
    "--name",
    "job",
    'test -t 0 && test -t 1 && echo "$RUNWATCH_RUN_ID"; exit 7',
  ]);
  const id = launch.stdout.slice(0, -1);
  assert.match(id, UUID_PATTERN);
  assert.deepEqual([launch.code, launch.stderr], [0, ""]);
  assert.equal((await sandbox.runCli(["wait", "job"])).code, 7);
  const status = await sandbox.getStatus(id);
  assert.deepEqual(
    Object.keys(status).join(" "),
    "id name backend status exitCode signal reason command cwd pid supervisorPid attempt startedAt endedAt lastOutputAt logPath logBytes activity title group cpuMs maxRssBytes",
  );
  assert.partialDeepStrictEqual(status, {
    status: "error",
    exitCode: 7,
    reason: "exit",
    cwd: sandbox.directory,
    attempt: 1,
    logBytes: 38,
  });
  assert.equal(Deno.readTextFileSync(status.logPath), `${id}\r\n`);
});

Deno.test("argv is passed to the program unchanged, and option parsing ends at its first element", async () => {
  await using sandbox = new Sandbox();
  const argv = ["a b", "$HOME", "", "it's", "*", "-d", "--", "--help", "é\n"];
  assert.equal(
    (await sandbox.runCli(["run", "printf", "<%s>", ...argv])).stdout,
    argv.map((argument) => `<${argument}>`).join(""),
  );
  assert.equal(
    await sandbox.runCliOrThrow(["run", "-e", "A=-x\ny", "--env=B=", 'printf %s "$A" "${B-unset}"']),
    "-x\ny",
  );
});

Deno.test("a piped run passes stdin, stdout and stderr through separately and byte for byte", async () => {
  await using sandbox = new Sandbox();
  const input = Uint8Array.from({ length: 3_000_000 }, (_, index) => index * 7 % 251);
  const { code, bytes, stderr } = await sandbox.runCli(["run", "cat; printf err >&2; exit 3"], { input });
  assert.deepEqual([code, stderr], [3, "err"]);
  assert(Buffer.from(bytes).equals(input));
  assert.equal((await getNewestRun(sandbox)).logBytes, input.length + 3);
});

Deno.test("a piped run preserves write order when stdout and stderr are the same file", async () => {
  await using sandbox = new Sandbox();
  const script = "for i in $(seq 200); do echo o$i; echo e$i >&2; done";
  const merged = await sandbox.runCliOrThrow(["-c", '"$@" 2>&1', "sh", ...PROGRAM_ARGV, "run", script], {
    program: ["sh"],
  });
  assert.equal(merged, await sandbox.runCliOrThrow(["-c", `(${script}) 2>&1`], { program: ["sh"] }));
});

for (const [signal, code] of [["SIGHUP", 129], ["SIGINT", 130], ["SIGTERM", 143]] as const) {
  Deno.test(`a piped run forwards ${signal}`, async () => {
    await using sandbox = new Sandbox();
    const cliProcess = sandbox.spawnCli(["run", "echo ready; exec sleep 600"]);
    await cliProcess.stdout.waitForText("ready");
    cliProcess.child.kill(signal);
    assert.equal(await cliProcess.waitForExit(), code);
    assert.partialDeepStrictEqual(await getNewestRun(sandbox), {
      status: "error",
      exitCode: code,
      signal,
      reason: "signal",
    });
  });
}

Deno.test("a signal with no name is recorded by its number", async () => {
  await using sandbox = new Sandbox();
  assert.equal((await sandbox.runCli(["run", "kill -34 $$"])).code, 162);
});

Deno.test("killing the CLI process of a piped run stops the run", async () => {
  await using sandbox = new Sandbox();
  const cliProcess = sandbox.spawnCli(["run", "--name", "job", "echo ready; sleep 600"]);
  await cliProcess.stdout.waitForText("ready");
  cliProcess.child.kill("SIGKILL");
  await sandbox.runCli(["wait", "job"]);
  assert.equal((await sandbox.getStatus("job")).status, "stopped");
});

Deno.test("a piped run records the complete log and result after its stdout reader exits", async () => {
  await using sandbox = new Sandbox();
  const script = '{ "$@"; echo $? >code; } | head -n 1';
  assert.equal(
    await sandbox.runCliOrThrow(["-c", script, "sh", ...PROGRAM_ARGV, "run", "seq 500000; exit 4"], {
      program: ["sh"],
    }),
    "1",
  );
  assert.equal(Deno.readTextFileSync(`${sandbox.directory}/code`), "4\n");
  assert.partialDeepStrictEqual(await getNewestRun(sandbox), { exitCode: 4, logBytes: 3388895 });
});

Deno.test("a stalled stdout reader applies back-pressure to the command, and stop still terminates it", async () => {
  await using sandbox = new Sandbox();
  const pipeline = sandbox.spawnCli([
    "-c",
    '"$@" | { head -n 1; exec sleep 600; }',
    "sh",
    ...PROGRAM_ARGV,
    "run",
    "--name",
    "job",
    "yes",
  ], { program: ["sh"] });
  await pipeline.stdout.waitForText("y");
  await sandbox.runCliOrThrow(["stop", "job"]);
  const { status, logBytes } = await sandbox.getStatus("job");
  assert.equal(status, "stopped");
  assert(logBytes < 8 << 20, `${logBytes} bytes were recorded`);
});

Deno.test("run -d closes the file descriptors inherited from its caller", async () => {
  await using sandbox = new Sandbox();
  const script = '"$@" 7>&1 | cat';
  assert.match(
    await sandbox.runCliOrThrow(["-c", script, "sh", ...PROGRAM_ARGV, "run", "-d", "sleep 600"], { program: ["sh"] }),
    UUID_PATTERN,
  );
});

Deno.test("a foreground run in a terminal is interactive, and restores the terminal's modes", async () => {
  await using sandbox = new Sandbox();
  const terminal = new TestTerminal(sandbox, [
    "run",
    "stty size; printf '\\033[?25l\\033[?1000h'; read x; stty size; echo got $x; exit 5",
  ], { cols: 101, rows: 31 });
  await terminal.waitForScreenText("31 101");
  terminal.typeText("abc\r");
  assert.equal(await terminal.waitForExit(), 5);
  assert.match(terminal.getScreenText(), /got abc/);
  assert.equal(terminal.xterm.modes.mouseTrackingMode, "none");
  assert(terminal.isTermiosRestored());
});

Deno.test("a foreground run accepts only read-only viewers until its user detaches", async () => {
  await using sandbox = new Sandbox();
  const terminal = new TestTerminal(sandbox, ["run", "--name", "job", "echo ready; read x; echo got $x"]);
  await terminal.waitForScreenText("ready");
  const attachResult = await sandbox.runCli(["attach", "job"]);
  assert.equal(attachResult.code, 1);
  assert.match(attachResult.stderr, /--read-only/);
  terminal.typeText(DETACH_KEY);
  assert.equal(await terminal.waitForExit(), 0);
  assert.match(await sandbox.runCliOrThrow(["attach", "job"], { input: "late\n" }), /got late/);
});

Deno.test("runs outlive the hang-up of the terminal that started them", async () => {
  await using sandbox = new Sandbox();
  const script = '"$@" run -d --name detached "read x"; "$@" run --name attached "echo ready; read x"';
  const terminal = new TestTerminal(sandbox, ["-c", script, "sh", ...PROGRAM_ARGV], { program: ["sh"] });
  await terminal.waitForScreenText("ready");
  await terminal.hangUp();
  await terminal.waitForExit();
  for (const name of ["detached", "attached"]) {
    await sandbox.runCliOrThrow(["send", name, "bye"]);
    await sandbox.runCliOrThrow(["wait", name]);
  }
});

Deno.test("a program that cannot start yields exit code 126 or 127 and a one-line error", async () => {
  await using sandbox = new Sandbox();
  Deno.writeTextFileSync(`${sandbox.directory}/plain`, "echo hi");
  Deno.writeTextFileSync(`${sandbox.directory}/crlf`, "#!/bin/sh\r\necho hi\r\n", { mode: 0o755 });
  const cases = [
    [["nope"], 127, /not found/],
    [["nope", "x"], 127, /not found/],
    [["./plain"], 126, /permission/],
    [["./crlf"], 127, /CRLF/],
  ] as const;
  for (const [argv, expectedCode, expectedMessage] of cases) {
    const { code, stdout, stderr } = await sandbox.runCli(["run", "-d", ...argv]);
    assert.deepEqual([code, stdout, stderr.split("\n").length], [expectedCode, "", 2]);
    assert.match(stderr, expectedMessage);
    assert.partialDeepStrictEqual(await getNewestRun(sandbox), {
      status: "error",
      reason: "spawn",
      exitCode: expectedCode,
    });
  }
  assert.equal((await sandbox.runCli(["run", "nope"])).code, 127);
  assert.equal((await sandbox.runCli(["run", "exit"])).code, 0);
});

Deno.test("invalid options fail with a one-line error and start no run", async () => {
  await using sandbox = new Sandbox();
  Deno.writeTextFileSync(`${sandbox.directory}/file`, "");
  const touchArgv = ["touch", "started"];
  const cases = [
    [[], 2, /No command/],
    [["--timeout", "soon", ...touchArgv], 2, /not a duration/],
    [["--max-log", "big", ...touchArgv], 2, /not a size/],
    [["--backend", "vm", ...touchArgv], 2, /pty, tmux/],
    [["--image", "x", ...touchArgv], 2, /--backend docker/],
    [["--secret", "UNSET", ...touchArgv], 2, /not set/],
    [["--nmae", "x", ...touchArgv], 2, /--name/],
    [["--name"], 2, /--name/],
    [["--cwd", "missing", ...touchArgv], 125, /No such file/],
    [["--cwd", "file", ...touchArgv], 125, /Not a directory/],
  ] as const;
  for (const [args, expectedCode, expectedMessage] of cases) {
    const { code, stderr } = await sandbox.runCli(["run", ...args]);
    assert.deepEqual([code, stderr.split("\n").length], [expectedCode, 2], stderr);
    assert.match(stderr, expectedMessage);
  }
  const unwritable = await sandbox.runCli(["run", ...touchArgv], {
    env: { RUNWATCH_HOME: `${sandbox.directory}/file/state` },
  });
  assert.equal(unwritable.code, 125);
  assert.match(unwritable.stderr, /^runwatch: Cannot write to the state directory.*\n$/);
  assert.throws(() => Deno.statSync(`${sandbox.directory}/started`));
  assert.equal(await getNewestRun(sandbox), undefined);
});

Deno.test("the name of a live run is rejected, and is reusable after that run ends", async () => {
  await using sandbox = new Sandbox();
  const launches = await Promise.all([1, 2, 3].map(() => sandbox.runCli(["run", "-d", "--name", "job", "sleep 600"])));
  assert.deepEqual(launches.map(({ code }) => code).sort(), [0, 125, 125]);
  assert.equal([...Deno.readDirSync(`${sandbox.stateDirectory}/runs`)].length, 1);
  await sandbox.runCliOrThrow(["terminate", "job"]);
  const id = await sandbox.startRun(["--name", "job", "true"]);
  assert.equal((await sandbox.getStatus("job")).id, id);
});

Deno.test("--timeout stops the run, which is an error with code 124", async () => {
  await using sandbox = new Sandbox();
  assert.equal((await sandbox.runCli(["run", "--timeout", "100ms", "sleep 600"])).code, 124);
  assert.partialDeepStrictEqual(await getNewestRun(sandbox), { status: "error", reason: "timeout", exitCode: 124 });
  // 60 days exceeds the maximum setTimeout delay of 2^31 - 1 ms.
  assert.equal((await sandbox.runCli(["run", "--timeout", "60d", "sleep 0.1"])).code, 0);
});

Deno.test("--cwd accepts a relative path with a trailing slash, and the command inherits the caller's environment", async () => {
  await using sandbox = new Sandbox();
  Deno.mkdirSync(`${sandbox.directory}/sub`);
  assert.equal(await sandbox.runCliOrThrow(["run", "--cwd", "sub/", "pwd"]), `${sandbox.directory}/sub`);
  const names = (await sandbox.runCliOrThrow(["run", "env", "-0"])).split("\0").filter(Boolean).map((entry) =>
    entry.split("=")[0]
  );
  assert.deepEqual(names.sort(), [...Object.keys(sandbox.env), "PWD", "RUNWATCH_RUN_ID"].sort());
});

Deno.test("state files are owner-only, also when the state directory exceeds the socket path limit", async () => {
  await using sandbox = new Sandbox();
  const stateDirectory = sandbox.env.RUNWATCH_HOME = `${sandbox.directory}/${"deep ".repeat(40)}/state`;
  const id = await sandbox.startRun(["read x; echo got $x"]);
  const fileModes = await sandbox.runCliOrThrow([stateDirectory, "-printf", "%m %y %P\n"], { program: ["find"] });
  for (const line of fileModes.split("\n")) {
    assert.match(line, /^(700 d|600 [fs])/);
  }
  await sandbox.runCliOrThrow(["send", id, "it"]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "got it"]);
});

// A launch from source takes several times the CPU time of a build's.
const LAUNCH_COUNT = Deno.env.has("RUNWATCH_BIN") ? 200 : 20;

Deno.test(`${LAUNCH_COUNT} concurrent launches lose no record`, async () => {
  await using sandbox = new Sandbox();
  // At normal priority, the launches would starve the concurrent test files until their requests time out.
  const options = { program: ["nice", ...PROGRAM_ARGV] };
  const ids = await Promise.all(
    Array.from({ length: LAUNCH_COUNT }, (_, index) => sandbox.startRun([`echo ${index}; exit ${index}`], options)),
  );
  for (const { id } of JSON.parse(await sandbox.runCliOrThrow(["list", "--running", "--all", "--json"])).runs) {
    await sandbox.runCli(["wait", id]);
  }
  const { runs, total } = JSON.parse(await sandbox.runCliOrThrow(["list", "--all", "--json"]));
  assert.equal(total, LAUNCH_COUNT);
  for (const run of runs) {
    assert.equal(run.exitCode, ids.indexOf(run.id));
    assert.equal(Deno.readTextFileSync(run.logPath), `${run.exitCode}\r\n`);
  }
});

// The runtime of `deno compile` aborts on such an argument, before the program starts.
Deno.test("arguments and variables that are not UTF-8 are passed unchanged, or are rejected", {
  ignore: Deno.env.has("RUNWATCH_TEST_COMPILED"),
}, async () => {
  await using sandbox = new Sandbox();
  sandbox.installOnPath();
  const runShell = (script: string) =>
    sandbox.runCli(["-c", `x=$(printf 'caf\\351 é'); ${script}`], { program: ["sh"] });
  const nonUtf8Hex = "636166e920c3a9";
  const { bytes } = await runShell(`A=$x runwatch run -e "B=$x" sh -c 'printf %s "$0" "$1" "$A" "$B"' "$x" \ufffd`);
  assert.equal(bytes.toHex(), `${nonUtf8Hex}efbfbd${nonUtf8Hex}${nonUtf8Hex}`);
  assert((await getNewestRun(sandbox)).command.isWellFormed());
  assert.match(
    (await runShell(`runwatch run --backend ssh --endpoint none --ssh-arg=-oProxyCommand=false echo "$x"`)).stderr,
    /in UTF-8 only/,
  );
  assert.match((await runShell("API_TOKEN=long-$x runwatch run env")).stderr, /API_TOKEN cannot be masked/);
});

Deno.test("a command starts with no ignored or blocked signal", async () => {
  await using sandbox = new Sandbox();
  const masks = await sandbox.runCliOrThrow(["run", "grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]);
  assert.match(masks, /^SigBlk:\t0+\nSigIgn:\t0+$/);
});

Deno.test("short options combine, also with a value after the last", async () => {
  await using sandbox = new Sandbox();
  const id = await sandbox.runCliOrThrow(["run", "-de", "A=1", 'echo "$A"']);
  assert.equal(await sandbox.runCliOrThrow(["logs", "-f", id]), "1");
});

Deno.test("a piped run exits non-zero when writing to stdout fails with ENOSPC", async () => {
  await using sandbox = new Sandbox();
  for (const [script, expectedCode] of [["echo hi", 125], ["echo hi; exit 3", 3]] as const) {
    const { code, stderr } = await sandbox.runCli(["-c", '"$@" >/dev/full', "sh", ...PROGRAM_ARGV, "run", script], {
      program: ["sh"],
    });
    assert.equal(code, expectedCode);
    assert.match(stderr, /^runwatch: Cannot write the command's output \(No space left on device\).*\n$/);
    assert.equal((await getNewestRun(sandbox)).logBytes, 3);
  }
});
