import { ESC } from "../bytes.ts";
import { CANDIDATE_BLOCK_BYTES } from "./candidate_filter.ts";
import { BACKSPACE, findEscapeEnd, isStringIntroducer } from "./escape_bounds.ts";
import type { CompleteMatch, MatchInput, MatchResult } from "./match.ts";
import { matchLiteral, MAX_STALL_BYTES, MAX_STRAY_BYTES } from "./match_literal.ts";
import { matchPrivateKey } from "./match_private_key.ts";
import { isAtWordStart, matchTokenBody } from "./match_token.ts";
import { ByteFlag, hashTrigram, type Pattern, type PatternIndex } from "./pattern_index.ts";
import { findVisibleCandidate } from "./visible_text.ts";

/** How far before a candidate a secret may start. */
const CANDIDATE_RADIUS_BYTES = 40;

/** A scan reads at least a block of the filter, and the first bytes of a secret that starts at its end. */
const MIN_SCAN_BYTES = CANDIDATE_BLOCK_BYTES + 8;

/** Shorter input is read without the candidate filter. */
const MIN_FILTERED_BYTES = 512;

/** The search of visible text starts at this many visible bytes before the position, if they are within the distance. */
const OVERLAP_COUNT = 4, MAX_OVERLAP_DISTANCE = 256;

/** A known value of this length is the whole token, so the token's format is not tried. */
const MIN_TOKEN_BYTES = 20;

/** The final bytes of the control sequences that move the cursor back over text. */
const CURSOR_BACK = 0x44, CURSOR_TO_COLUMN = 0x47;

/** The final byte of the control sequence with which vim starts a row, after it has repeated a character. */
const CURSOR_POSITION = 0x48;

/** The visible bytes before a wrap that may be less than a secret's trigram: two of its bytes and a wrap mark. */
const WRAPPED_PREFIX_COUNT = 3;

/** The number of recent visible bytes whose indices are kept. It is a power of 2. */
const HISTORY_LENGTH = 16;

/** A typed array would allocate native memory for each chunk. */
const EMPTY_HISTORY: readonly number[] = Array.from({ length: HISTORY_LENGTH }, () => 0);

/**
 * Finds the secrets in one buffer. It reads single bytes only around the filter's candidates and at the end.
 */
export class SecretScanner {
  /** In no particular order, and possibly overlapping or repeated. */
  readonly matches: CompleteMatch[] = [];
  /** The `completedPart` of the first partial match that has one. */
  openMatch?: CompleteMatch;
  /** The index from which bytes depend on later input. */
  holdStart: number;
  /** The index up to which held bytes may be released after a pause. */
  releasableEnd: number;
  /** The index from which the next scan must read again. */
  rescanStart: number;
  readonly #index: PatternIndex;
  readonly #input: MatchInput;
  /** A ring of the indices of the latest visible bytes. */
  readonly #history: number[] = EMPTY_HISTORY.slice();
  #visibleCount = 0;
  /** The value of `#visibleCount` up to which every visible byte has been tried as the start of a secret. */
  #triedCount = 0;
  /** The latest three visible bytes. */
  #window = 0;
  /** The latest call of `#scanBytes` read an escape or a control character other than a line ending. */
  #hasReadInvisibleByte = false;
  #view?: DataView;

  /** Scans `input` from `start` on. `input.data` must start at the start of its buffer. */
  constructor(index: PatternIndex, input: MatchInput, start: number) {
    this.#index = index;
    this.#input = input;
    const { data, limit } = input;
    this.holdStart = this.releasableEnd = this.rescanStart = limit;
    const pairs = limit - start >= MIN_FILTERED_BYTES && !index.hasInvisibleByte
      ? new Uint16Array(data.buffer, 0, limit >> 1)
      : undefined;
    let position = this.#scanBytes(start, pairs ? start + MIN_SCAN_BYTES : limit);
    while (pairs && position < limit) {
      const [scanStart, scanEnd] = this.#findCandidate(pairs, position);
      if (scanStart > position) {
        position = scanStart;
        this.#triedCount = this.#visibleCount;
        this.#window = 0;
      }
      position = this.#scanBytes(position, Math.max(scanEnd, position + MIN_SCAN_BYTES));
    }
    if (!input.isFinal) this.#scanEnd();
  }

