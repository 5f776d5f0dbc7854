import { sleep } from "../../src/os/timers.ts";
import { ActivityWatcher } from "../../tests/support/activity.ts";
import { Sandbox } from "../../tests/support/sandbox.ts";
import { toNodeCommand, toPythonCommand } from "./activity/scenario.ts";
import {
  countContextSwitches,
  createMeasurementRow,
  measureDurationMs,
  measureMedian,
  readMemoryMb,
  type ResultRow,
} from "./measure.ts";

/** Returns the median time from a program's question to its detection. The program's prompt starts with its time. */
async function measureDetectionMs(sandbox: Sandbox, argv: string[], roundCount: number): Promise<number> {
  const watcher = await ActivityWatcher.connect(sandbox, await sandbox.startRun(["--", ...argv]));
  await watcher.waitForActivity({ state: "waiting" });
  return measureMedian(roundCount, async () => {
    await watcher.sendText("\r");
    const { prompt } = await watcher.waitForActivity({ state: "waiting" });
    return Date.now() - Number(/\d{13}/.exec(prompt!)![0]);
  });
}

/** Returns a command that works for a moment before each `statement`, in which `now` is the time. */
function toQuestionLoop(statement: string): string[] {
  return toPythonCommand(`import base64, time
while True: time.sleep(0.3); now = f'{int(time.time() * 1000)} ok? '; ${statement}`);
}

/** Benchmarks the latency and the cost of activity detection. */
export default async function* (): AsyncGenerator<ResultRow> {
  await using sandbox = new Sandbox();
  const report = String.raw`input(f'\033]7501;state=blocked:msg={base64.b64encode(now.encode()).decode()}\a')`;
  const menu = toNodeCommand(String.raw`const ask = () => console.log('\x1b[?25l\n' + Date.now() + ' ok?\n❯ yes\n  no');
    process.stdin.setRawMode(true).on('data', () => setTimeout(ask, 300)); ask()`);
  for (
    const [workload, argv, roundCount, targetMs] of [
      ["a blocking read", toQuestionLoop("input(now)"), 15, 25],
      ["a program's report", toQuestionLoop(report), 15, 25],
      ["an event loop's menu", menu, 5, 1500],
    ] as const
  ) {
    const latencyMs = await measureDetectionMs(sandbox, argv, roundCount);
    yield createMeasurementRow(`Detection of ${workload}, p50`, "ms", latencyMs, ["≤", targetMs]);
  }

  const repl = await ActivityWatcher.connect(sandbox, await sandbox.startRun(["python3"]));
  await repl.waitForActivity({ state: "waiting" });
  const submitLine = (): Promise<unknown> =>
    repl.sendText("1\r").then(() => repl.waitForActivity({ state: "waiting" }));
  const stepMs = await measureMedian(31, () => measureDurationMs(submitLine));
  yield createMeasurementRow("Input to the next prompt of Python's REPL, p50", "ms", stepMs);

  const runs = [];
  for (const [state, script] of [["waiting", "printf 'Name: '; read name"], ["silent", "echo start; sleep 999"]]) {
    runs.push({ state, pid: (await sandbox.getStatus(await sandbox.startRun([script]))).supervisorPid as number });
  }
  await sleep(15_000);
  // Each wake-up of the event loop ends with one voluntary switch of the main thread.
  const countWakeUps = (pid: number): number =>
    Number(/^voluntary_ctxt_switches:\s+(\d+)/m.exec(Deno.readTextFileSync(`/proc/${pid}/status`))![1]);
  const baselines = runs.map(({ pid }) => ({ wakeUps: countWakeUps(pid), switches: countContextSwitches(pid) }));
  await sleep(30_000);
  for (const [index, { state, pid }] of runs.entries()) {
    const { wakeUps, switches } = baselines[index], subject = `Supervisor of a ${state} run`;
    const target = state === "silent" ? 6 : 0;
    yield createMeasurementRow(`${subject}, wake-ups in 30 s`, "", countWakeUps(pid) - wakeUps, ["≤", target]);
    yield createMeasurementRow(`${subject}, context switches of all threads`, "", countContextSwitches(pid) - switches);
    yield createMeasurementRow(`${subject}, private memory`, "MB", readMemoryMb(pid, "Anonymous"), ["≤", 12]);
  }
}
