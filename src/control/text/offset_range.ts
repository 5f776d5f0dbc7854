import { RunwatchError } from "../../model/errors.ts";
import type { OutputLayout } from "../../model/output_layout.ts";

/** A range of log offsets. `to` is exclusive. */
export interface ReadRange {
  from: number;
  to: number;
}

/**
 * Returns the offsets of `attempt`, or of the whole log. `to` is infinite for a range that is still open.
 *
 * @throws {RunwatchError} `not-found`, if the run has no such attempt.
 */
export function getAttemptRange({ attempts }: OutputLayout, attempt?: number | "last"): ReadRange {
  if (attempt === undefined) return { from: 0, to: Infinity };
  const index = attempts.findLastIndex((candidate) => attempt === "last" || candidate.attempt === attempt);
  if (index >= 0) return { from: attempts[index].logStart, to: attempts[index + 1]?.logStart ?? Infinity };
  throw new RunwatchError(
    "not-found",
    `Cannot read attempt ${attempt}: the run's last attempt is ${attempts.at(-1)!.attempt}.`,
  );
}

/** Throws a `usage` error if `offset` is beyond `logBytes`, as the offset of another run may be. */
export function assertOffsetInLog(offset: number | undefined, logBytes: number): void {
  if (offset === undefined || offset <= logBytes) return;
  throw new RunwatchError(
    "usage",
    `Cannot read after offset ${offset}: the log ends at ${logBytes}; use a nextOffset of this run.`,
  );
}
