import type { EventBatch } from "./batch.ts";
import type { BatchCache } from "./batch_cache.ts";
import { scanBatches } from "./scan_batches.ts";
import type { StreamClient } from "./stream_client.ts";
import { getPartSubject } from "./subjects.ts";

/** Concurrent delete requests: enough to amortize the round trip, few enough not to starve appends. */
const MAX_CONCURRENCY = 64;

/** Returns the sequences of the parts of `batch`, followed by its own. */
function listSequences(batch: EventBatch): number[] {
  return [...(batch.header.parts ?? []).map(([sequence]) => sequence), batch.sequence];
}

/**
 * Deletes every batch and part of the log on `logSubject`. The order is oldest first, so that a writer that has not
 * seen the run's tombstone never mistakes an earlier batch for the last one. Safe to repeat after an interruption.
 */
export async function deleteLog(stream: StreamClient, cache: BatchCache, logSubject: string): Promise<void> {
  const sequencesToDelete: number[] = [];
  const flushDeletions = (): Promise<unknown> =>
    Promise.all(sequencesToDelete.splice(0).map((sequence) => stream.deleteMessage(sequence)));
  for (let lastBatch; (lastBatch = await cache.fetchLastBatch(logSubject));) {
    const { first, prev } = lastBatch.header;
    for await (const batch of scanBatches(cache, { filter: logSubject, from: first, to: prev })) {
      if (sequencesToDelete.push(...listSequences(batch)) >= MAX_CONCURRENCY) await flushDeletions();
    }
    sequencesToDelete.push(...listSequences(lastBatch));
    await flushDeletions();
  }
  // A failed append leaves parts that no batch references.
  for (let part; (part = await stream.fetchMessage({ last_by_subj: getPartSubject(logSubject) }));) {
    await stream.deleteMessage(part.sequence);
  }
}
