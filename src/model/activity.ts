/** What a live run is doing. `waiting` means that it cannot continue until someone types. */
export const ACTIVITY_STATES = ["working", "waiting", "suspended", "unknown"] as const;

/** What a waiting run asks for. `auth` includes a line that is read with echo off, and `prompt` is any other input. */
export const WAITING_KINDS = ["permission", "question", "auth", "prompt"] as const;

/** The evidence for an activity. */
export const ACTIVITY_SOURCES = ["program", "kernel", "screen", "pattern"] as const;

/** The maximum length of `Activity.prompt`. */
export const MAX_PROMPT_LENGTH = 2000;

/** A live run's activity. `Time` is milliseconds since the epoch in a record, and ISO 8601 in a report. */
export interface Activity<Time = number> {
  /** What the run is doing. */
  state: "working" | "waiting" | "suspended" | "unknown";
  /** Null unless the run is waiting. */
  kind: "permission" | "question" | "auth" | "prompt" | null;
  /** The question's text, masked. Null unless the run is waiting. */
  prompt: string | null;
  /** Null if the state is unknown. */
  source: "program" | "kernel" | "screen" | "pattern" | null;
  /** When this state began. Each question has its own value, so it also identifies the question. */
  since: Time;
}
