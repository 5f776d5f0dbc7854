import { concatBytes, LINE_FEED, toBytes } from "../text/bytes.ts";
import { formatGapMarker } from "../text/escapes.ts";
import { getChunkLength, type OutputChunk } from "../text/output_chunk.ts";

/**
 * A log representation that is readable by offset. `RunTable` implements it on log files, `SqliteStore` on log files
 * and event rows, and the NATS store on message batches.
 */
export interface LogChunkSource {
  /** Yields the output of run `id` in the offset range [`from`, `to`), and stops early at the end of the log. */
  readOutput(id: string, from: number, to: number): AsyncIterable<OutputChunk> | Iterable<OutputChunk>;
}

/** Lower bound and per-line estimate for the first range that `findLastLinesOffset` scans. */
const MIN_SCAN_BYTES = 16 << 10, ESTIMATED_LINE_BYTES = 64;

/** Reads one run's output by offset, independently of the log representation. It holds no resource between calls. */
export class LogReader {
  readonly #source: LogChunkSource;
  readonly #runId: string;

  constructor(source: LogChunkSource, runId: string) {
    this.#source = source;
    this.#runId = runId;
  }

  /** Yields the bytes and gaps in [`from`, `to`). A chunk is valid only until the next one is requested. */
  readRange(from: number, to: number): AsyncIterable<OutputChunk> | Iterable<OutputChunk> {
    return this.#source.readOutput(this.#runId, from, to);
  }

  /** Yields the bytes in [`from`, `to`), with a marker line for each gap. The caller may retain each chunk. */
  async *readWithGapMarkers(from: number, to: number): AsyncGenerator<Uint8Array> {
    for await (const chunk of this.readRange(from, to)) {
      yield chunk instanceof Uint8Array ? chunk.slice() : toBytes(formatGapMarker(chunk.gap));
    }
  }

  /** Returns the bytes in [`from`, `to`) as one array, omitting gaps. */
  async readRetainedBytes(from: number, to: number): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    for await (const chunk of this.readRange(from, to)) if (chunk instanceof Uint8Array) chunks.push(chunk.slice());
    return concatBytes(chunks);
  }

  /**
   * Returns the offset of the first of the last `lineCount` lines before `endOffset`, or 0 if there are fewer lines.
   * It scans a suffix that grows geometrically, so the cost is proportional to the size of those lines.
   */
  async findLastLinesOffset(lineCount: number, endOffset: number): Promise<number> {
    if (lineCount === 0) return endOffset;
    for (let scanBytes = Math.max(MIN_SCAN_BYTES, lineCount * ESTIMATED_LINE_BYTES);; scanBytes *= 8) {
      const from = Math.max(0, endOffset - scanBytes);
      let lineOffsets: number[] = [], offset = from;
      for await (const chunk of this.readRange(from, endOffset)) {
        if (chunk instanceof Uint8Array) {
          for (let index = 0; (index = chunk.indexOf(LINE_FEED, index) + 1) && offset + index < endOffset;) {
            lineOffsets.push(offset + index);
          }
          if (lineOffsets.length > 2 * lineCount) lineOffsets = lineOffsets.slice(-lineCount);
        }
        offset += getChunkLength(chunk);
      }
      if (lineOffsets.length >= lineCount || from === 0) return lineOffsets.at(-lineCount) ?? 0;
    }
  }
}
