/**
 * The file `times` in a run directory maps log offsets to times. It is a sequence of 12-byte records, each an offset
 * and a time in milliseconds since the epoch, as 48-bit big-endian integers. A log may lack the file, or have it only
 * from a later attempt on.
 *
 * @module
 */
import {
  findMarkIndex,
  MAX_PAGE_MARKS,
  type TimeMark,
  type TimeMarkPage,
  toTimeMarkPage,
} from "../../model/time_marks.ts";
import { ignoreNotFound } from "./state_directory.ts";
import { listRetainedRanges } from "./log_segments.ts";

const FIELD_BYTES = 6, RECORD_BYTES = 2 * FIELD_BYTES;

/** Output within this time of a mark shares it. */
const RESOLUTION_MS = 50;

/** From this size on, the marks of discarded output are removed each time the file has doubled. */
const MIN_COMPACTION_BYTES = 64 << 10;

function getIndexPath(runDirectory: string): string {
  return `${runDirectory}/times`;
}

function decodeField(bytes: Uint8Array, start: number): number {
  let value = 0;
  for (let index = start; index < start + FIELD_BYTES; index++) value = value * 256 + bytes[index];
  return value;
}

function encodeMark(mark: TimeMark): Uint8Array {
  return Uint8Array.from(
    { length: RECORD_BYTES },
    (_, index) => mark[Math.floor(index / FIELD_BYTES)] / 256 ** (FIELD_BYTES - 1 - index % FIELD_BYTES),
  );
}

/** Reads a run's time index, as of its construction. */
export class TimeIndexReader implements Disposable {
  /** The number of marks. */
  readonly count: number;
  readonly #file: Deno.FsFile | undefined;

  constructor(runDirectory: string) {
    this.#file = ignoreNotFound(() => Deno.openSync(getIndexPath(runDirectory)));
    this.count = Math.floor((this.#file?.statSync().size ?? 0) / RECORD_BYTES);
  }

  /** Returns the index of the mark that covers `offset`, or -1. */
  findIndex(offset: number): number {
    return findMarkIndex(this.count, (index) => this.readMarks(index, 1)[0][0], offset);
  }

  /** Returns up to `maxCount` marks from `index` on. */
  readMarks(index: number, maxCount: number): TimeMark[] {
    const bytes = new Uint8Array(Math.min(maxCount, this.count - index) * RECORD_BYTES);
    this.#file?.seekSync(index * RECORD_BYTES, Deno.SeekMode.Start);
    return Array.from(
      { length: Math.floor((this.#file?.readSync(bytes) ?? 0) / RECORD_BYTES) },
      (_, count) => [decodeField(bytes, count * RECORD_BYTES), decodeField(bytes, count * RECORD_BYTES + FIELD_BYTES)],
    );
  }

  [Symbol.dispose](): void {
    this.#file?.close();
  }
}

/** Returns the marks in `runDirectory` from the one that covers `offset` on. */
export function readIndexedTimeMarks(runDirectory: string, offset: number): TimeMarkPage {
  using reader = new TimeIndexReader(runDirectory);
  return toTimeMarkPage(reader.readMarks(Math.max(0, reader.findIndex(offset)), MAX_PAGE_MARKS + 1));
}

/** Appends to a run's time index. It never throws: after a failed write, the next output gets the mark. */
export class TimeIndexWriter implements Disposable {
  readonly #runDirectory: string;
  #file?: Deno.FsFile;
  #length = 0;
  #compactionLength = MIN_COMPACTION_BYTES;
  #lastTime = -Infinity;

  constructor(runDirectory: string) {
    this.#runDirectory = runDirectory;
  }

  /** Records that output is written at `offset` at `time`. Call it before the write, so that readers find the mark. */
  recordWrite(offset: number, time: number = Date.now()): void {
    if (Math.abs(time - this.#lastTime) < RESOLUTION_MS) return;
    try {
      const file = this.#file ?? this.#openFile();
      // The position is explicit, so that a partial record is overwritten.
      file.seekSync(this.#length, Deno.SeekMode.Start);
      if (file.writeSync(encodeMark([offset, time])) < RECORD_BYTES) return;
      this.#length += RECORD_BYTES;
      this.#lastTime = time;
      if (this.#length >= this.#compactionLength) this.#removeDiscardedMarks();
    } catch {
      // A full disk must not affect the command.
    }
  }

  [Symbol.dispose](): void {
    this.#file?.close();
    this.#file = undefined;
  }

  #openFile(): Deno.FsFile {
    this.#file = Deno.openSync(getIndexPath(this.#runDirectory), { write: true, create: true, mode: 0o600 });
    this.#length = Math.floor(this.#file.statSync().size / RECORD_BYTES) * RECORD_BYTES;
    return this.#file;
  }

  #removeDiscardedMarks(): void {
    this.#compactionLength = 2 * this.#length;
    const ranges = listRetainedRanges(this.#runDirectory), path = getIndexPath(this.#runDirectory);
    if (ranges.length < 2) return;
    using reader = new TimeIndexReader(this.#runDirectory);
    const bytes = Deno.readFileSync(path);
    let length = 0, copiedCount = 0;
    for (const { start, end } of ranges) {
      const first = Math.max(copiedCount, reader.findIndex(start));
      copiedCount = end === ranges.at(-1)!.end ? reader.count : reader.findIndex(end) + 1;
      bytes.copyWithin(length, first * RECORD_BYTES, copiedCount * RECORD_BYTES);
      length += (copiedCount - first) * RECORD_BYTES;
    }
    Deno.writeFileSync(`${path}.next`, bytes.subarray(0, length), { mode: 0o600 });
    Deno.renameSync(`${path}.next`, path);
    this.#compactionLength = Math.max(MIN_COMPACTION_BYTES, 2 * length);
    this[Symbol.dispose]();
  }
}
