import { fromOutputPayload } from "../../model/output_payload.ts";
import { concatBytes } from "../../text/bytes.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import { EVENT_OVERHEAD_BYTES, type EventPage, MAX_PAGE_BYTES, type StepPage, type StoredEvent } from "../store.ts";
import { decodeEvents, type EventBatch, getInlineLines, MAX_BATCH_EVENTS, mayContainStep } from "./batch.ts";
import type { BatchCache } from "./batch_cache.ts";
import { type BatchRange, scanBatches } from "./scan_batches.ts";

/** The output and the number of events after which a page of steps ends. */
const MAX_SCANNED_BYTES = 32 << 20, MAX_SCANNED_EVENTS = 20_000;

/** Links are followed one request at a time, so a log with more batches of steps than this is scanned instead. */
const MAX_STEP_LINKS = 256;

/** Bounds the memory of each read of output, including a stalled download. */
const MAX_PREFETCH_BYTES = 1 << 20;

/** The size up to which the output of consecutive events is joined, since readers have a cost per chunk. */
const JOINED_CHUNK_BYTES = 16 << 10;

/** A header field that increases monotonically along a log. */
type HeaderCounter = "seq" | "bytes";

/** Collects events from `chunks` until the page has `limit` events or `MAX_PAGE_BYTES`. */
export async function collectPage(chunks: AsyncIterable<StoredEvent[]>, limit: number): Promise<EventPage> {
  const events: StoredEvent[] = [];
  let pageBytes = 0;
  for await (const chunk of chunks) {
    for (const event of chunk) {
      if (events.length >= limit || pageBytes >= MAX_PAGE_BYTES) return { events, hasMore: true };
      events.push(event);
      pageBytes += (event.json?.length ?? 0) + EVENT_OVERHEAD_BYTES;
    }
  }
  return { events, hasMore: false };
}

/** Yields `chunks`, with adjacent small byte arrays joined. */
export async function* joinSmallChunks(chunks: AsyncIterable<OutputChunk>): AsyncGenerator<OutputChunk> {
  const parts: Uint8Array[] = [];
  let byteCount = 0;
  for await (const chunk of chunks) {
    const length = chunk instanceof Uint8Array ? chunk.length : Infinity;
    if (byteCount > 0 && byteCount + length > JOINED_CHUNK_BYTES) {
      yield concatBytes(parts.splice(0));
      byteCount = 0;
    }
    if (length >= JOINED_CHUNK_BYTES) yield chunk;
    else {
      parts.push(chunk as Uint8Array);
      byteCount += length;
    }
  }
  if (byteCount > 0) yield concatBytes(parts);
}

/** Reads events from batches. There is no index: a `seq` or an offset is located by binary search over the stream. */
export class BatchReader {
  readonly #cache: BatchCache;

  constructor(cache: BatchCache) {
    this.#cache = cache;
  }

