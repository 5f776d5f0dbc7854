/**
 * Ends a run that has no lease. Its attached writers, such as `run --into` commands, receive the stop command and
 * still have output to send, so the run stays live until the last of them detaches or `pendingEnd` expires.
 *
 * @module
 */
import { isLive, type Outcome, type Run } from "./run.ts";
import { applyTransition } from "./transition.ts";

/** Time beyond a stop's timeout for a writer to receive the command and to send the rest of its output. */
const FLUSH_TIMEOUT_MS = 5000;

/** Bounds the record's size. A writer that was killed never detaches, so the oldest is evicted. */
const MAX_ATTACHED_WRITERS = 64;

/** Returns whether a stop request ends `run` without a supervisor or a lease holder reporting the result. */
function isUnownedAndLive(run: Run): boolean {
  return !run.local && !run.lease && isLive(run.state.status);
}

/**
 * Ends `run` with `outcome`, now or after its attached writers. `timeoutMs` is their delay before SIGKILL. A run with a
 * supervisor or a lease is returned unchanged, and so is a finished one.
 */
export function endUnleasedRun(run: Run, outcome: Outcome, timeoutMs: number): Run {
  if (!isUnownedAndLive(run)) return run;
  if (!run.attachedWriters) return applyTransition(run, { to: outcome, byOwner: false }, outcome.endedAt);
  const deadline = Math.min(run.pendingEnd?.deadline ?? Infinity, outcome.endedAt + timeoutMs + FLUSH_TIMEOUT_MS);
  return { ...run, pendingEnd: { outcome: run.pendingEnd?.outcome ?? outcome, deadline } };
}

/** Applies a stop request with {@linkcode endUnleasedRun}. */
export function stopUnleasedRun(run: Run, timeoutMs: number, now: number): Run {
  return endUnleasedRun(
    run,
    { status: "stopped", exitCode: null, signal: null, reason: "stop", endedAt: now },
    timeoutMs,
  );
}

/** Adds `writer` to `run`. A writer that arrives after a stop request has not received it, and is not waited for. */
export function attachWriter(run: Run, writer: string): Run {
  const { attachedWriters = [] } = run;
  if (!isUnownedAndLive(run) || run.pendingEnd || attachedWriters.includes(writer)) return run;
  return { ...run, attachedWriters: [...attachedWriters, writer].slice(-MAX_ATTACHED_WRITERS) };
}

/** Removes `writer` from `run`. While an end is pending, `result` becomes the run's, and the last writer ends it. */
export function detachWriter(run: Run, writer: string, result: Pick<Outcome, "exitCode" | "signal">, now: number): Run {
  if (!isUnownedAndLive(run) || !run.attachedWriters?.includes(writer)) return run;
  const otherWriters = run.attachedWriters.filter((name) => name !== writer);
  const pendingEnd = run.pendingEnd && { ...run.pendingEnd, outcome: { ...run.pendingEnd.outcome, ...result } };
  if (otherWriters.length > 0) return { ...run, attachedWriters: otherWriters, pendingEnd };
  const detachedRun = { ...run, attachedWriters: undefined, pendingEnd: undefined };
  if (!pendingEnd) return detachedRun;
  return applyTransition(detachedRun, { to: { ...pendingEnd.outcome, endedAt: now }, byOwner: false }, now);
}
