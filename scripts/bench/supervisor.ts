import { sleep } from "../../src/os/timers.ts";
import { toText } from "../../src/text/bytes.ts";
import { libc } from "../../src/os/libc.ts";
import { C } from "../../src/os/platform.ts";
import { openPty } from "../../src/os/pty.ts";
import { findProgram, spawnProcess, waitForChild } from "../../src/os/spawn.ts";
import { PROGRAM_ARGV, Sandbox } from "../../tests/support/sandbox.ts";
import { DETACH_KEY, TestTerminal } from "../../tests/support/terminal.ts";
import { writeInputFile } from "./inputs.ts";
import {
  createComparisonRow,
  createMeasurementRow,
  getQuantile,
  measureDurationMs,
  measureMedian,
  readMemoryMb,
  type ResultRow,
  runShellScript,
} from "./measure.ts";

/** Starts the attach command `argv` on a pty, and returns a function that measures the echo latencies of 50 keys. */
function attachForEcho(sandbox: Sandbox, argv: string[], stack: AsyncDisposableStack): () => number[] {
  const { master, path } = openPty({ cols: 80, rows: 24 });
  const pid = spawnProcess(findProgram(argv[0], sandbox.env.PATH)!, argv, sandbox.env, [path, 0, 0]);
  stack.defer(async () => {
    Deno.kill(pid, "SIGKILL");
    await waitForChild(pid);
  });
  const buffer = new Uint8Array(65_536), pollDescriptor = new Int32Array([master, C.POLLIN]);
  const readOutput = (ms: number): string =>
    libc.poll(pollDescriptor, 1, ms) > 0 ? toText(buffer.subarray(0, libc.read(master, buffer, buffer.length))) : "";
  while (readOutput(1000));
  return () =>
    Array.from({ length: 50 }, (_, i) => {
      const key = "#%&"[i % 3], startTime = performance.now();
      libc.write(master, Uint8Array.of(key.charCodeAt(0)), 1);
      while (!readOutput(1000).includes(key));
      const ms = performance.now() - startTime;
      while (readOutput(5));
      return ms;
    });
}

/** Sends 1,000 keys, 5 ms apart, to each attach command in alternating rounds. Returns each one's latencies. */
async function measureEchoLatencies(sandbox: Sandbox, ...commands: string[][]): Promise<number[][]> {
  await using stack = new AsyncDisposableStack();
  const measurements = commands.map((argv) => attachForEcho(sandbox, argv, stack));
  const rounds = Array.from({ length: 20 }, () => measurements.map((measureRound) => measureRound()));
  return commands.map((_, index) => rounds.flatMap((round) => round[index]));
}

/** Benchmarks the supervisor's echo latency, memory usage and attach time. */
export default async function* (): AsyncGenerator<ResultRow> {
  await using sandbox = new Sandbox();
  const echoScript = "stty raw -echo; cat";
  await runShellScript(sandbox, `tmux new -d '${echoScript}'`);
  const [runwatchLatencies, tmuxLatencies] = await measureEchoLatencies(
    sandbox,
    [...PROGRAM_ARGV, "attach", await sandbox.startRun([echoScript])],
    ["tmux", "attach"],
  );
  for (const quantile of [0.5, 0.99]) {
    yield createComparisonRow(
      `Key to echo, p${quantile * 100}`,
      "ms",
      getQuantile(runwatchLatencies, quantile),
      "tmux",
      getQuantile(tmuxLatencies, quantile),
      ["≤", 1],
    );
  }

  writeInputFile(`${sandbox.directory}/input`, "coloured", 1000);
  const id = await sandbox.startRun([
    "--max-log",
    "2GiB",
    "read x; cat input; echo ready; read x; timeout 30 yes; echo over; read x",
  ]);
  const pid: number = (await sandbox.getStatus(id)).supervisorPid;
  await sleep(15_000);
  const tmuxPid = Number(await runShellScript(sandbox, "tmux display -p '#{pid}'"));
  yield {
    ...createMeasurementRow("Idle supervisor, private memory", "MB", readMemoryMb(pid, "Anonymous"), ["≤", 12]),
    Peer: `tmux server: ${readMemoryMb(tmuxPid, "Anonymous").toFixed(1)} MB`,
  };

  await sandbox.runCliOrThrow(["send", id, ""]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "^ready"]);
  await sleep(1000);
  yield createMeasurementRow(
    "Attach to a run with 1 GB of output",
    "ms",
    await measureMedian(9, async () => {
      let terminal!: TestTerminal;
      const ms = await measureDurationMs(() =>
        (terminal = new TestTerminal(sandbox, ["attach", id])).waitForScreenText("ready")
      );
      terminal.typeText(DETACH_KEY);
      await terminal.waitForExit();
      return ms;
    }),
    ["≤", 300],
  );
  await sleep(20_000);
  yield createMeasurementRow(
    "The supervisor 20 s after that burst and those viewers",
    "MB",
    readMemoryMb(pid, "Anonymous"),
  );
  await sandbox.runCliOrThrow(["send", id, ""]);
  for (const [elapsedSeconds, delaySeconds] of [[5, 5], [29, 24]]) {
    await sleep(delaySeconds * 1000);
    yield createMeasurementRow(
      `The supervisor after ${elapsedSeconds} s of \`yes\``,
      "MB",
      readMemoryMb(pid, "Anonymous"),
    );
  }
}