  /** Returns the range to read around the next candidate from `position` on. */
  #findCandidate(pairs: Uint16Array, position: number): [start: number, end: number] {
    const { data, limit } = this.#input;
    if (this.#hasReadInvisibleByte) {
      // A secret may start in the latest visible bytes, and continue after an escape.
      const overlapStart = this.#history[(this.#visibleCount - OVERLAP_COUNT) & (HISTORY_LENGTH - 1)];
      if (position - overlapStart > MAX_OVERLAP_DISTANCE) return [position, position];
      this.#view ??= new DataView(data.buffer);
      return findVisibleCandidate(this.#index, this.#input, this.#view, overlapStart, CANDIDATE_RADIUS_BYTES);
    }
    // A secret may start in the latest two bytes, and a short one is sampled with the byte before it.
    const candidate = this.#index.filter.findCandidate(pairs, position - 3, limit);
    return [candidate - CANDIDATE_RADIUS_BYTES, candidate + MIN_SCAN_BYTES];
  }

  /** Reads the bytes from `position` to at least `end`. Returns the index after the last. */
  #scanBytes(position: number, end: number): number {
    const { data, limit } = this.#input, { trigramFlags, byteFlags } = this.#index, history = this.#history;
    let window = this.#window, count = this.#visibleCount, readFlags = 0;
    for (end = Math.min(end, limit); position < end;) {
      const byte = data[position], flags = byteFlags[byte];
      if (flags >= ByteFlag.control) {
        if (flags & ByteFlag.irregularStart) this.#tryPatterns(position);
        if (flags & ByteFlag.control) {
          if (byte === ESC) readFlags |= ByteFlag.inert;
          this.#visibleCount = count;
          position = this.#scanControl(position);
          continue;
        }
      }
      // In binary output a branch on `increment` would be mispredicted.
      const increment = flags & ByteFlag.visible;
      readFlags |= flags;
      history[count & (HISTORY_LENGTH - 1)] = position++;
      count += increment;
      window = (window << (increment << 3) | byte & -increment) & 0xffffff;
      if ((trigramFlags[hashTrigram(window)] & increment) !== 0 && window > 0xffff) {
        this.#tryPatterns(history[(count - 3) & (HISTORY_LENGTH - 1)], window);
      }
    }
    this.#hasReadInvisibleByte = (readFlags & ByteFlag.inert) !== 0;
    this.#window = window;
    this.#visibleCount = count;
    return position;
  }

  /** Reads the control character or the escape at `start`, and returns the index after it. */
  #scanControl(start: number): number {
    const { data, limit, isFinal } = this.#input, byte = data[start];
    // After an erasure, a repeated character or a gutter, the window does not hold a secret's first three bytes.
    if (byte !== ESC) {
      if (byte === BACKSPACE) this.#tryRecentBytes(MAX_STRAY_BYTES + 2);
      else this.#tryRecentBytes(WRAPPED_PREFIX_COUNT);
      return start + 1;
    }
    const end = findEscapeEnd(data, start, limit);
    if (end < 0) this.rescanStart = Math.min(this.rescanStart, start);
    if (start + 2 < limit && isStringIntroducer(data[start + 1])) {
      const contentInput = { data, limit: end < 0 ? limit : end, isFinal: isFinal || end >= 0 };
      const content = new SecretScanner(this.#index, contentInput, start + 2);
      for (const match of content.matches) this.matches.push({ ...match, scanStart: start });
      if (end < 0) {
        this.holdStart = Math.min(this.holdStart, content.holdStart);
        this.releasableEnd = Math.min(this.releasableEnd, content.releasableEnd);
      }
    } else if (end > 0 && (data[end - 1] === CURSOR_BACK || data[end - 1] === CURSOR_TO_COLUMN)) {
      this.#tryRecentBytes(MAX_STRAY_BYTES + 2);
    } else if (end > 0 && data[end - 1] === CURSOR_POSITION && data[start - 1] === data[start - 2]) {
      this.#tryRecentBytes(WRAPPED_PREFIX_COUNT);
    }
    return end < 0 ? limit : end;
  }

  /** Handles the visible bytes at the end of the input, at which a secret may start that later input completes. */
  #scanEnd(): void {
    // Before the last two bytes, a secret can only start with a typing error, which holds nothing until it is erased.
    const firstCount = Math.max(this.#triedCount, this.#visibleCount - MAX_STRAY_BYTES - 2);
    for (let count = firstCount; count < this.#visibleCount - 2; count++) {
      const start = this.#history[count & (HISTORY_LENGTH - 1)];
      if (this.#input.limit - start <= MAX_STALL_BYTES) this.rescanStart = Math.min(this.rescanStart, start);
    }
    this.#tryRecentBytes(2);
  }

  #tryRecentBytes(maxCount: number): void {
    // Stray characters are ASCII, and at most two bytes of a secret precede them. This skips most attempts in binary output.
    for (let count = 1; count < maxCount - 2; count++) {
      if (this.#input.data[this.#history[(this.#visibleCount - count) & (HISTORY_LENGTH - 1)]] > 0x7f) {
        maxCount = count + 1;
      }
    }
    for (
      let count = Math.max(this.#triedCount, this.#visibleCount - maxCount);
      count < this.#visibleCount;
      count++
    ) {
      this.#tryPatterns(this.#history[count & (HISTORY_LENGTH - 1)]);
    }
    this.#triedCount = this.#visibleCount;
  }

  /** Tries the patterns that start with `trigram`, or else with the byte at `start`. */
  #tryPatterns(start: number, trigram = -1): void {
    const patterns = this.#index.patternsByFirstByte[this.#input.data[start]];
    if (!patterns) return;
    let isKnownToken = false, isWordStart: boolean | undefined;
    for (const pattern of patterns) {
      if (trigram >= 0 && pattern.trigram !== trigram) continue;
      if (pattern.format && isKnownToken) return;
      let match = matchLiteral(this.#input, start, pattern);
      if (match && pattern.format) {
        match = matchFormat(this.#input, match, pattern.format, isWordStart ??= isAtWordStart(this.#input.data, start));
      }
      if (!match) continue;
      if (match.isComplete) {
        this.matches.push(match);
        isKnownToken ||= pattern.bytes.length >= MIN_TOKEN_BYTES && !pattern.format;
        continue;
      }
      this.openMatch ??= match.completedPart;
      this.rescanStart = Math.min(this.rescanStart, start);
      this.holdStart = Math.min(this.holdStart, match.start);
      if (!match.isReleasable) this.releasableEnd = Math.min(this.releasableEnd, match.start);
    }
  }
}

/** Extends `match`, which is of the prefix of `format`. */
function matchFormat(
  input: MatchInput,
  match: NonNullable<MatchResult>,
  format: NonNullable<Pattern["format"]>,
  isWordStart: boolean,
): MatchResult {
  if (format !== "pem" && !isWordStart) {
    if (!format.isDistinctive) return undefined;
    // The prefix stays visible, so that the end of an ordinary word is never held.
    match = { ...match, start: match.isComplete ? match.end : input.limit };
  }
  // A prefix is public.
  if (!match.isComplete) return { ...match, isReleasable: true };
  return format === "pem" ? matchPrivateKey(input, match) : matchTokenBody(input, match, format);
}
