/**
 * Splits a range of a supervisor's log into events. There is a boundary every {@linkcode CHUNK_BYTES}, moved back to
 * the start of the character or escape sequence that it falls in. One row can therefore describe any amount of output,
 * and always expands to the same events.
 *
 * @module
 */
import { getCompletePrefixLength, LOOKBEHIND_BYTES } from "../../text/escapes.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import type { LogFileReader } from "../state/log_file_reader.ts";
import { listRetainedRanges, type OffsetRange } from "../state/log_segments.ts";

/** The nominal distance between two chunk boundaries. */
export const CHUNK_BYTES = 32 * 1024;

/** One chunk of a range, or one gap that replaces the chunks up to `lastIndex`. */
export interface LogChunk {
  offset: number;
  /** Bytes are valid only until the next call into this module. */
  output: OutputChunk;
  lastIndex: number;
}

const sharedBuffer = new Uint8Array(CHUNK_BYTES + LOOKBEHIND_BYTES);

/** Returns the highest offset in [`minOffset`, `offset`] that splits no character or escape sequence. */
export function findChunkBoundary(reader: LogFileReader, minOffset: number, offset: number): number {
  const from = Math.max(minOffset, offset - LOOKBEHIND_BYTES);
  const precedingBytes = readExactRange(reader, from, offset);
  return precedingBytes ? from + getCompletePrefixLength(precedingBytes) : offset;
}

/** Reads the chunk of `range` at the zero-based `index`. */
export function readChunk(reader: LogFileReader, runDirectory: string, range: OffsetRange, index: number): LogChunk {
  const getNominalStart = (chunkIndex: number): number => Math.min(range.end, range.start + chunkIndex * CHUNK_BYTES);
  const from = Math.max(range.start, getNominalStart(index) - LOOKBEHIND_BYTES), to = getNominalStart(index + 1);
  const bytes = readExactRange(reader, from, to);
  if (bytes) {
    const start = getCompletePrefixLength(bytes.subarray(0, getNominalStart(index) - from));
    const end = to === range.end ? bytes.length : getCompletePrefixLength(bytes);
    return { offset: from + start, output: bytes.subarray(start, end), lastIndex: index };
  }
  const retainedStart = Math.min(
    range.end,
    listRetainedRanges(runDirectory).find(({ end }) => end > to)?.start ?? range.end,
  );
  const chunkCount = Math.ceil((range.end - range.start) / CHUNK_BYTES);
  const firstRetainedIndex = Math.ceil((retainedStart + LOOKBEHIND_BYTES - range.start) / CHUNK_BYTES);
  const nextIndex = Math.min(chunkCount, Math.max(index + 1, firstRetainedIndex));
  const gapStart = findChunkBoundary(reader, range.start, getNominalStart(index));
  const gapEnd = nextIndex === chunkCount
    ? range.end
    : findChunkBoundary(reader, range.start, getNominalStart(nextIndex));
  return { offset: gapStart, output: { gap: gapEnd - gapStart }, lastIndex: nextIndex - 1 };
}

/** Reads [`from`, `to`) into `sharedBuffer`, or returns undefined if any byte of that range is missing. */
function readExactRange(reader: LogFileReader, from: number, to: number): Uint8Array | undefined {
  for (let length = 0; length < to - from;) {
    const chunk = reader.read(from + length, sharedBuffer.subarray(length, to - from));
    if (!(chunk instanceof Uint8Array) || chunk.length === 0) return undefined;
    length += chunk.length;
  }
  return sharedBuffer.subarray(0, to - from);
}
