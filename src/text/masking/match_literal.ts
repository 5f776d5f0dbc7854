import { ESC, LINE_FEED } from "../bytes.ts";
import {
  BACKSLASH,
  BACKSPACE,
  CARRIAGE_RETURN,
  findEscapeEnd,
  getSequenceCount,
  getSequenceFinal,
  isControlByte,
  isDigit,
  MAX_ESCAPE_BYTES,
  MAX_GUTTER_SPACES,
  SPACE,
} from "./escape_bounds.ts";
import type { MatchInput, MatchResult } from "./match.ts";

/** A byte sequence to mask. */
export interface Literal {
  key: string;
  bytes: Uint8Array;
  /** The number of leading and trailing `bytes` that identify the secret and are not masked. */
  contextLength: number;
  suffixLength: number;
  /** It may continue on another row, after a gutter. */
  isWrappable: boolean;
}

/** The shortest literal that is matched across line feeds. A shorter one could be formed by two ordinary lines. */
export const MIN_WRAPPABLE_BYTES = 14;

/** The most ASCII characters of a typing error, which backspaces then erase. */
export const MAX_STRAY_BYTES = 8;

/** A match is abandoned after this many bytes that do not extend it. */
export const MAX_STALL_BYTES: number = 2 * MAX_ESCAPE_BYTES;

/** The longest prefix of a secret that is released after a pause. */
const MAX_RELEASED_BYTES = 4;

/** A prefix of fewer bytes than this is not held once white space or another character follows it, and stays visible. */
const MIN_HELD_BEFORE_SPACE = 4, MIN_HELD_BEFORE_TEXT = 8;

/**
 * Matches `literal` at `start` as a terminal would display it: across escapes, the wraps of line editors, pagers and
 * editors, and characters that are erased again.
 */
export function matchLiteral({ data, limit, isFinal }: MatchInput, start: number, literal: Literal): MatchResult {
  const { bytes, contextLength } = literal, secretEnd = bytes.length - literal.suffixLength;
  // `column` is the cursor's distance from the first character. The columns from `matchedCount` to it are stray.
  let matchedCount = 0, column = 0, peakCount = 0, maskStart = -1, maskEnd = -1, progressIndex = start;
  let mayRepeat = false, isWrapped = false, isAfterLineFeed = false, isSeparated = false, isWrapMark = false;
  // While `gutterBudget` is positive, only digits and spaces have followed a wrap after `wrapCount` characters.
  let gutterBudget = 0, wrapCount = 0;
  for (let index = start; index < limit; index++) {
    const byte = data[index];
    if (byte === bytes[column] && column <= matchedCount) {
      if (maskStart < 0 && column >= contextLength) maskStart = index;
      mayRepeat &&= byte === bytes[column - 1];
      if (++column > matchedCount) matchedCount = column;
      if (column === secretEnd) maskEnd = index + 1;
      if (matchedCount === bytes.length) {
        if (maskStart < 0 || maskStart >= maskEnd) return undefined;
        return {
          isComplete: true,
          key: literal.key,
          start: maskStart,
          end: maskEnd,
          scanStart: start,
          isMultiline: bytes.includes(LINE_FEED),
        };
      }
      if (matchedCount > peakCount) progressIndex = index;
      peakCount = Math.max(peakCount, matchedCount);
      if (!isDigit(byte) && byte !== SPACE) gutterBudget = 0;
      isAfterLineFeed = isSeparated = false;
      continue;
    }
    if (index - progressIndex > MAX_STALL_BYTES) return undefined;
    let minHeldCount = 0, startsRow = false, returnsCarriage = byte === CARRIAGE_RETURN;
    if (byte === ESC) {
      const end = findEscapeEnd(data, index, limit);
      if (end < 0) break;
      const final = getSequenceFinal(data, index, end);
      if (final === "D") column -= getSequenceCount(data, index);
      // A full-screen program moves the cursor instead of printing a space.
      else if (final === "C" && column === matchedCount && bytes[column] === SPACE) matchedCount = ++column;
      else if (final === "C" && column < matchedCount) column += getSequenceCount(data, index);
      // The program waits for the terminal's reply to a query.
      else if (final === "n" || final === "c") isSeparated = true;
      startsRow = final === "H" && literal.isWrappable;
      returnsCarriage = final === "G";
      index = end - 1;
    } else if (byte === BACKSPACE) {
      startsRow = --column <= matchedCount && data[index - 1] === SPACE && literal.isWrappable;
    } else if (byte === LINE_FEED) {
      if (!literal.isWrappable || isAfterLineFeed || (isWrapped && matchedCount < MIN_WRAPPABLE_BYTES)) {
        return undefined;
      }
      minHeldCount = MIN_HELD_BEFORE_SPACE;
      startsRow = isSeparated = true;
      isAfterLineFeed = isWrapped = true;
    } else if (byte === SPACE && gutterBudget > 0) {
      gutterBudget--;
      column = matchedCount = wrapCount + Number(bytes[wrapCount] === SPACE);
    } else if (mayRepeat && byte === bytes[column - 1]) mayRepeat = false;
    else if (!isControlByte(byte)) {
      if (column < matchedCount) matchedCount = column;
      if (byte > 0x7f || ++column > matchedCount + MAX_STRAY_BYTES) return undefined;
      const isRepeated = byte === data[index - 1] && column === matchedCount + 1;
      isWrapMark = byte === SPACE || byte === BACKSLASH || isRepeated;
      if (!isDigit(byte)) gutterBudget = 0;
      minHeldCount = byte === SPACE || isRepeated || gutterBudget > 0 ? MIN_HELD_BEFORE_SPACE : MIN_HELD_BEFORE_TEXT;
      isSeparated = true;
    }
    if (returnsCarriage || startsRow) {
      // A program forces a wrap with a space, the last character or the next one, and then overwrites that.
      if (column > matchedCount + (isWrapMark ? 1 : 0)) return undefined;
      mayRepeat = column === matchedCount && byte !== LINE_FEED;
      if (column > matchedCount && byte !== LINE_FEED) isSeparated = false;
      column = Math.min(column, matchedCount);
    }
    if (startsRow) [gutterBudget, wrapCount] = [MAX_GUTTER_SPACES, column];
    if (column <= 0) return undefined;
    if (peakCount - contextLength < minHeldCount) maskStart = -1;
  }
  if (isFinal) return undefined;
  const isShort = peakCount - contextLength <= Math.min(MAX_RELEASED_BYTES, (secretEnd - contextLength) / 2);
  return { isComplete: false, start: maskStart < 0 ? limit : maskStart, isReleasable: isShort || isSeparated };
}
