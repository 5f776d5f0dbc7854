/**
 * Applies the candidate filter to text with escapes and control characters, each of which it would otherwise report.
 *
 * An automaton copies the visible text with one branch for every four bytes. A state is a bit offset. The table entry
 * of a byte holds, at each state's offset, the next state and a bit that is set if the byte is visible. A shift uses
 * only the low five bits of its count, so a transition is a single shift.
 *
 * @module
 */
import { ESC, LINE_FEED } from "../bytes.ts";
import { FILTER_TAIL_BYTES } from "./candidate_filter.ts";
import {
  BACKSPACE,
  CARRIAGE_RETURN,
  isControlByte,
  isStringIntroducer,
  MAX_ESCAPE_BYTES,
  SPACE,
} from "./escape_bounds.ts";
import type { MatchInput } from "./match.ts";
import type { PatternIndex } from "./pattern_index.ts";

/** `STOPPED` is the offset of the sign bit, which every entry has, so no transition leaves it. */
const TEXT = 0, AFTER_RETURN = 6, AFTER_ESC = 12, INTERMEDIATE = 18, CONTROL_SEQUENCE = 24, STOPPED = 31;

const STATE_MASK = 31, VISIBLE_SHIFT = 5, VISIBLE = 1 << VISIBLE_SHIFT;

/** Escapes end as in `findEscapeEnd`. The automaton stops at a control string, and where text may be overwritten. */
function getTransition(state: number, byte: number): number {
  if (state === AFTER_RETURN) return byte === LINE_FEED ? TEXT | VISIBLE : STOPPED;
  if (state === TEXT || byte < SPACE || byte > 0x7e) {
    if (byte === ESC) return AFTER_ESC;
    if (byte === BACKSPACE) return STOPPED;
    if (byte === CARRIAGE_RETURN) return AFTER_RETURN | VISIBLE;
    return isControlByte(byte) && byte !== LINE_FEED ? TEXT : TEXT | VISIBLE;
  }
  if (state === CONTROL_SEQUENCE) {
    return byte < 0x40 ? state : "CDG".includes(String.fromCharCode(byte)) ? STOPPED : TEXT;
  }
  if (state === AFTER_ESC && byte === 0x5b) return CONTROL_SEQUENCE;
  if (state === AFTER_ESC && isStringIntroducer(byte)) return STOPPED;
  return byte < 0x30 ? INTERMEDIATE : TEXT;
}

const TRANSITIONS = new Int32Array(256);

function fillTransitions(): void {
  TRANSITIONS.fill(1 << STOPPED);
  for (let state = TEXT; state <= CONTROL_SEQUENCE; state += 6) {
    for (let byte = 0; byte < 256; byte++) TRANSITIONS[byte] |= getTransition(state, byte) << state;
  }
}

/** The input of one copy. The automaton does not count an escape's bytes, so a block cannot hold an overlong one. */
const BLOCK_BYTES = MAX_ESCAPE_BYTES;

/** The visible text of the current block. */
const text = new Uint8Array(BLOCK_BYTES + FILTER_TAIL_BYTES), textPairs = new Uint16Array(text.buffer);

/** For each number of words that were read, the length of their text, shifted left by 5, and the state after them. */
const checkpoints = new Int32Array(BLOCK_BYTES / 4 + 1);

function getTextLength(wordCount: number): number {
  return checkpoints[wordCount] >> 5;
}

function isInText(wordCount: number): boolean {
  return (checkpoints[wordCount] & STATE_MASK) === TEXT;
}

/** Copies the visible text of up to `maxWordCount` 4-byte words from `start` on. Returns the number of words read. */
function copyVisibleText(view: DataView, start: number, maxWordCount: number): number {
  const indexMask = BLOCK_BYTES - 1;
  let state = TEXT, length = 0, wordCount = 0;
  while (wordCount < maxWordCount) {
    const word = view.getInt32(start + 4 * wordCount, true);
    text[length & indexMask] = word;
    length = length + ((state = TRANSITIONS[word & 0xff] >> state) >> VISIBLE_SHIFT & 1) | 0;
    text[length & indexMask] = word >> 8;
    length = length + ((state = TRANSITIONS[word >> 8 & 0xff] >> state) >> VISIBLE_SHIFT & 1) | 0;
    text[length & indexMask] = word >> 16;
    length = length + ((state = TRANSITIONS[word >> 16 & 0xff] >> state) >> VISIBLE_SHIFT & 1) | 0;
    text[length & indexMask] = word >> 24;
    length = length + ((state = TRANSITIONS[word >>> 24] >> state) >> VISIBLE_SHIFT & 1) | 0;
    if ((state & STATE_MASK) === STOPPED) break;
    checkpoints[++wordCount] = length << 5 | state & STATE_MASK;
  }
  return wordCount;
}

/**
 * Tests whether the word at `wordStart`, at which the automaton stopped, is binary output: non-ASCII bytes divide it
 * and its neighbours into runs that are shorter than any secret. Returns the index of such a byte after it, or -1.
 */
function findBinaryEnd({ data, limit }: MatchInput, start: number, wordStart: number, minAsciiLength: number): number {
  let index = wordStart - 1;
  while (index >= start && data[index] <= 0x7f) index--;
  for (let runLength = 0; index >= start && index < limit && runLength < minAsciiLength; index++) {
    const byte = data[index];
    if (byte === ESC) break;
    if (byte > 0x7f && index >= wordStart + 3) return index;
    runLength = byte > 0x7f ? 0 : runLength + Number(byte >= SPACE);
  }
  return -1;
}

/**
 * Returns the range of `input` around its first candidate from `start` on, with `radiusBytes` of visible text before
 * it. `start` and the range's start are outside any escape. The automaton's stop and the input's end are candidates.
 */
export function findVisibleCandidate(
  { filter, minAsciiLength }: PatternIndex,
  input: MatchInput,
  view: DataView,
  start: number,
  radiusBytes: number,
): [start: number, end: number] {
  if (TRANSITIONS[0] === 0) fillTransitions();
  while (true) {
    const maxWordCount = Math.min(BLOCK_BYTES, input.limit - start) >> 2;
    const wordCount = copyVisibleText(view, start, maxWordCount), length = getTextLength(wordCount);
    const binaryEnd = wordCount < maxWordCount
      ? findBinaryEnd(input, start, start + 4 * wordCount, minAsciiLength)
      : -1;
    // With this padding, the filter does not report the end of the text.
    const paddedLength = binaryEnd < 0 ? length : length + FILTER_TAIL_BYTES;
    for (let index = length; index < paddedLength; index++) text[index] = 0xff;
    const candidate = filter.findCandidate(textPairs, 0, paddedLength);
    if (binaryEnd >= 0 && candidate >= length) {
      start = binaryEnd;
      continue;
    }
    let lastWord = wordCount;
    while (getTextLength(lastWord) > candidate + FILTER_TAIL_BYTES) lastWord--;
    let firstWord = lastWord;
    while (firstWord > 0 && (getTextLength(firstWord) > candidate - radiusBytes || !isInText(firstWord))) firstWord--;
    const isEndOfBlock = wordCount === BLOCK_BYTES / 4 && candidate + FILTER_TAIL_BYTES > length;
    if (!isEndOfBlock || firstWord < wordCount / 2) return [start + 4 * firstWord, start + 4 * (lastWord + 1)];
    start += 4 * firstWord;
  }
}
