import { writeAllSync } from "../../os/write_all.ts";
import type { OutputStreamName } from "../../supervisor/job.ts";
import { concatBytes, EMPTY_BYTES, LINE_FEED } from "../../text/bytes.ts";
import { findWindowEnds, type OutputAnchor, WINDOW_BYTES } from "./output_anchor.ts";

/** The position of a snapshot's streams in the attempt's output. */
export interface SnapshotAlignment {
  /** The stream offset of the snapshot's first byte. It is negative if the engine has expanded earlier bytes. */
  startOffsets: Record<OutputStreamName, number>;
  /** False if output may be missing before the first unrecorded byte of the snapshot. */
  isComplete: boolean;
}

/** Returns the number of line feeds in `bytes`. */
export function countLineFeeds(bytes: Uint8Array): number {
  let count = 0;
  for (let index = 0; index < bytes.length; index++) if (bytes[index] === LINE_FEED) count++;
  return count;
}

/** A copy of the engine's log, which rotation cannot change. It is unmasked, so its file has no name. */
export class LogSnapshot implements Disposable {
  readonly byteCounts = { stdout: 0, stderr: 0 };
  lineCount = 0;
  readonly #file: Deno.FsFile;
  readonly #chunks: { stream: OutputStreamName; position: number; length: number; isAssumed?: boolean }[] = [];

  constructor(directory: string) {
    const path = Deno.makeTempFileSync({ dir: directory });
    this.#file = Deno.openSync(path, { read: true, write: true });
    Deno.removeSync(path);
  }

  /** The size of both streams. */
  get byteCount(): number {
    return this.byteCounts.stdout + this.byteCounts.stderr;
  }

  /** Appends `bytes` to `stream`. */
  appendOutput(bytes: Uint8Array, stream: OutputStreamName): void {
    if (bytes.length === 0) return;
    this.#chunks.push({ stream, position: this.byteCount, length: bytes.length });
    this.byteCounts[stream] += bytes.length;
    this.lineCount += countLineFeeds(bytes);
    writeAllSync(this.#file, bytes);
  }

  /** Ends `stream` with a line feed that the output may not have. An anchor can include it. */
  assumeLineFeed(stream: OutputStreamName): void {
    this.appendOutput(Uint8Array.of(LINE_FEED), stream);
    this.#chunks.at(-1)!.isAssumed = true;
  }

  /** Yields the chunks in the order in which they were appended. */
  *readChunks(): Generator<{ stream: OutputStreamName; bytes: Uint8Array; isAssumed?: boolean }> {
    for (const { stream, position, length, isAssumed } of this.#chunks) {
      const bytes = new Uint8Array(length);
      this.#file.seekSync(position, Deno.SeekMode.Start);
      for (let index = 0; index < length;) index += this.#file.readSync(bytes.subarray(index))!;
      yield { stream, bytes, isAssumed };
    }
  }

  /**
   * Locates the snapshot in the output, of which `recordedOffsets` bytes are recorded. If the position is ambiguous, it
   * selects the one that repeats no output.
   */
  alignWithAnchor(
    anchors: Partial<Record<OutputStreamName, OutputAnchor>>,
    recordedOffsets: Record<OutputStreamName, number>,
    { mayBeRotated, isExact }: { mayBeRotated: boolean; isExact: boolean },
  ): SnapshotAlignment {
    const startOffsets = { stdout: 0, stderr: 0 };
    let isAmbiguous = false, hasUnknownStart = mayBeRotated, hasFoundAnchor = false;
    for (const stream of ["stdout", "stderr"] as const) {
      const anchor = anchors[stream];
      if (!anchor) continue;
      const [offset, window, lastLine] = anchor;
      let matchCount = 0, matchEnd = 0;
      for (matchEnd of findWindowEnds(this.#readStream(stream), window)) {
        matchCount++;
        if (matchEnd !== offset || mayBeRotated) continue;
        matchCount = 1;
        break;
      }
      if (matchCount === 0) {
        // The log may start inside the anchor's window.
        let firstBytes = EMPTY_BYTES;
        for (const bytes of this.#readStream(stream)) {
          if ((firstBytes = concatBytes([firstBytes, bytes])).length >= WINDOW_BYTES) break;
        }
        for (const end of findWindowEnds([firstBytes.subarray(0, WINDOW_BYTES)], lastLine)) {
          if ((firstBytes[end - lastLine[0] - 1] ?? LINE_FEED) === LINE_FEED) {
            [matchCount, matchEnd] = [matchCount + 1, end];
          }
        }
      }
      if (matchCount > 0) startOffsets[stream] = offset - matchEnd;
      else startOffsets[stream] = recordedOffsets[stream] - (isExact ? 0 : this.byteCounts[stream]);
      isAmbiguous ||= matchCount > 1 || (matchCount === 0 && !isExact);
      hasUnknownStart ||= matchCount === 0;
      hasFoundAnchor ||= matchCount > 0;
    }
    // A log that has the anchor of one stream has all later output of both.
    return { startOffsets, isComplete: !isAmbiguous && (hasFoundAnchor || !hasUnknownStart) };
  }

  [Symbol.dispose](): void {
    this.#file.close();
  }

  *#readStream(stream: OutputStreamName): Generator<Uint8Array> {
    for (const chunk of this.readChunks()) if (chunk.stream === stream) yield chunk.bytes;
  }
}
