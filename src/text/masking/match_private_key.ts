import { ESC, LINE_FEED } from "../bytes.ts";
import { findEscapeEnd, isControlByte } from "./escape_bounds.ts";
import type { CompleteMatch, MatchInput, MatchResult } from "./match.ts";

/** The text with which a PEM block starts. */
export const PEM_PREFIX = "-----BEGIN ";

/** The limit for a key, with its line prefixes and escapes. A 16,384-bit RSA key has 12.6 KB. */
const MAX_KEY_BYTES = 32 << 10;

const LABEL = /^[A-Z\d ]*PRIVATE KEY(?: BLOCK)?-----/, PARTIAL_LABEL = /^[A-Z\d ]{0,40}-{0,4}$/;
const FOOTER = /-----END [A-Z\d ]+-----/;

const BASE64_RUN = /[A-Za-z\d+/]{32,}=*/g, PARTIAL_MATERIAL = /[A-Za-z\d+/]{12}=*$/;

/** Random base64 has 41% uppercase letters. A path or an identifier rarely has this share, with a digit too. */
const MIN_UPPERCASE_SHARE = 0.15;

/** Returns the index after the last run of key material in `line`, or 0. */
function findMaterialEnd(line: string): number {
  const match = [...line.matchAll(BASE64_RUN)].findLast(([run]) =>
    /[a-z]/.test(run) && /\d/.test(run) && run.replace(/[^A-Z]/g, "").length >= MIN_UPPERCASE_SHARE * run.length
  );
  return match ? match.index + match[0].length : 0;
}

/** Lines without key material: headers and an empty line at the start, and a short line and a checksum at the end. */
const MAX_LEADING_LINES = 5, MAX_TRAILING_LINES = 2;

/**
 * Extends `prefix`, a match of {@linkcode PEM_PREFIX}, over a private key. Its lines may have prefixes, or be joined by
 * spaces or `\n` escapes. A key without a footer ends with its last line of key material.
 */
export function matchPrivateKey({ data, limit, isFinal }: MatchInput, prefix: CompleteMatch): MatchResult {
  const scanEnd = Math.min(limit, prefix.end + MAX_KEY_BYTES);
  let line = "", characterEnds: number[] = [];
  let hasLabel = false, keyEnd = -1, otherLineCount = 0, isOpen = !isFinal && scanEnd === limit;
  /** A line after `keyEnd` may be the short last line of the key. */
  let mayHaveLastLine = false;
  for (let index = prefix.end; index <= scanEnd; index++) {
    const byte = index < scanEnd ? data[index] : LINE_FEED;
    if (byte === ESC) {
      const end = findEscapeEnd(data, index, scanEnd);
      index = (end < 0 ? scanEnd : end) - 1;
    } else if (!isControlByte(byte)) {
      line += String.fromCharCode(byte);
      characterEnds.push(index + 1);
    }
    // A footer ends in a hyphen, and may be followed by more text on its line.
    const footer = byte === 0x2d && line.endsWith("-----") ? FOOTER.exec(line.slice(-64)) : null;
    if (byte !== LINE_FEED && !footer) continue;
    hasLabel ||= LABEL.test(line);
    if (!hasLabel) {
      isOpen &&= index === scanEnd && PARTIAL_LABEL.test(line);
      break;
    }
    const materialLength = findMaterialEnd(line);
    if (materialLength) [keyEnd, otherLineCount] = [characterEnds[materialLength - 1], 0];
    else if (!footer && index < scanEnd) otherLineCount++;
    mayHaveLastLine = otherLineCount > 0 && (mayHaveLastLine || (keyEnd >= 0 && PARTIAL_MATERIAL.test(line)));
    if (footer && keyEnd >= 0) keyEnd = index + 1;
    if (footer || otherLineCount > (keyEnd < 0 ? MAX_LEADING_LINES : MAX_TRAILING_LINES)) {
      isOpen = false;
      break;
    }
    if (index < scanEnd) [line, characterEnds] = ["", []];
  }
  const match = keyEnd < 0 ? undefined : { ...prefix, end: keyEnd, isMultiline: true };
  if (!isOpen) return match;
  // A pager's prompt may follow a part of the key. Text that ends the input may instead be the start of its next line.
  const mayHaveNextLine = keyEnd < limit && characterEnds.at(-1) === limit && PARTIAL_MATERIAL.test(line);
  const isReleasable = !mayHaveLastLine && !mayHaveNextLine;
  return { isComplete: false, start: prefix.start, isReleasable, completedPart: match };
}