  /** Shrinks `range` to the sequences that `logSubjects` occupy, so that the leader need not scan the rest. */
  async narrowRange(range: BatchRange, logSubjects: string[]): Promise<BatchRange> {
    const filter = logSubjects.length === 1 ? logSubjects[0] : range.filter;
    if (this.#cache.coversSequence(range.from)) return { ...range, filter };
    let from = Infinity, to = 0;
    await Promise.all(logSubjects.map(async (logSubject) => {
      const lastBatch = this.#cache.getLastCachedBatch(logSubject) ?? await this.#cache.fetchLastBatch(logSubject);
      if (!lastBatch || lastBatch.sequence < range.from) return;
      from = Math.min(from, lastBatch.header.prev < range.from ? lastBatch.sequence : lastBatch.header.first);
      to = Math.max(to, lastBatch.sequence);
    }));
    return { ...range, filter, from: Math.max(from, range.from), to: Math.min(to, range.to) };
  }

  /** Yields the events in `range` with a position above `afterPosition`, from the logs that `isIncluded` accepts. */
  async *scanEvents(
    range: BatchRange,
    afterPosition: number,
    isIncluded: (logSubject: string) => boolean,
  ): AsyncGenerator<StoredEvent[]> {
    for await (const batch of scanBatches(this.#cache, range)) {
      if (!isIncluded(batch.subject)) continue;
      yield* this.#decodeBatch(batch, afterPosition + 1 - batch.sequence * MAX_BATCH_EVENTS);
    }
  }

  /** Yields the events on `logSubject` with a `seq` above `afterSeq`. */
  async *readEvents(logSubject: string, afterSeq: number): AsyncGenerator<StoredEvent[]> {
    for await (const batch of this.#readBatchesFrom(logSubject, "seq", afterSeq)) {
      yield* this.#decodeBatch(batch, afterSeq - batch.header.seq[0]);
    }
  }

  /** Yields the `control` events above `afterSeq`. Follows `header.control` links, which skip the other batches. */
  async *readControlEvents(logSubject: string, afterSeq: number): AsyncGenerator<StoredEvent[]> {
    const controlSequences: number[] = [];
    for (let batch = await this.#cache.getLastBatch(logSubject); batch && batch.header.seq[1] > afterSeq;) {
      if (batch.header.hasControl) controlSequences.push(batch.sequence);
      const [linkedSequence, linkedLastSeq] = batch.header.control ?? [0, 0];
      batch = linkedLastSeq > afterSeq ? await this.#cache.getBatch(linkedSequence) : undefined;
    }
    for (const sequence of controlSequences.reverse()) {
      const batch = await this.#cache.getBatch(sequence);
      if (!batch) return;
      for await (const events of this.#decodeBatch(batch, afterSeq - batch.header.seq[0])) {
        yield events.filter((event) => event.kind === "control");
      }
    }
  }

  /** Implements `Store.readStepEvents` for `logSubject`. */
  async readStepEvents(logSubject: string, afterSeq: number): Promise<StepPage> {
    const steps: StoredEvent[] = [];
    let scannedBytes = 0, scannedEventCount = 0, pageBytes = 0;
    for await (const batch of this.#readStepBatches(logSubject, afterSeq)) {
      const { seq, bytes } = batch.header;
      scannedBytes += bytes[1] - bytes[0];
      scannedEventCount += seq[1] - seq[0];
      // A step is at the offset of the next output.
      let pendingSteps: StoredEvent[] = [];
      for await (const events of mayContainStep(batch.header) ? this.#decodeBatch(batch, afterSeq - seq[0]) : []) {
        for (const event of events) {
          if (event.kind === "tool-call") {
            pendingSteps.push(event);
            pageBytes += event.json?.length ?? 0;
          } else if (event.offset !== undefined) {
            steps.push(...pendingSteps.map((step) => ({ ...step, offset: event.offset })));
            pendingSteps = [];
          }
        }
      }
      steps.push(...pendingSteps.map((step) => ({ ...step, offset: bytes[1] })));
      const isScanDone = scannedBytes >= MAX_SCANNED_BYTES || scannedEventCount >= MAX_SCANNED_EVENTS;
      if (isScanDone || pageBytes >= MAX_PAGE_BYTES) return { events: steps, nextSeq: seq[1] };
    }
    return { events: steps };
  }

  /** Yields the output on `logSubject` from `startOffset` up to, but excluding, `endOffset`. */
  async *readOutput(logSubject: string, startOffset: number, endOffset: number): AsyncGenerator<OutputChunk> {
    const prefetchBytes = Math.min(endOffset - startOffset + 1, MAX_PREFETCH_BYTES);
    for await (const batch of this.#readBatchesFrom(logSubject, "bytes", startOffset, prefetchBytes)) {
      for await (const events of this.#decodeBatch(batch, 0, startOffset)) {
        for (const { offset, json } of events) {
          if (offset === undefined) continue;
          if (offset >= endOffset) return;
          const output = fromOutputPayload(JSON.parse(json!))!;
          const start = Math.max(startOffset - offset, 0);
          const end = Math.min(endOffset - offset, output instanceof Uint8Array ? output.length : output.gap);
          if (start < end) yield output instanceof Uint8Array ? output.subarray(start, end) : { gap: end - start };
        }
      }
      if (batch.header.bytes[1] >= endOffset) return;
    }
  }

  /** Returns the position of the last event on `logSubject` at or below `seq`, or 0 if there is none. */
  async getEventPosition(logSubject: string, seq: number): Promise<number> {
    const lastBatch = seq > 0 ? await this.#cache.getLastBatch(logSubject) : undefined;
    const previousSeq = Math.min(seq, lastBatch?.header.seq[1] ?? 0) - 1;
    const batch = lastBatch && await this.#findBatch(lastBatch, "seq", previousSeq);
    return batch ? batch.sequence * MAX_BATCH_EVENTS + previousSeq - batch.header.seq[0] : 0;
  }

  /** Returns the `seq` preceding the event that contains the byte at `offset`, or the last `seq` if none does. */
  async findSeqBeforeOffset(logSubject: string, offset: number): Promise<number> {
    const lastBatch = await this.#cache.getLastBatch(logSubject);
    const batch = lastBatch && await this.#findBatch(lastBatch, "bytes", offset);
    if (!batch) return lastBatch?.header.seq[1] ?? 0;
    for await (const events of this.#decodeBatch(batch, 0, offset)) {
      return events.findLast((event) => event.offset !== undefined && event.offset <= offset)!.seq - 1;
    }
    return 0;
  }

  /** Yields at least the batches with a step above `afterSeq`. Follows `header.step` links, if the log has them all. */
  async *#readStepBatches(logSubject: string, afterSeq: number): AsyncGenerator<EventBatch> {
    const sequences: number[] = [];
    for (let batch = await this.#cache.getLastBatch(logSubject); batch && batch.header.seq[1] > afterSeq;) {
      const { step, hasStep } = batch.header;
      if (!step || sequences.length >= MAX_STEP_LINKS) return yield* this.#readBatchesFrom(logSubject, "seq", afterSeq);
      if (hasStep) sequences.push(batch.sequence);
      batch = step[1] > afterSeq ? await this.#cache.getBatch(step[0]) : undefined;
    }
    for (const sequence of sequences.reverse()) {
      const batch = await this.#cache.getBatch(sequence);
      if (batch) yield batch;
    }
  }

  /** Yields the batches on `logSubject`, starting with the one in which `counter` first exceeds `value`. */
  async *#readBatchesFrom(
    logSubject: string,
    counter: HeaderCounter,
    value: number,
    prefetchBytes?: number,
  ): AsyncGenerator<EventBatch> {
    const lastBatch = await this.#cache.getLastBatch(logSubject);
    const firstBatch = lastBatch && await this.#findBatch(lastBatch, counter, value);
    if (!firstBatch) return;
    yield firstBatch;
    if (firstBatch === lastBatch) return;
    yield* scanBatches(this.#cache, {
      filter: logSubject,
      from: firstBatch.sequence + 1,
      to: lastBatch.header.prev,
      prefetchBytes,
    });
    yield lastBatch;
  }

  /** Returns the batch in which `counter` first exceeds `value`, in the log that ends with `lastBatch`. */
  async #findBatch(lastBatch: EventBatch, counter: HeaderCounter, value: number): Promise<EventBatch | undefined> {
    let low = { sequence: lastBatch.header.first, value: 0 };
    let high = { sequence: lastBatch.sequence, value: lastBatch.header[counter][1] };
    if (value >= high.value) return undefined;
    for (let batch: EventBatch | undefined = lastBatch, iteration = 0; batch; iteration++) {
      const [before, after] = batch.header[counter];
      if (value < before) high = { sequence: batch.header.prev, value: before };
      else if (value >= after) low = { sequence: batch.sequence + 1, value: after };
      else return batch;
      // Interpolation converges quickly on a uniform log. Alternating it with bisection bounds the worst case.
      const fraction = iteration % 2 ? 0.5 : (value - low.value) / (high.value - low.value);
      const probeSequence = low.sequence + Math.floor((high.sequence - low.sequence) * fraction);
      batch = await this.#cache.findFirstBatch(lastBatch.subject, probeSequence, high.sequence);
    }
  }

  /** Yields the events of `batch` from `startIndex`, one array per part. Skips parts that end by `startOffset`. */
  async *#decodeBatch(batch: EventBatch, startIndex: number, startOffset = -1): AsyncGenerator<StoredEvent[]> {
    const { parts, seq, bytes } = batch.header;
    let index = 0, offset = bytes[0];
    for (const [partSequence, eventCount, outputBytes] of parts ?? [[0, seq[1] - seq[0], bytes[1] - bytes[0]]]) {
      if (index + eventCount > startIndex && offset + outputBytes > startOffset) {
        const lines = parts ? (await this.#cache.getMessage(partSequence))?.data : getInlineLines(batch);
        if (!lines) return;
        yield decodeEvents(batch, lines, index, offset).slice(Math.max(startIndex - index, 0));
      }
      index += eventCount;
      offset += outputBytes;
    }
  }
}
