import { findMarkIndex, type TimeMark, type TimeMarkPage } from "../../model/time_marks.ts";
import { EMPTY_BYTES, toBytes } from "../../text/bytes.ts";
import type { LineBatch } from "../../text/rendering/line_batch.ts";

/** Finds when lines were printed, which is when they were last changed or finished. It caches one page of marks. */
export class TimeLookup {
  readonly #readPage: (offset: number) => Promise<TimeMarkPage>;
  #marks: TimeMark[] = [];
  /** `#marks` is complete for the offsets in [`#start`, `#end`). */
  #start = 0;
  #end = 0;

  constructor(readPage: (offset: number) => Promise<TimeMarkPage>) {
    this.#readPage = readPage;
  }

  /** Returns the time of each line that ends at one of `endOffsets`, or null where none was recorded. */
  async getLineTimes(endOffsets: readonly number[]): Promise<(number | null)[]> {
    const times: (number | null)[] = [], logBytes = endOffsets.reduce((a, b) => Math.max(a, b), 0);
    let markIndex = -1;
    for (const endOffset of endOffsets) {
      const offset = Math.max(0, endOffset - 1);
      if (offset < this.#start || offset >= this.#end) {
        const { marks, next } = await this.#readPage(offset);
        // The last page may grow, but not below output that has already been read.
        [this.#marks, this.#start, this.#end] = [marks, Math.min(offset, marks[0]?.[0] ?? offset), next ?? logBytes];
      }
      const marks = this.#marks;
      // Consecutive lines usually share a mark.
      if (!(marks[markIndex]?.[0] <= offset && offset < (marks[markIndex + 1]?.[0] ?? Infinity))) {
        markIndex = findMarkIndex(marks.length, (index) => marks[index][0], offset);
      }
      times.push(marks[markIndex]?.[1] ?? null);
    }
    return times;
  }
}

/** The length of the longest ISO 8601 time, with a space. */
const PREFIX_BYTES = 28;

/** Prefixes rendered lines with their times. */
export class LineTimestamper {
  readonly #lookup: TimeLookup;
  readonly #onMissingTime: () => void;
  #isAtLineStart = true;

  /** A line with no recorded time gets no prefix, and is reported to `onMissingTime`. */
  constructor(lookup: TimeLookup, onMissingTime: () => void) {
    [this.#lookup, this.#onMissingTime] = [lookup, onMissingTime];
  }

  /** Returns the lines of `batch`, each after its ISO 8601 UTC time and a space. */
  async formatBatch(batch: LineBatch): Promise<Uint8Array> {
    const endOffsets: number[] = [];
    for (let index = 0; index < batch.count; index++) endOffsets.push(batch.getEndOffset(index));
    const times = await this.#lookup.getLineTimes(endOffsets), { buffer } = batch;
    const output = new Uint8Array(batch.bytes.length + batch.count * PREFIX_BYTES);
    let length = 0, prefix = EMPTY_BYTES, prefixTime: number | undefined;
    for (let index = 0; index < batch.count; index++) {
      const time = times[index], start = batch.getLineStart(index), end = batch.getLineStart(index + 1);
      if (time === null) this.#onMissingTime();
      else if (this.#isAtLineStart) {
        if (time !== prefixTime) [prefix, prefixTime] = [toBytes(`${new Date(time).toISOString()} `), time];
        output.set(prefix, length);
        length += prefix.length;
      }
      for (let position = start; position < end;) output[length++] = buffer[position++];
      this.#isAtLineStart = batch.isTerminated(index);
    }
    return output.subarray(0, length);
  }
}
