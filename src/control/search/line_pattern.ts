import { parsePattern, translatePattern } from "../../model/user_pattern.ts";
import { toBytes, toText } from "../../text/bytes.ts";
import type { LineBatch } from "../../text/rendering/line_batch.ts";
import { runMatcher } from "../text/run_matcher.ts";
import { loadText, mayContain } from "./byte_scanner.ts";

/** What to search for in each line. */
export interface SearchQuery {
  /** A JavaScript regular expression, in which POSIX classes such as `[[:digit:]]` also work. */
  pattern: string;
  /** `pattern` is literal text. */
  isLiteral?: boolean;
  ignoresCase?: boolean;
  /** A match must not adjoin a letter, a digit or `_`. */
  matchesWords?: boolean;
}

/** A compiled {@linkcode SearchQuery}. */
export interface LinePattern {
  regex: RegExp;
  /** Bytes that every matching line contains, if they are known. */
  literal?: Uint8Array;
}

/** Returns the longest literal text that every match of the regular expression `source` contains, or "". */
function findRequiredText(source: string): string {
  if (/[|([{]|\\[a-zA-Z\d]/.test(source.replace(/\\[\WdDsSwWbB]/g, ""))) return "";
  let longest = "", current = "";
  for (const [token, atom, quantifier] of source.matchAll(/(\\.|.)([*+?]*)/gs)) {
    current = quantifier || /^(?:[.^$]|\\\w)$/.test(atom) ? "" : current + token.at(-1);
    if (current.length > longest.length) longest = current;
  }
  return longest;
}

/**
 * Compiles `query`.
 *
 * @throws {RunwatchError} `usage`, if `pattern` is not a regular expression.
 */
export function compilePattern({ pattern, isLiteral, ignoresCase, matchesWords }: SearchQuery): LinePattern {
  const source = isLiteral ? RegExp.escape(pattern) : translatePattern(pattern), flags = ignoresCase ? "is" : "s";
  let regex = parsePattern(source, flags);
  if (matchesWords) regex = new RegExp(String.raw`(?<!\w)(?:${source})(?!\w)`, flags);
  const text = isLiteral ? pattern : findRequiredText(source);
  // Invalid UTF-8 renders as U+FFFD, so the log need not contain that character's bytes.
  const hasLiteral = text && !ignoresCase && text.isWellFormed() && !text.includes("\ufffd");
  return { regex, literal: hasLiteral ? toBytes(text) : undefined };
}

/** Returns the indexes of the lines of `text` that match `pattern`. */
function matchLines(pattern: RegExp, text: string): number[] {
  const indexes: number[] = [];
  // Without anchors, groups and quantifiers, one test of all the lines is equivalent and much faster.
  if (!/[$^(*+{]/.test(pattern.source) && !pattern.test(text)) return indexes;
  for (let index = 0, start = 0; start < text.length; index++) {
    const next = text.indexOf("\n", start) + 1 || text.length + 1;
    if (pattern.test(text.slice(start, next - 1))) indexes.push(index);
    start = next;
  }
  return indexes;
}

/**
 * Returns the indexes of the matching lines in `batch`, of which only the last may be unterminated. A slow pattern does
 * not block the event loop.
 */
export async function findMatchingLines(
  batch: LineBatch,
  { regex, literal }: LinePattern,
  signal?: AbortSignal,
): Promise<number[]> {
  if (batch.count === 0 || (literal && !mayContain(loadText(batch.bytes), literal))) return [];
  return await runMatcher(matchLines, regex, toText(batch.bytes), signal);
}
