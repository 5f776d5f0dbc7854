import { EMPTY_BYTES } from "../../text/bytes.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import { getActiveSegmentStart, inspectActiveSegment, statLog } from "./log_segments.ts";
import { ignoreNotFound } from "./state_directory.ts";

/** The buffer size for sequential reads of a log file. */
export const READ_BUFFER_BYTES = 256 << 10;

/** Reads a run's log files by offset, concurrently with appends and rotations. It has at most one file open. */
export class LogFileReader implements Disposable {
  readonly #runDirectory: string;
  #openSegment?: { file: Deno.FsFile; start: number };

  constructor(runDirectory: string) {
    this.#runDirectory = runDirectory;
  }

  /** Returns the offset after the last byte written so far. */
  getEndOffset(): number {
    return statLog(this.#runDirectory).bytes;
  }

  /**
   * Reads from `offset` into `buffer` and returns the filled prefix, which is empty only at the end of the log. If the
   * byte at `offset` was discarded, returns the size of the gap up to the next retained byte.
   */
  read(offset: number, buffer: Uint8Array): OutputChunk {
    const openSegmentBytes = this.#readOpenSegment(offset, buffer);
    if (openSegmentBytes.length > 0) return openSegmentBytes;
    const { segments, active } = inspectActiveSegment(this.#runDirectory, (path) => {
      this.#closeSegment();
      return (this.#openSegment = { file: Deno.openSync(path), start: 0 });
    });
    const activeStart = getActiveSegmentStart(segments);
    if (active) active.start = activeStart;
    if (offset >= activeStart) return this.#readOpenSegment(offset, buffer);
    for (const { path, start, next } of segments) {
      if (start > offset) return { gap: start - offset };
      if (next <= offset) continue;
      this.#closeSegment();
      this.#openSegment = ignoreNotFound(() => ({ file: Deno.openSync(path), start }));
      const bytes = this.#readOpenSegment(offset, buffer);
      if (bytes.length > 0) return bytes;
    }
    return { gap: activeStart - offset };
  }

  /** Yields the output in [`from`, `to`), up to the end of the log. Each chunk is a view of `buffer`, which is reused. */
  *readRange(
    from: number,
    to: number,
    buffer: Uint8Array = new Uint8Array(Math.min(READ_BUFFER_BYTES, Math.max(0, to - from))),
  ): Generator<OutputChunk> {
    while (from < to) {
      const chunk = this.read(from, buffer.subarray(0, Math.min(buffer.length, to - from)));
      const length = chunk instanceof Uint8Array ? chunk.length : Math.min(chunk.gap, to - from);
      if (length === 0) return;
      from += length;
      yield chunk instanceof Uint8Array ? chunk : { gap: length };
    }
  }

  [Symbol.dispose](): void {
    this.#closeSegment();
  }

  #closeSegment(): void {
    this.#openSegment?.file.close();
    this.#openSegment = undefined;
  }

  #readOpenSegment(offset: number, buffer: Uint8Array): Uint8Array {
    const segment = this.#openSegment;
    if (!segment || offset < segment.start) return EMPTY_BYTES;
    segment.file.seekSync(offset - segment.start, Deno.SeekMode.Start);
    return buffer.subarray(0, segment.file.readSync(buffer) ?? 0);
  }
}
