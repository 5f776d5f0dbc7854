// deno-lint-ignore-file no-control-regex -- escapes are this module's subject
import type { TerminalSize } from "../model/run.ts";
import type { TerminalModes } from "./terminal_modes.ts";

/** Sequences that a terminal answers: attributes, status, modes, version, keyboard, window, colours, capabilities. */
const QUERY =
  /^\x1b(?:\[(?:[>=]?0?c|\??\d+n|\??\d+\$p|>0?q|\?u|\?\d+m|(?:1[1345689]|2[01])(?:;\d+)?t)$|\][\w;]*;\?[\x07\x1b]|P[+$]q)/;

/** Returns whether a terminal replies to the sequence `escape`. */
export function isQuery(escape: string): boolean {
  return QUERY.test(escape);
}

/** Returns whether `query` requests the cursor position, which requires an emulator. */
export function isCursorQuery(query: string): boolean {
  return query === "\x1b[6n" || query === "\x1b[?6n";
}

/** Returns the reply to the cursor position `query`. `row` and `col` are 1-based. */
export function formatCursorReply(query: string, row: number, col: number): string {
  return `${query.slice(0, -2)}${row};${col}R`;
}

/** Returns the reply to `query` of a VT100 with white text on black, or "" if it sends none. */
export function getQueryReply(query: string, modes: TerminalModes, size: TerminalSize): string {
  if (/^\x1b\[0?c$/.test(query)) return "\x1b[?1;2c";
  if (/^\x1b\[>0?c$/.test(query)) return "\x1b[>0;276;0c";
  if (query === "\x1b[5n") return "\x1b[0n";
  if (query === "\x1b[18t") return `\x1b[8;${size.rows};${size.cols}t`;
  const [, prefix, mode] = /^\x1b\[(\??)(\d+)\$p$/.exec(query) ?? [];
  if (mode) {
    const isEnabled = prefix ? modes.isEnabled(Number(mode)) : undefined;
    return `\x1b[${prefix}${mode};${isEnabled === undefined ? 0 : isEnabled ? 1 : 2}$y`;
  }
  const [, colour, terminator] = /^\x1b\](1[012]);\?(.*)$/.exec(query) ?? [];
  return colour ? `\x1b]${colour};rgb:${colour === "11" ? "0000/0000/0000" : "ffff/ffff/ffff"}${terminator}` : "";
}
