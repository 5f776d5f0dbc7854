import { RunwatchError } from "./errors.ts";
import { getOutcome, isLive, type LiveState, type Outcome, type Run } from "./run.ts";

/** A change to a run's state. */
export type StateChange =
  /** A new state for the current attempt. Only the run's owner may replace `lost`. */
  | { to: LiveState | Outcome; byOwner: boolean }
  /** A new attempt, whose output starts at `logStart`. */
  | { resume: { command: string | null; logStart: number } }
  /** A message for an `error` outcome that has none. It does not affect any other state. */
  | { errorMessage: string };

/**
 * Applies `change` to `run`. Every state change goes through this function.
 *
 * A result is final for its attempt: repeating it changes nothing but `updatedAt`.
 *
 * @throws {RunwatchError} `refused`, if the change would overwrite a result or resume a live run.
 */
export function applyTransition<R extends Run>(run: R, change: StateChange, now: number): R {
  const outcome = getOutcome(run);
  if ("resume" in change) {
    if (!outcome) throw new RunwatchError("refused", `session is ${run.state.status}; cannot resume a live session`);
    const { attempt, command, startedAt, logStart } = run;
    const { activity: _activity, terminalTitle: _title, resourceUsage: _usage, ...runFields } = run;
    return {
      ...runFields as R,
      ...change.resume,
      state: { status: "running" },
      attempt: attempt + 1,
      startedAt: now,
      updatedAt: now,
      history: [...run.history, { attempt, command, startedAt, logStart, outcome }],
    };
  }
  if ("errorMessage" in change) {
    if (outcome?.status !== "error" || outcome.message) return run;
    return { ...run, state: { ...outcome, message: change.errorMessage }, updatedAt: now };
  }
  const { status } = run.state;
  if (isLive(status) || (status === "lost" && change.byOwner)) return { ...run, state: change.to, updatedAt: now };
  if (status === change.to.status) return { ...run, updatedAt: now };
  throw new RunwatchError("refused", `session is ${status}; cannot change status`);
}
