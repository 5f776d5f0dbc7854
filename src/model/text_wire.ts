/**
 * The queries and replies of the registry's `/lines`, `/search`, `/steps` and `/screen` routes.
 *
 * @module
 */
import type { StyleSpan } from "../text/rendering/text_style.ts";
import type { TerminalSize } from "./run.ts";

/** Selects lines. `tail` takes precedence over `offset`, and `offset` over `from`. */
export type LinesQuery = {
  /** The number of the first line. Default: 1. */
  from?: number;
  /** Starts at the first line with output after this log offset. */
  offset?: number;
  /** Selects this many last lines, without waiting for the index. */
  tail?: number;
  /** Default: 200. At most 5,000. */
  limit?: number;
};

/** One rendered line. */
export interface WireLine {
  /** The line number from 1, as `runwatch grep` prints it. Null in a `tail` of a log that is not yet indexed. */
  line: number | null;
  /** The log offset at which the line began. */
  offset: number;
  /** The log offset after the last byte that changed or ended the line. */
  endOffset: number;
  text: string;
  styles?: StyleSpan[];
  /** When the line was printed, in ISO 8601 UTC, or null if that is unknown. */
  at: string | null;
  /** `text` is only the start of a very long line. */
  truncated?: true;
  /** Set on the marker line that starts this attempt. */
  attempt?: number;
  /** Set on the marker line for this many discarded bytes. */
  gap?: number;
}

/** The reply of `/lines`. It has fewer lines than requested if they are large. */
export interface LinesReply {
  lines: WireLine[];
  /** The number of lines in the first `logBytes`, or null until they are indexed. */
  total: number | null;
  /** The lines up to this number have left the screen. Later ones can still change while the run is live. */
  final: number;
  indexedBytes: number;
  logBytes: number;
  /** The size of the output that the store has deleted. When it changes, so do the line numbers. */
  discardedBytes: number;
  /** Whether a full-screen program has the screen at `logBytes`, or null until that is indexed. */
  fullScreen: boolean | null;
}

/** A search of the rendered lines. */
export type LineSearchQuery = {
  /** Literal text, or with `regex` a JavaScript regular expression. */
  q: string;
  regex?: boolean;
  ignoreCase?: boolean;
  /** The first line to search: the `next` of the previous page. Default: 1. */
  from?: number;
  /** Default: 100. At most 1,000. */
  limit?: number;
};

/** A line that matches. */
export interface SearchMatch {
  line: number;
  /** The log offset at which the line began. */
  offset: number;
  /** The line, or the part of a long one around the match. */
  text: string;
  /** The range of the first match in `text`, in UTF-16 code units. */
  start: number;
  end: number;
}

/** The reply of `/search`. A page ends after a time limit, so it can be empty although `next` is set. */
export interface SearchReply {
  matches: SearchMatch[];
  /** The `from` of the next page, or null at the end of the log. */
  next: number | null;
}

/** A step, which precedes the output from log offset `offset` on. */
export interface WireStep {
  seq: number;
  step: string;
  message: string;
  at: string;
  offset: number;
}

/** The reply of `/steps`. A page can be empty although `next` is set. */
export interface StepsReply {
  steps: WireStep[];
  /** The `after` of the next page, or null after the last event. */
  next: number | null;
}

/** The reply of `/screen`. */
export interface ScreenReply {
  /** What `logs --screen` prints. */
  text: string;
  /** Escape sequences that draw the screen, scrollback, cursor and modes in a reset terminal of `size`. */
  serialized: string;
  size: TerminalSize;
  /** Whether the alternate screen is active. */
  fullScreen: boolean;
  /** The log offset from which output continues `serialized`. */
  offset: number;
  attempt: number;
}
