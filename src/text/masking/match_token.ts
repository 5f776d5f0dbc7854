import { ESC, LINE_FEED, toText } from "../bytes.ts";
import {
  BACKSPACE,
  CARRIAGE_RETURN,
  findEscapeEnd,
  getSequenceFinal,
  isControlByte,
  isDigit,
  MAX_GUTTER_SPACES,
  SPACE,
} from "./escape_bounds.ts";
import type { CompleteMatch, MatchInput, MatchResult } from "./match.ts";
import type { TokenFormat } from "./token_formats.ts";

/** The number of bytes before a token that {@linkcode isAtWordStart} reads. */
export const LOOKBEHIND_BYTES = 32;

/** A token is cut at this many bytes, escapes included. */
const MAX_TOKEN_BYTES = 16 << 10;

/** The longest body that is released after a pause, as in `sk-learn`. */
const MAX_RELEASED_BODY_LENGTH = 8;

/** A token wraps again only after a row of at least this many of its characters. */
const MIN_ROW_LENGTH = 40;

/** Distinguishes a token that a line feed wraps from two ordinary lines. */
const RANDOM_BODY = /^(?=.*\d)(?=(?:[^A-Z]*[A-Z]){4})/;

/** Matches text that ends in a separator, which may be escaped as in JSON or a URL, or in a terminal escape. */
// deno-lint-ignore no-control-regex
const WORD_SEPARATOR = /$(?<=^|[^A-Za-z\d]|\\[nrt]|%[\dA-F]{2}|(?:\x1b|\\u001b)[[(]?[0-?]*[0-~])/;

/** Returns whether the byte at `index` starts a word. */
export function isAtWordStart(data: Uint8Array, index: number): boolean {
  return WORD_SEPARATOR.test(toText(data.subarray(Math.max(0, index - LOOKBEHIND_BYTES), index)));
}

/** Extends `prefix`, a match of a prefix of `format`, over the token's body, across escapes and wraps. */
export function matchTokenBody(
  { data, limit, isFinal }: MatchInput,
  prefix: CompleteMatch,
  format: TokenFormat,
): MatchResult {
  const maxEnd = prefix.end + MAX_TOKEN_BYTES;
  const characterEnds: number[] = [];
  const { issuedLength = format.minLength } = format;
  /** The length of the body at the first line break that may be a wrap. */
  let firstLineLength = -1;
  // While `gutterBudget` is positive, digits and spaces after the latest wrap, at `wrapLength`, may be a gutter.
  let gutterBudget = 0, wrapLength = 0;
  // Backspaces erase characters from `editedBody` only. An erased token was displayed, so it is masked too.
  let body = "", editedBody = "", index = prefix.end, isOpen = true;
  for (; index < limit && (isOpen = index < maxEnd); index++) {
    const byte = data[index], character = String.fromCharCode(byte), isLongEnough = body.length >= format.minLength;
    let startsRow = false;
    if (format.alphabet.test(character)) {
      if (!isDigit(byte)) gutterBudget = 0;
      body += character;
      editedBody += character;
      characterEnds[body.length - 1] = index + 1;
    } else if (byte === ESC) {
      const end = findEscapeEnd(data, index, limit);
      if (end < 0) break;
      const final = getSequenceFinal(data, index, end);
      startsRow = final === "H";
      // vim wraps by repeating the row's last character. After another cursor movement, the text is probably a word.
      if (startsRow && data[index - 1] === data[index - 2] && toText(data.subarray(end - 3, end)) === ";1H") {
        editedBody = editedBody.slice(0, -1);
      } else if (isLongEnough && !"mK".includes(final)) {
        isOpen = startsRow && body.length < issuedLength;
        if (isOpen && firstLineLength < 0) firstLineLength = body.length;
      }
      index = end - 1;
    } else if (byte === SPACE && gutterBudget > 0) {
      gutterBudget--;
      editedBody = editedBody.slice(0, editedBody.length - (body.length - wrapLength));
      body = body.slice(0, wrapLength);
    } else if (byte === SPACE || byte === CARRIAGE_RETURN) {
      // A wrap is a space that is overwritten, or a character that is printed again after a carriage return.
      if (index + 1 >= limit) break;
      const nextByte = data[index + 1], isAfterSpace = data[index - 1] === SPACE;
      if (byte === SPACE) isOpen = nextByte === CARRIAGE_RETURN || nextByte === BACKSPACE;
      else if (nextByte === LINE_FEED || nextByte === CARRIAGE_RETURN) isOpen = body.length < issuedLength;
      else if (nextByte === data[index - 1] && !isAfterSpace) characterEnds[Math.max(0, body.length - 1)] = ++index + 1;
      else isOpen = isAfterSpace || !isLongEnough;
    } else if (byte === BACKSPACE) {
      startsRow = data[index - 1] === SPACE;
      if (!startsRow) editedBody = editedBody.slice(0, -1);
    } else if (byte === LINE_FEED) {
      startsRow = true;
      isOpen = body.length < issuedLength && (firstLineLength < 0 || body.length - wrapLength >= MIN_ROW_LENGTH);
      if (isOpen && firstLineLength < 0) firstLineLength = body.length;
    } else {
      const repeatsPrefixEnd = index === prefix.end && byte === data[index - 1];
      isOpen = isControlByte(byte) || repeatsPrefixEnd;
    }
    if (!isOpen) break;
    if (startsRow) [gutterBudget, wrapLength] = [MAX_GUTTER_SPACES, body.length];
  }
  const scannedLength = body.length, isWrapped = body.length >= issuedLength && RANDOM_BODY.test(body);
  if (firstLineLength >= 0 && !isWrapped) body = editedBody = body.slice(0, firstLineLength);
  const length = editedBody !== body && getTokenLength(editedBody, format) > 0
    ? body.length
    : getTokenLength(body, format);
  if (isOpen && !isFinal) {
    const isReleasable = scannedLength <= MAX_RELEASED_BODY_LENGTH ||
      (length === 0 && [SPACE, LINE_FEED].includes(data[limit - 1]));
    return { isComplete: false, start: prefix.start, isReleasable };
  }
  return length > 0 ? { ...prefix, end: characterEnds[length - 1] } : undefined;
}

/** Returns the length of the part of `body` that belongs to a token, which is 0 if it is not one. */
function getTokenLength(body: string, { minLength, pattern }: TokenFormat): number {
  if (body.length < minLength) return 0;
  return pattern ? pattern.exec(body)?.[0].length ?? 0 : body.length;
}
