import type { Activity } from "./activity.ts";
import { RunwatchError } from "./errors.ts";

/** Input to type into a run: `text`, then Enter if `appendEnter` is set, then `keys`. */
export interface TypedInput {
  text?: string;
  /** Key names such as `Enter`, `Up` or `ctrl-c`. */
  keys?: readonly string[];
  /** Default: true, unless there are `keys`. */
  appendEnter?: boolean;
  /** Refuses the input unless the run is still waiting on the question with this `Activity.since`, in milliseconds. */
  questionSince?: number;
  /** The timeout for unread input, after which the rest is discarded. Default: {@linkcode DEFAULT_INPUT_TIMEOUT_MS}. */
  stallTimeoutMs?: number;
}

/** The default of `TypedInput.stallTimeoutMs`. */
export const DEFAULT_INPUT_TIMEOUT_MS = 10_000;

/** The maximum size of `TypedInput.text` in UTF-8. */
export const MAX_INPUT_BYTES = 4 << 20;

/** The interval between the pings on a forwarded run's input connection. */
export const INPUT_PING_INTERVAL_MS = 10_000;

/** @throws {RunwatchError} `refused`, if `questionSince` is set and `activity` is not that question. */
export function assertQuestionIsOpen({ questionSince }: TypedInput, activity: Activity | undefined): void {
  if (questionSince === undefined || (activity?.state === "waiting" && activity.since === questionSince)) return;
  throw new RunwatchError("refused", "Cannot send input: the run is no longer waiting on that question.");
}
