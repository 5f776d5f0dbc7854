import type { RunReport } from "../model/run_report.ts";
import { sleep, startTimer } from "../os/timers.ts";
import type { RunController, WaitOptions, WaitResult } from "./run_controller.ts";

/** When a run asks a question, a pattern that its output already matches gets this long to end the wait first. */
const PATTERN_PRECEDENCE_MS = 50;

/** The log's size is polled this many times in `idleMs`, which limits the result's delay to 5% of it. */
const SILENCE_POLL_COUNT = 20, MIN_POLL_INTERVAL_MS = 50;

/** The result of `wait --json`. */
export type WaitReport =
  & Pick<WaitResult, "condition" | "match" | "nextOffset">
  & Pick<RunReport, "id" | "status" | "exitCode" | "activity">;

/** Returns the fields of `result` that `wait --json` prints. */
export function toWaitReport({ condition, match, nextOffset, report }: WaitResult): WaitReport {
  const { id, status, exitCode, activity } = report;
  return { id, condition, match, nextOffset, status, exitCode, activity };
}

/** Adds the current state of `run` to a condition that held. `nextOffset` defaults to the end of the log. */
async function createResult(
  run: RunController,
  fields: Pick<WaitResult, "condition"> & Partial<Pick<WaitResult, "match" | "nextOffset">>,
  signal?: AbortSignal,
): Promise<WaitResult> {
  const { report, message } = run.report.endedAt ? run : await run.reloadRun({ signal });
  return { match: null, nextOffset: report.logBytes, ...fields, report, message };
}

/**
 * Resolves to true once `run` has written nothing for `idleMs` since this call, or to false if it ends first. It polls
 * the log's size, because `lastOutputAt` is a wall-clock time, possibly of another machine.
 */
async function waitForSilence(run: RunController, idleMs: number, signal: AbortSignal): Promise<boolean> {
  const intervalMs = Math.max(idleMs / SILENCE_POLL_COUNT, MIN_POLL_INTERVAL_MS);
  for (let { report } = run, deadline = performance.now() + idleMs; !report.endedAt;) {
    const { logBytes } = report, remainingMs = deadline - performance.now();
    await sleep(Math.min(intervalMs, remainingMs), signal);
    ({ report } = await run.reloadRun({ signal }));
    if (report.logBytes !== logBytes) deadline = performance.now() + idleMs;
    else if (remainingMs <= intervalMs) return !report.endedAt;
  }
  return false;
}

/** Implements {@linkcode RunController.waitUntil} for local and remote runs. */
export async function waitUntil(
  run: RunController,
  { pattern, forInput, knownQuestionSince, idleMs, afterOffset, echo, timeoutMs, signal: callerSignal }: WaitOptions =
    {},
): Promise<WaitResult> {
  const waitForPattern = pattern && (await import("./text/wait_for_pattern.ts")).waitForPattern;
  const timeout = new AbortController(), completion = new AbortController();
  const untimedSignal = callerSignal ? AbortSignal.any([callerSignal, completion.signal]) : completion.signal;
  const matchSignal = AbortSignal.any([untimedSignal, timeout.signal]);
  // The result for an attempt that has ended does not depend on `timeoutMs`, unless the match itself is slow.
  const signal = run.report.endedAt ? untimedSignal : matchSignal;
  using _timer = timeoutMs === undefined ? undefined : startTimer(timeoutMs, () => timeout.abort());

  const patternOrExit = (async (): Promise<WaitResult> => {
    const match = await waitForPattern?.(run, pattern!, { afterOffset, echo, signal, matchSignal });
    if (match) return await createResult(run, { condition: "pattern", ...match }, untimedSignal);
    const snapshot = await run.waitForExit({ signal });
    return { condition: "exit", match: null, nextOffset: snapshot.report.logBytes, ...snapshot };
  })();
  const toResult = async (condition: "input" | "idle", holds: boolean): Promise<WaitResult> => {
    if (holds && pattern) await sleep(PATTERN_PRECEDENCE_MS, signal);
    const result = holds ? await createResult(run, { condition }, untimedSignal) : undefined;
    return result && !result.report.endedAt ? result : await patternOrExit;
  };
  const waits = [patternOrExit];
  if (forInput && !run.report.endedAt) {
    waits.push(run.waitForQuestion({ knownQuestionSince, signal }).then((holds) => toResult("input", holds)));
  }
  if (idleMs !== undefined) waits.push(waitForSilence(run, idleMs, signal).then((holds) => toResult("idle", holds)));
  try {
    return await Promise.race(waits);
  } catch (error) {
    if (!timeout.signal.aborted || error !== timeout.signal.reason) throw error;
    return await createResult(run, { condition: "timeout" }, callerSignal);
  } finally {
    completion.abort();
    await Promise.allSettled(waits);
  }
}
