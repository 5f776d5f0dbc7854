import { concatBytes, EMPTY_BYTES, LINE_FEED, toText } from "../../text/bytes.ts";

/** The arguments of `logs` that produce the parser's input. */
export const LOG_ENTRY_ARGS = ["--timestamps", "--details"];

/** An entry starts with its time, a space, its empty details and another space. */
const HEADER_BYTES = 32;
const HEADER_PATTERN = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z {2}$/;

/** The engine splits a longer line into entries of this size, which all have the same time. */
const MAX_ENTRY_BYTES = 16 << 10;

const SPACE = 32, LETTER_Z = 90;

/**
 * Restores a stream from the entries of docker's `local` log driver. Before 23.0, docker omits the line feed after the
 * last entry of a long line, so that entry ends at the next header.
 */
export class LogEntryParser {
  #pendingBytes: Uint8Array = EMPTY_BYTES;
  /** Whether the next entry continues a long line. */
  #isContinuation = false;
  /** A rotated log may start inside a long line. */
  #isFirstEntry = true;

  /** Returns the output in the entries that `chunk` completes. */
  push(chunk: Uint8Array): Uint8Array {
    const data = concatBytes([this.#pendingBytes, chunk]);
    // The output is compacted in place: each entry loses a header and gains at most a line feed.
    let index = 0, outputLength = 0;
    // Text with no header is the client's error message.
    while (index + HEADER_BYTES <= data.length && data[index + HEADER_BYTES - 3] === LETTER_Z) {
      const start = index + HEADER_BYTES, limit = start + MAX_ENTRY_BYTES;
      const lineEnd = data.indexOf(LINE_FEED, start) + 1 || Infinity;
      const nextHeader = this.#isContinuation || this.#isFirstEntry
        ? findHeader(data, index, Math.min(lineEnd, limit))
        : Infinity;
      const end = Math.min(lineEnd, limit, nextHeader);
      // A header that starts just before `limit` must be complete to be found.
      if (end + (this.#isContinuation && end === limit && end !== lineEnd ? HEADER_BYTES : 0) > data.length) break;
      data.copyWithin(outputLength, start, end);
      outputLength += end - start;
      if (end === nextHeader) data[outputLength++] = LINE_FEED;
      this.#isContinuation = end !== lineEnd && end !== nextHeader;
      this.#isFirstEntry = false;
      index = end;
    }
    this.#pendingBytes = data.subarray(index);
    return data.subarray(0, outputLength);
  }

  /** Returns the output in the last entry, and whether that entry is the end of a long line. */
  flush(): { bytes: Uint8Array; endsLongLine: boolean } {
    const bytes = this.#pendingBytes.subarray(HEADER_BYTES);
    return {
      bytes,
      endsLongLine: this.#isContinuation && this.#pendingBytes.length > 0 && bytes.length < MAX_ENTRY_BYTES,
    };
  }
}

/** Returns the index of the first header after the one at `headerIndex` and before `limit`, or Infinity. */
function findHeader(data: Uint8Array, headerIndex: number, limit: number): number {
  const currentHeader = toText(data.subarray(headerIndex, headerIndex + HEADER_BYTES));
  const end = Math.min(limit, data.length - HEADER_BYTES + 1);
  for (let index = headerIndex + HEADER_BYTES; index < end; index++) {
    if (data[index + HEADER_BYTES - 3] !== LETTER_Z || data[index + HEADER_BYTES - 1] !== SPACE) continue;
    const header = toText(data.subarray(index, index + HEADER_BYTES));
    if (HEADER_PATTERN.test(header) && header >= currentHeader) return index;
  }
  return Infinity;
}
