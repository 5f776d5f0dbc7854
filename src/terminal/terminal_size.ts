import { RunwatchError } from "../model/errors.ts";
import type { TerminalSize } from "../model/run.ts";
import { MAX_TERMINAL_CELLS } from "./screen_state.ts";

/**
 * Parses a size written as `120x35`, `120X35`, `120×35` or `120,35`.
 *
 * @throws {RunwatchError} `usage`, if `text` is malformed or out of range.
 */
export function parseTerminalSize(text: string): TerminalSize {
  const [cols, rows] = /^(\d+)\s*[x×*,]\s*(\d+)$/i.exec(text.trim())?.slice(1).map(Number) ?? [];
  if ([cols, rows].every((count) => count >= 2 && count <= MAX_TERMINAL_CELLS)) return { cols, rows };
  throw new RunwatchError(
    "usage",
    `Invalid terminal size "${text}": expected COLSxROWS such as 120x35, each from 2 to ${MAX_TERMINAL_CELLS}.`,
  );
}
