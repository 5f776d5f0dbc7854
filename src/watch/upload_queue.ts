import { createOutputEvents, MAX_EVENT_OUTPUT_BYTES, type UploadItem } from "../client/event_drafts.ts";
import { acquireOutputBuffer } from "../model/output_buffer_pool.ts";
import type { EventDraft } from "../model/wire.ts";
import { EMPTY_BYTES } from "../text/bytes.ts";

/** Queued output with the time at which it was written, or a queued step. `size` counts towards `queuedBytes`. */
type QueueEntry = { size: number } & ({ bytes: Uint8Array; at: number } | { step: EventDraft });

/** Added to the `size` of each entry, so that the memory of many small entries is bounded too. */
const ENTRY_OVERHEAD_BYTES = 256;
/** Steps in dropped output are retained until there are this many retained steps and gaps. */
const MAX_RETAINED_ITEMS = 256;
/** Writes within this period share one timestamp, so that they can share one event or request. */
const TIME_RESOLUTION_MS = 100;

/** A FIFO queue of unsent output and steps, whose oldest output can be replaced with a gap of its size. */
export class UploadQueue {
  /** The memory that the queue's entries use. */
  queuedBytes = 0;
  /** The gaps and steps that replace dropped entries. They precede `#entries`. */
  #retainedItems: (EventDraft | { gap: number })[] = [];
  #entries: QueueEntry[] = [];
  /** Coalesces small writes. Its first `#bufferedBytes` bytes follow `#entries`. */
  #buffer = EMPTY_BYTES;
  #bufferedBytes = 0;
  #timestamp = 0;

  /** Appends a copy of `bytes`, which must end on a character boundary. */
  write(bytes: Uint8Array): void {
    if (bytes.length === 0) return;
    const now = Date.now();
    if (Math.abs(now - this.#timestamp) >= TIME_RESOLUTION_MS) {
      this.#flushBuffer();
      this.#timestamp = now;
    }
    if (this.#bufferedBytes + bytes.length > MAX_EVENT_OUTPUT_BYTES) this.#flushBuffer();
    if (bytes.length > MAX_EVENT_OUTPUT_BYTES) return this.#enqueueOutput(bytes);
    if (this.#buffer === EMPTY_BYTES) this.#buffer = new Uint8Array(MAX_EVENT_OUTPUT_BYTES);
    this.#buffer.set(bytes, this.#bufferedBytes);
    this.#bufferedBytes += bytes.length;
  }

  /** Appends `step` after all output written so far. */
  addStep(step: EventDraft): void {
    this.#flushBuffer();
    this.#enqueueEntry({ step, size: JSON.stringify(step.payload).length });
  }

  /** Dequeues up to `maxBytes`, or one larger entry. Returns no items if the queue is empty. */
  takeBatch(maxBytes: number): { items: UploadItem[]; byteCount: number; hasGap: boolean } {
    this.#flushBuffer();
    const retainedItems = this.#retainedItems.splice(0);
    const items: UploadItem[] = retainedItems.flatMap((item) => "gap" in item ? createOutputEvents(item, false) : item);
    let byteCount = 0, chunks: Uint8Array[] = [];
    const canTakeEntry = (): boolean => byteCount + this.#entries[0]?.size <= maxBytes;
    while (this.#entries.length > 0 && (byteCount === 0 || canTakeEntry())) {
      const entry = this.#dequeueEntry(), [nextEntry] = this.#entries;
      byteCount += entry.size;
      if ("step" in entry) items.push(entry.step);
      else if (chunks.push(entry.bytes) && !(canTakeEntry() && "at" in nextEntry && nextEntry.at === entry.at)) {
        items.push({ bytes: chunks.length === 1 ? chunks[0] : joinChunks(chunks), isTerminal: false, at: entry.at });
        chunks = [];
      }
    }
    return { items, byteCount, hasGap: retainedItems.some((item) => "gap" in item) };
  }

  /** Drops the oldest entries until at most `maxBytes` are queued. */
  shrinkTo(maxBytes: number): void {
    while (this.queuedBytes > maxBytes) {
      const entry = this.#dequeueEntry();
      const lastItem = this.#retainedItems.at(-1);
      if ("step" in entry && this.#retainedItems.length < MAX_RETAINED_ITEMS) this.#retainedItems.push(entry.step);
      else if (lastItem && "gap" in lastItem) lastItem.gap += entry.size;
      else this.#retainedItems.push({ gap: entry.size });
    }
  }

  #flushBuffer(): void {
    if (this.#bufferedBytes > 0) this.#enqueueOutput(this.#buffer.subarray(0, this.#bufferedBytes));
    this.#bufferedBytes = 0;
  }

  #enqueueOutput(bytes: Uint8Array): void {
    this.#enqueueEntry({ bytes: new Uint8Array(bytes), at: this.#timestamp, size: bytes.length });
  }

  #enqueueEntry(entry: QueueEntry): void {
    this.#entries.push(entry);
    this.queuedBytes += entry.size + ENTRY_OVERHEAD_BYTES;
  }

  #dequeueEntry(): QueueEntry {
    const entry = this.#entries.shift()!;
    this.queuedBytes -= entry.size + ENTRY_OVERHEAD_BYTES;
    return entry;
  }
}

function joinChunks(chunks: Uint8Array[]): Uint8Array {
  const bytes = acquireOutputBuffer(chunks.reduce((sum, { length }) => sum + length, 0));
  chunks.reduce((offset, chunk) => (bytes.set(chunk, offset), offset + chunk.length), 0);
  return bytes;
}
