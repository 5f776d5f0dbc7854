import { sleep } from "../../../src/os/timers.ts";
import { ActivityWatcher } from "../../../tests/support/activity.ts";
import { Sandbox } from "../../../tests/support/sandbox.ts";
import { waitUntil } from "../../../tests/support/wait.ts";
import { PEERS_DIRECTORY, type Scenario } from "./scenario.ts";

/** Long enough to include a probe of a silent run. */
const OBSERVATION_MS = 9000;

/** A wait counts as found if it holds for this long. */
const HOLD_MS = 1500;

/** What the detector reported for a scenario. */
export interface ScenarioResult {
  isCorrect: boolean;
  /** The last state, or `waiting` if a scenario that is not waiting ever had that state. */
  activity: ActivityWatcher["current"];
  /** The time from the output that the scenario calls ready to the detection of a wait. */
  latencyMs?: number;
}

/** Runs `scenario` in its own sandbox. */
export async function runScenario({ command, inputs = [], ready, isWaiting }: Scenario): Promise<ScenarioResult> {
  await using sandbox = new Sandbox();
  Deno.symlinkSync(`${PEERS_DIRECTORY}/node_modules`, `${sandbox.directory}/node_modules`);
  // The command starts after a barrier, so that the watcher misses no state.
  const barrier = await sandbox.createBarrier();
  const script = `echo; ${barrier.waitCommand}; rm ${barrier.path}; exec "$@"`;
  const argv = typeof command === "string" ? ["sh", "-c", command] : command;
  const id = await sandbox.startRun(["--", "sh", "-c", script, "sh", ...argv]);
  const { logPath } = await sandbox.getStatus(id), watcher = await ActivityWatcher.connect(sandbox, id);
  const readLog = (): string => Deno.readTextFileSync(logPath);
  const waitForLog = (pattern: RegExp): Promise<unknown> =>
    waitUntil(() => `${pattern} in ${JSON.stringify(readLog().slice(-2000))}`, () => pattern.test(readLog()));
  await waitForLog(/\n/);
  await barrier.release();
  let startTime = 0;
  for (const [pattern, text] of inputs) {
    await waitForLog(pattern);
    await sleep(300);
    startTime = Date.now() + 1;
    await watcher.sendText(text);
  }
  await waitForLog(ready);
  const readyTime = Math.min(Date.now(), Deno.statSync(logPath).mtime!.getTime());
  const isHeld = (): boolean => watcher.current.state === "waiting" && Date.now() - watcher.current.since > HOLD_MS;
  while (Date.now() < readyTime + OBSERVATION_MS && !(isWaiting && isHeld())) await sleep(100);
  if ((await sandbox.getStatus(id)).status !== "running") throw new Error(`The scenario exited: ${readLog()}`);
  const { current } = watcher;
  if (isWaiting) {
    const latencyMs = current.state === "waiting" ? Math.max(0, current.since - readyTime) : undefined;
    return { isCorrect: isHeld(), activity: current, latencyMs };
  }
  const falseWait = watcher.history.find(({ state, since }) => state === "waiting" && since >= startTime);
  return { isCorrect: !falseWait, activity: falseWait ?? current };
}
