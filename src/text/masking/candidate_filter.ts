import { LINE_FEED } from "../bytes.ts";
import { CARRIAGE_RETURN, isControlByte } from "./escape_bounds.ts";

/** A run of this many bytes contains three aligned pairs. */
export const SPAN_BYTES = 7;

/** A table entry has a field of this many bits for each of three consecutive pairs. Each bit is a bucket of spans. */
const BUCKET_COUNT = 10, LAST_FIELD_MASK = 0x3ff << 20;

/** Spans with wildcards are kept apart by length and alignment, so that their wildcards do not combine. */
const CONTROL_BUCKET = 0, RETURN_BUCKET = 1, FIRST_TINY_BUCKET = 2, FIRST_SHORT_BUCKET = 4, FIRST_FULL_BUCKET = 6;

/**
 * Skips text that can contain no secret, with one table lookup for every two bytes and one branch for every sixteen.
 * It is a bucketed shift-or filter over aligned byte pairs. It reports each span that was added, each control
 * character other than a tab or a line ending, and rarely anything else.
 */
export class CandidateFilter {
  /** Indexed by a little-endian pair. After construction, a bit is clear if the pair is in that field's bucket. */
  readonly #table = new Int32Array(1 << 16);
  /** The bits that every entry has. */
  #wildcardBits = 0;
  #fullSpanCount = 0;

  /** Of each span, only the first `SPAN_BYTES` bytes are used. */
  constructor(spans: Uint8Array[]) {
    for (const span of spans) this.#addSpan(span);
    for (let byte = 0; byte < 0x80; byte++) {
      if (!isControlByte(byte) || byte === LINE_FEED) continue;
      this.#addPairs(CONTROL_BUCKET, [byte]);
      this.#addPairs(byte === CARRIAGE_RETURN ? RETURN_BUCKET : CONTROL_BUCKET, [undefined, byte]);
    }
    const table = this.#table, wildcardBits = this.#wildcardBits;
    for (let pair = 0; pair < table.length; pair++) table[pair] = ~(table[pair] | wildcardBits);
    // Exempts CRLF, at both alignments.
    table[CARRIAGE_RETURN | LINE_FEED << 8] |= 1 << CONTROL_BUCKET;
    for (let byte = 0; byte < 256; byte++) table[LINE_FEED | byte << 8] |= 1 << BUCKET_COUNT + RETURN_BUCKET;
  }

  /**
   * Returns an index at most {@linkcode CANDIDATE_BLOCK_BYTES} before the first candidate from `start` on. `pairs` is a
   * little-endian view of the text. Within {@linkcode FILTER_TAIL_BYTES} of `limit`, every index is a candidate.
   */
  findCandidate(pairs: Uint16Array, start: number, limit: number): number {
    const table = this.#table, lastIndex = limit - FILTER_TAIL_BYTES >> 1;
    let index = start >> 1;
    if (index > lastIndex) return start;
    // A bit in the last field of `state` is clear if the latest three pairs are in its bucket. The loop is unrolled.
    let state = table[pairs[index]] << BUCKET_COUNT | table[pairs[index + 1]];
    for (; index <= lastIndex; index += 8) {
      let misses = state = state << BUCKET_COUNT | table[pairs[index + 2]];
      misses &= state = state << BUCKET_COUNT | table[pairs[index + 3]];
      misses &= state = state << BUCKET_COUNT | table[pairs[index + 4]];
      misses &= state = state << BUCKET_COUNT | table[pairs[index + 5]];
      misses &= state = state << BUCKET_COUNT | table[pairs[index + 6]];
      misses &= state = state << BUCKET_COUNT | table[pairs[index + 7]];
      misses &= state = state << BUCKET_COUNT | table[pairs[index + 8]];
      misses &= state = state << BUCKET_COUNT | table[pairs[index + 9]];
      if ((~misses & LAST_FIELD_MASK) !== 0) break;
    }
    return 2 * index;
  }

  #addSpan(span: Uint8Array): void {
    const bytes = [...span.subarray(0, SPAN_BYTES)];
    if (bytes.length === SPAN_BYTES) {
      const bucket = FIRST_FULL_BUCKET + this.#fullSpanCount++ % (BUCKET_COUNT - FIRST_FULL_BUCKET);
      this.#addPairs(bucket, bytes);
      this.#addPairs(bucket, bytes.slice(1));
    } else {
      const bucket = bytes.length <= 4 ? FIRST_TINY_BUCKET : FIRST_SHORT_BUCKET;
      this.#addPairs(bucket, bytes);
      this.#addPairs(bucket + 1, [undefined, ...bytes]);
    }
  }

  /** Adds the first six of `bytes` to `bucket`. An undefined byte is a wildcard. */
  #addPairs(bucket: number, bytes: (number | undefined)[]): void {
    for (let field = 0; field < 3; field++) {
      const bit = 1 << field * BUCKET_COUNT + bucket, first = bytes[2 * field], second = bytes[2 * field + 1];
      if (first === undefined && second === undefined) this.#wildcardBits |= bit;
      else if (first !== undefined && second !== undefined) this.#table[first | second << 8] |= bit;
      else for (let byte = 0; byte < 256; byte++) this.#table[(first ?? byte) | (second ?? byte) << 8] |= bit;
    }
  }
}

/** The size of the block in which {@linkcode CandidateFilter.findCandidate} finds a candidate. */
export const CANDIDATE_BLOCK_BYTES = 16;

/** The number of bytes that the filter reads to test one block. */
export const FILTER_TAIL_BYTES: number = CANDIDATE_BLOCK_BYTES + 4;
