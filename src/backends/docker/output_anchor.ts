/**
 * A rotated engine log does not start at offset 0, and its entries have no offsets. An anchor is a hash of the last
 * recorded bytes of a stream, by which an adopting supervisor finds its position in such a log.
 *
 * @module
 */
import type { OutputStreamName } from "../../supervisor/job.ts";
import { RecordFile } from "../../supervisor/recording/replay_checkpoint.ts";
import { concatBytes, EMPTY_BYTES, LINE_FEED } from "../../text/bytes.ts";

/** The length and the hash of a range of bytes. */
export type WindowHash = [length: number, hash: number];

/** The hashes of the `WINDOW_BYTES` before stream offset `offset`, and of the last line in them. */
export type OutputAnchor = [offset: number, window: WindowHash, lastLine: WindowHash];

/** The maximum length of an anchor's window. */
export const WINDOW_BYTES = 512;

/** An anchor is at a line end, because the engine logs a partial line only when it has this length. */
const MAX_PARTIAL_LINE_BYTES = 16 << 10;

const HASH_MULTIPLIER = 0x01000193;

function hashWindow(bytes: Uint8Array): WindowHash {
  let hash = 0;
  for (const byte of bytes) hash = Math.imul(hash, HASH_MULTIPLIER) + byte | 0;
  return [bytes.length, hash];
}

/** Returns the end offset of each range in `chunks` that has the given length and hash, using a rolling hash. */
export function* findWindowEnds(chunks: Iterable<Uint8Array>, [length, expectedHash]: WindowHash): Generator<number> {
  let leadingFactor = 1, hash = 0, offset = 0, ringIndex = 0;
  for (let count = 0; count < length; count++) leadingFactor = Math.imul(leadingFactor, HASH_MULTIPLIER);
  const ring = new Uint8Array(length);
  for (const chunk of chunks) {
    for (let index = 0; index < chunk.length; index++) {
      hash = Math.imul(hash, HASH_MULTIPLIER) + chunk[index] - Math.imul(ring[ringIndex], leadingFactor) | 0;
      ring[ringIndex] = chunk[index];
      if (++ringIndex === length) ringIndex = 0;
      if (hash === expectedHash && offset + index + 1 >= length) yield offset + index + 1;
    }
    offset += chunk.length;
  }
}

/** Keeps the anchors of an attempt's streams in the run directory. */
export class AnchorTracker implements Disposable {
  readonly anchors: { attempt: number; stdout?: OutputAnchor; stderr?: OutputAnchor };
  readonly #path: string;
  readonly #file: RecordFile<AnchorTracker["anchors"]>;
  /** The last bytes of each stream, and the offset after them. */
  readonly #tails = { stdout: { bytes: EMPTY_BYTES, end: 0 }, stderr: { bytes: EMPTY_BYTES, end: 0 } };

  constructor(runDirectory: string, attempt: number) {
    this.#file = new RecordFile(this.#path = `${runDirectory}/anchor`, attempt);
    this.anchors = this.#file.previous ?? { attempt };
  }

  /** Advances the anchor of `stream` into `bytes`, which start at `offset`. */
  trackOutput(bytes: Uint8Array, stream: OutputStreamName, offset: number): void {
    const tail = this.#tails[stream], anchorOffset = this.anchors[stream]?.[0] ?? 0;
    const getWindow = (end: number): Uint8Array =>
      concatBytes([
        tail.end === offset ? tail.bytes : EMPTY_BYTES,
        bytes.subarray(Math.max(0, end - WINDOW_BYTES), end),
      ]).subarray(-WINDOW_BYTES);
    const isLongLine = offset + bytes.length - anchorOffset > MAX_PARTIAL_LINE_BYTES;
    const end = bytes.lastIndexOf(LINE_FEED) + 1 || (isLongLine ? bytes.length : 0);
    if (end > 0 && offset + end > anchorOffset) {
      const window = getWindow(end), lastLine = window.subarray(window.subarray(0, -1).lastIndexOf(LINE_FEED) + 1);
      this.anchors[stream] = [offset + end, hashWindow(window), hashWindow(lastLine)];
      this.#file.saveValue(this.anchors);
    }
    this.#tails[stream] = { bytes: getWindow(bytes.length), end: offset + bytes.length };
  }

  /** Deletes the file, whose hashes cover unmasked output. Call it once all output is recorded. */
  removeFile(): Promise<void> {
    return Deno.remove(this.#path);
  }

  [Symbol.dispose](): void {
    this.#file[Symbol.dispose]();
  }
}
