/**
 * The SIGINT, SIGTERM, SIGKILL sequence with which every backend stops a command. It uses no FFI or runtime API.
 *
 * @module
 */
import { getErrorMessage, RunwatchError } from "../model/errors.ts";
import { sleep, withTimeout } from "./timers.ts";

/** The signals of a stop, in order. */
export type StopSignal = "SIGINT" | "SIGTERM" | "SIGKILL";

/** What is still running: the command itself, only other processes of its tree, or nothing. */
export type RemainingProcesses = "command" | "others" | "nothing";

/** A process tree to stop, on this machine or another. */
export interface SignalTarget {
  /**
   * Sends the signal `name` and returns what is still running. With null it only polls.
   *
   * @throws {RunwatchError} `unavailable`, if the target is unreachable.
   */
  sendSignal(name: StopSignal | null): Promise<RemainingProcesses>;
  /** Bounds of the poll interval, which doubles after each poll. The default suits a remote target. */
  pollIntervalMs?: { min: number; max: number };
  /** Returns the pids that are still running, for the error message. */
  listPids?(): number[];
}

/** The stop fails if a process is still running this long after the deadline. */
const KILL_TIMEOUT_MS = 10_000;

const REMOTE_POLL_INTERVAL_MS = { min: 25, max: 400 };

/** Delay between attempts to stop an unreachable target. */
const RETRY_DELAY_MS = 3000;

/**
 * Stops `target`, and resolves when none of its processes is running. Sends SIGINT, then SIGTERM after half the
 * timeout or once the command has exited, then SIGKILL at the deadline. SIGINT and SIGTERM are sent once, so that a
 * process started for clean-up can finish.
 *
 * @param getDeadline Returns a `performance.now()` time. It is called before each poll, so it can become earlier.
 * @param commandExited Resolves when the command exits, which triggers the next poll immediately.
 * @throws {RunwatchError} `refused`, if a process survives SIGKILL.
 */
export async function escalateStop(
  target: SignalTarget,
  getDeadline: () => number,
  commandExited?: Promise<unknown>,
): Promise<void> {
  const startTime = performance.now();
  const { min, max } = target.pollIntervalMs ?? REMOTE_POLL_INTERVAL_MS;
  let remaining: RemainingProcesses = "command", lastSignal: StopSignal | undefined;
  for (let intervalMs = min;; intervalMs = Math.min(intervalMs * 2, max)) {
    const now = performance.now(), deadline = Math.max(startTime, getDeadline());
    if (lastSignal === "SIGKILL" && now > deadline + KILL_TIMEOUT_MS) throw createSurvivorError(target);
    const isInterruptPhase: boolean = remaining === "command" && now < (startTime + deadline) / 2;
    const signal: StopSignal = now >= deadline ? "SIGKILL" : isInterruptPhase ? "SIGINT" : "SIGTERM";
    remaining = await target.sendSignal(signal === lastSignal && signal !== "SIGKILL" ? null : signal);
    if (remaining === "nothing") return;
    lastSignal = signal;
    await (remaining === "command" && commandExited ? withTimeout(intervalMs, commandExited) : sleep(intervalMs));
  }
}

function createSurvivorError(target: SignalTarget): RunwatchError {
  const pids = target.listPids?.().join(", ");
  return new RunwatchError(
    "refused",
    `Cannot stop the run: ${pids ? `process ${pids}` : "a process"} is running ${KILL_TIMEOUT_MS / 1000}s after ` +
      "SIGKILL. It may belong to another user; terminate it manually.",
  );
}

/**
 * Creates `Job.stop` for a remote `target`. If the target is unreachable, the handler rejects with `unavailable` and
 * retries in the background until the stop succeeds.
 */
export function createStopHandler(
  target: SignalTarget,
  commandExited: Promise<unknown>,
): (getDeadline: () => number) => Promise<void> {
  let pendingRetry: Promise<void> | undefined;
  const retryStop = async (graceMs: number): Promise<void> => {
    for (let isStopped = false; !isStopped;) {
      await sleep(RETRY_DELAY_MS);
      const deadline = performance.now() + graceMs;
      isStopped = await escalateStop(target, () => deadline, commandExited).then(() => true, () => false);
    }
  };
  return (getDeadline) =>
    escalateStop(target, getDeadline, commandExited).catch((error) => {
      if (error.kind !== "unavailable") throw error;
      pendingRetry ??= retryStop(Math.max(0, getDeadline() - performance.now()));
      // Replaces the advice in the message's last clause.
      const cause = getErrorMessage(error).replace(/; [^;]*$|\.$/, "");
      throw new RunwatchError("unavailable", `${cause}; the run will be stopped as soon as that is possible.`);
    });
}
