import { LIMITS } from "../model/wire.ts";

/** The smallest batch limit. */
export const MIN_BATCH_BYTES = 256 * 1024;

/** The limit doubles after a faster batch, and halves after one that takes twice as long. */
const TARGET_DURATION_MS = 400;

/** Adapts the size of an upload to its connection: large requests on a fast one, and short requests on a slow one. */
export class BatchSizer {
  /** The maximum output of the next batch. */
  maxBytes: number = 2 * MIN_BATCH_BYTES;

  /** Records that a batch of `byteCount` bytes was acknowledged after `durationMs`. */
  recordBatch(byteCount: number, durationMs: number): void {
    if (durationMs > 2 * TARGET_DURATION_MS) this.maxBytes = Math.max(MIN_BATCH_BYTES, this.maxBytes / 2);
    else if (durationMs < TARGET_DURATION_MS && byteCount > this.maxBytes / 2) {
      this.maxBytes = Math.min(LIMITS.output, this.maxBytes * 2);
    }
  }
}
