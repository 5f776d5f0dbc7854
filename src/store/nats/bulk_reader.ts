import { type EventBatch, parseBatch } from "./batch.ts";
import type { StreamClient } from "./stream_client.ts";

/** Further concurrent reads use requests, which bounds the load on the cluster's meta leader. */
const MAX_CONCURRENT_READS = 4;

/**
 * A read ends if it receives fewer batches in an interval, since requests would be faster. Its consumer may be assigned
 * to a server that is down, and nats-server 2.9.10 filters a part of a stream's last block in quadratic time.
 */
const MIN_BATCHES_PER_INTERVAL = 400, PROGRESS_INTERVAL_MS = 80;

/** After a read that failed or was too slow, no consumer is created for this long. */
const RETRY_DELAY_MS = 5000;

/** The first batches that match `filter` and have a stream sequence from `from` to `to`, inclusive. */
export interface BulkRange {
  filter: string;
  from: number;
  to: number;
  maxBatchCount: number;
  maxBytes: number;
}

/** Reads many small batches through a short-lived consumer, since a request returns only one. */
export class BulkReader {
  readonly #stream: StreamClient;
  #activeReadCount = 0;
  #disabledUntil = 0;

  constructor(stream: StreamClient) {
    this.#stream = stream;
  }

  /**
   * Returns a prefix of `range`, which may be empty: the consumer can fail, or read from a replica that lags. Never
   * rejects.
   */
  async readPrefix({ filter, from, to, maxBatchCount, maxBytes }: BulkRange): Promise<EventBatch[]> {
    if (this.#activeReadCount >= MAX_CONCURRENT_READS || performance.now() < this.#disabledUntil) return [];
    const batches: EventBatch[] = [], subscription = new AbortController();
    const { promise: isSuccessful, resolve: finishRead } = Promise.withResolvers<boolean>();
    let byteCount = 0, isComplete = false, expectedBatchCount = 0;
    const progressTimer = setInterval(() => {
      if (batches.length < (expectedBatchCount += MIN_BATCHES_PER_INTERVAL)) finishRead(false);
    }, PROGRESS_INTERVAL_MS);
    this.#activeReadCount++;
    this.#stream.consumeMessages(from, subscription.signal, (message, pendingCount) => {
      if (isComplete) return;
      if (message.sequence <= to) batches.push(parseBatch(message));
      byteCount += message.data.length;
      isComplete = message.sequence >= to || pendingCount === 0 || batches.length >= maxBatchCount ||
        byteCount >= maxBytes;
      if (isComplete) finishRead(true);
    }, { filter, maxMessageCount: maxBatchCount }).then(() => finishRead(true), () => finishRead(false));
    if (!await isSuccessful) this.#disabledUntil = performance.now() + RETRY_DELAY_MS;
    clearInterval(progressTimer);
    subscription.abort();
    this.#activeReadCount--;
    return batches;
  }
}
