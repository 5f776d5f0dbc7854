import { LineBatch } from "../../text/rendering/line_batch.ts";
import type { LinePattern } from "./line_pattern.ts";

/** A longer line is searched in windows of about this size, which bounds the memory of a search. */
export const MAX_WINDOW_BYTES = 16 << 20;

/** Consecutive windows share this many bytes, so a match up to this length is inside one of them. */
const OVERLAP_BYTES = 1 << 20;

/** Whole lines, or one window of a line, and the pattern to apply to them. It is valid until the next is requested. */
export interface SearchBatch {
  batch: LineBatch;
  pattern: LinePattern;
}

/** Joins the parts in which a renderer emits a long line, so that a match can span them. */
export class LongLineJoiner {
  readonly #pattern: LinePattern;
  /** Between calls it has no lines, only the bytes of the open line. */
  readonly #joined = new LineBatch();
  #openLine?: { offset: number; endOffset: number; hasEarlierWindow: boolean };

  constructor(pattern: LinePattern) {
    this.#pattern = pattern;
  }

  /** Yields the lines that `batch` terminates, and retains an unterminated one. */
  *push(batch: LineBatch): Generator<SearchBatch> {
    let terminatedCount = 0;
    while (terminatedCount < batch.count && batch.isTerminated(terminatedCount)) terminatedCount++;
    if (!this.#openLine && terminatedCount === batch.count) return yield { batch, pattern: this.#pattern };

    const joined = this.#joined;
    for (let index = 0; index < batch.count; index++) {
      if (joined.length - joined.getLineStart(joined.count) >= MAX_WINDOW_BYTES) yield* this.#emitWindow();
      const bytes = batch.buffer.subarray(batch.getLineStart(index), batch.getLineStart(index + 1));
      joined.reserveBytes(bytes.length);
      joined.buffer.set(bytes, joined.length);
      joined.length += bytes.length;
      this.#openLine ??= { offset: batch.getOffset(index), endOffset: 0, hasEarlierWindow: false };
      this.#openLine.endOffset = batch.getEndOffset(index);
      if (batch.isTerminated(index)) yield* this.#closeLine();
    }
    yield* this.#emitLines(this.#pattern);
  }

  /** Yields the unterminated last line, if there is one. */
  *end(): Generator<SearchBatch> {
    if (this.#openLine) yield* this.#closeLine();
    yield* this.#emitLines(this.#pattern);
  }

  *#closeLine(): Generator<SearchBatch> {
    const { offset, endOffset, hasEarlierWindow } = this.#openLine!;
    this.#openLine = undefined;
    this.#joined.addLine(this.#joined.length, offset, endOffset);
    if (hasEarlierWindow) yield* this.#emitLines(excludeEdges(this.#pattern, { start: true, end: false }));
  }

  /** Yields the open line's bytes so far, and retains the last `OVERLAP_BYTES` of them. */
  *#emitWindow(): Generator<SearchBatch> {
    yield* this.#emitLines(this.#pattern);
    const joined = this.#joined, line = this.#openLine!;
    let overlapStart = joined.length - OVERLAP_BYTES;
    while (joined.buffer[overlapStart] >> 6 === 0b10) overlapStart--;
    const overlap = joined.buffer.slice(overlapStart, joined.length);
    joined.addLine(joined.length, line.offset, line.endOffset);
    yield* this.#emitLines(excludeEdges(this.#pattern, { start: line.hasEarlierWindow, end: true }));
    joined.buffer.set(overlap);
    joined.length = overlap.length;
    line.hasEarlierWindow = true;
  }

  *#emitLines(pattern: LinePattern): Generator<SearchBatch> {
    if (this.#joined.count === 0) return;
    yield { batch: this.#joined, pattern };
    this.#joined.clear();
  }
}

/** Returns `pattern` without the matches that touch the given edges of a window, where `^`, `$` and `\b` are wrong. */
function excludeEdges({ regex, literal }: LinePattern, { start, end }: { start: boolean; end: boolean }): LinePattern {
  return {
    regex: new RegExp(`${start ? "(?<=.)" : ""}(?:${regex.source})${end ? "(?=.)" : ""}`, regex.flags),
    literal,
  };
}
