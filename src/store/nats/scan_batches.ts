import { MAX_PAGE_BYTES } from "../store.ts";
import type { EventBatch } from "./batch.ts";
import type { BatchCache } from "./batch_cache.ts";

/** The number of subranges that are read concurrently. */
const MAX_CONCURRENCY = 64;

/** The number of batches that a subrange is sized to contain, and the most that one read of it returns. */
const TARGET_BATCHES_PER_READ = 6, MAX_BATCHES_PER_READ = 16;

/** A consumer costs as much as many requests, so it reads only at least this many batches. */
const MIN_BULK_BATCHES = 128;

/** The default size of a bulk read: about a page of events, with the headers of their batches. */
const DEFAULT_BULK_BYTES = MAX_PAGE_BYTES * 1.5;

/** The batches that match `filter` and have a stream sequence from `from` to `to`, inclusive. */
export interface BatchRange {
  filter: string;
  from: number;
  to: number;
  /** See {@linkcode BatchCache.findFirstBatch}. */
  isSynced?: boolean;
  /** The approximate size of the batches that are read ahead. The default suits a caller that reads one page. */
  prefetchBytes?: number;
}

/** Every batch of a range up to the sequence `scannedTo`, in order. */
interface RangeRead {
  batches: EventBatch[];
  scannedTo: number;
}

/** Reads a prefix of `range`, limited in batch count and in bytes. */
async function readRange(cache: BatchCache, { filter, from, to, isSynced }: BatchRange): Promise<RangeRead> {
  const batches: EventBatch[] = [];
  for (let byteCount = 0; batches.length < MAX_BATCHES_PER_READ && byteCount < MAX_PAGE_BYTES / 8;) {
    const batch = await cache.findFirstBatch(filter, from, to, isSynced);
    if (!batch) return { batches, scannedTo: to };
    batches.push(batch);
    byteCount += batch.data.length;
    from = batch.sequence + 1;
  }
  return { batches, scannedTo: from - 1 };
}

/**
 * Yields the batches of `range` in order. The leader returns one message per request, so small batches are prefetched
 * from several subranges concurrently. A long sequence of them is read in bulk.
 */
export async function* scanBatches(cache: BatchCache, range: BatchRange): AsyncGenerator<EventBatch> {
  const { prefetchBytes = MAX_PAGE_BYTES / 4, prefetchBytes: bulkBytes = DEFAULT_BULK_BYTES } = range;
  for (let from = range.from, concurrency = 1, subrangeLength = Infinity; from <= range.to;) {
    const subranges: { to: number; firstRead: Promise<RangeRead> }[] = [];
    for (let start = from; subranges.length < concurrency && start <= range.to; start += subrangeLength) {
      const to = Math.min(start + subrangeLength - 1, range.to);
      const firstRead = readRange(cache, { ...range, from: start, to });
      firstRead.catch(() => {}); // Prevents an unhandled rejection if the caller stops iterating before the await.
      subranges.push({ to, firstRead });
    }
    const roundStart = from;
    let batchCount = 0, byteCount = 0;
    for (const { to, firstRead } of subranges) {
      for (let read = await firstRead;; read = await readRange(cache, { ...range, from, to })) {
        yield* read.batches;
        batchCount += read.batches.length;
        byteCount += read.batches.reduce((sum, batch) => sum + batch.data.length, 0);
        from = read.scannedTo + 1;
        if (from > to || concurrency === 1) break;
      }
    }
    // Sizes the next reads from the mean batch size and the batch density of this round.
    const meanBatchBytes = byteCount / batchCount, sequencesPerBatch = (from - roundStart) / batchCount;
    const maxBatchCount = Math.ceil(bulkBytes / meanBatchBytes);
    while (
      Math.min(maxBatchCount, (range.to - from) / sequencesPerBatch) >= MIN_BULK_BATCHES && !cache.coversSequence(from)
    ) {
      const batches = await cache.bulkReader.readPrefix({ ...range, from, maxBatchCount, maxBytes: bulkBytes });
      yield* batches;
      if (batches.length > 0) from = batches.at(-1)!.sequence + 1;
      if (batches.length < MIN_BULK_BATCHES) break;
    }
    const bytesPerRead = meanBatchBytes * TARGET_BATCHES_PER_READ;
    concurrency = batchCount === 0 ? 1 : Math.min(Math.ceil(prefetchBytes / bytesPerRead), MAX_CONCURRENCY);
    subrangeLength = concurrency === 1 ? Infinity : Math.ceil(sequencesPerBatch * TARGET_BATCHES_PER_READ);
  }
}
