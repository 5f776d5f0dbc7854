import { type EventBatch, parseBatch } from "./batch.ts";
import { BulkReader } from "./bulk_reader.ts";
import { OrderedConsumer } from "./ordered_consumer.ts";
import type { StreamClient, StreamMessage } from "./stream_client.ts";
import { getMatchingFilters, isLogSubject } from "./subjects.ts";

/** Limits on the cached suffix of the log stream, which saves live readers and writers a request to the leader. */
const MAX_CACHED_BYTES = 8 * 1024 * 1024, MAX_CACHED_MESSAGES = 8192;

/** Looks up messages of the log stream: recent ones in memory, older ones on the stream leader. */
export class BatchCache implements Disposable {
  readonly bulkReader: BulkReader;
  readonly #stream: StreamClient;
  readonly #consumer: OrderedConsumer;
  readonly #messagesBySequence = new Map<number, StreamMessage>();
  /** The cached batches in stream order, indexed by org filter, root filter and log subject. */
  readonly #batchesByFilter = new Map<string, StreamMessage[]>();
  /** The cache has every message from this sequence up to the last one consumed. `Infinity` until the first sync. */
  #firstSequence = Infinity;
  #cachedBytes = 0;

  /** @param onBatch Called with each consumed batch and the filters that match it. */
  constructor(stream: StreamClient, onBatch: (message: StreamMessage, filters: string[]) => void) {
    this.#stream = stream;
    this.bulkReader = new BulkReader(stream);
    this.#consumer = new OrderedConsumer(stream, {
      fetchLastSequence: () => stream.fetchLastSequence(),
      resetIfStale: (lastSequence) => {
        if (this.#firstSequence !== Infinity) return undefined;
        this.#firstSequence = lastSequence + 1;
        return lastSequence;
      },
      handleMessage: ({ subject, sequence, data }) => {
        // `data` is a view of the socket's read buffer. Copying it lets that buffer be collected.
        const message = { subject, sequence, data: new Uint8Array(data) };
        const filters = getIndexKeys(subject);
        this.#insertMessage(message, filters);
        if (filters.length > 0) onBatch(message, filters);
      },
    });
  }

  /** Consumes every message stored before the call, and resolves to the sequence reached. */
  syncBatches(): Promise<number> {
    return this.#consumer.sync();
  }

  /** Returns whether the cache has every consumed message from `sequence` onward. */
  coversSequence(sequence: number): boolean {
    return sequence >= this.#firstSequence;
  }

  /** Returns the message with `sequence`, or undefined if it is neither cached nor stored. */
  async getMessage(sequence: number): Promise<StreamMessage | undefined> {
    return this.#messagesBySequence.get(sequence) ?? await this.#stream.fetchMessage({ seq: sequence });
  }

  /** Like {@linkcode BatchCache.getMessage}, for a `sequence` that is known to be a batch. */
  async getBatch(sequence: number): Promise<EventBatch | undefined> {
    const message = await this.getMessage(sequence);
    return message && parseBatch(message);
  }

  /** Returns the last cached batch on `logSubject`, without syncing. */
  getLastCachedBatch(logSubject: string): EventBatch | undefined {
    const message = this.#batchesByFilter.get(logSubject)?.at(-1);
    return message && parseBatch(message);
  }

  /** Fetches the last batch on `logSubject` from the leader. */
  async fetchLastBatch(logSubject: string): Promise<EventBatch | undefined> {
    const message = await this.#stream.fetchMessage({ last_by_subj: logSubject });
    return message && parseBatch(message);
  }

  /** Returns the last batch on `logSubject` as of the call. A cached batch is returned even if it has been deleted. */
  async getLastBatch(logSubject: string): Promise<EventBatch | undefined> {
    if (this.#batchesByFilter.has(logSubject)) await this.syncBatches();
    return this.getLastCachedBatch(logSubject) ?? await this.fetchLastBatch(logSubject);
  }

  /**
   * Returns the first batch that matches `filter` and has a sequence from `from` to `to`, inclusive.
   *
   * @param isSynced True if `to` does not exceed the result of a sync, so that a cache miss needs no request.
   */
  async findFirstBatch(filter: string, from: number, to: number, isSynced = false): Promise<EventBatch | undefined> {
    if (from > to) return undefined;
    const isCached = this.coversSequence(from);
    let message = isCached ? findLowerBound(this.#batchesByFilter.get(filter) ?? [], from) : undefined;
    if (!message && !(isSynced && isCached)) {
      message = await this.#stream.fetchMessage({ seq: from, next_by_subj: filter });
    }
    return message && message.sequence <= to ? parseBatch(message) : undefined;
  }

  #insertMessage(message: StreamMessage, filters: string[]): void {
    this.#messagesBySequence.set(message.sequence, message);
    this.#cachedBytes += message.data.length;
    for (const filter of filters) {
      const batches = this.#batchesByFilter.get(filter);
      if (batches) batches.push(message);
      else this.#batchesByFilter.set(filter, [message]);
    }
    while (this.#cachedBytes > MAX_CACHED_BYTES || this.#messagesBySequence.size > MAX_CACHED_MESSAGES) {
      this.#evictFirstSequence();
    }
  }

  #evictFirstSequence(): void {
    const message = this.#messagesBySequence.get(this.#firstSequence++);
    if (!message) return;
    this.#messagesBySequence.delete(message.sequence);
    this.#cachedBytes -= message.data.length;
    for (const filter of getIndexKeys(message.subject)) {
      const batches = this.#batchesByFilter.get(filter)!;
      if (batches.length > 1) batches.shift();
      else this.#batchesByFilter.delete(filter);
    }
  }

  [Symbol.dispose](): void {
    this.#consumer[Symbol.dispose]();
  }
}

/** Returns the filters under which a message on `subject` is indexed. Parts are not indexed. */
function getIndexKeys(subject: string): string[] {
  return isLogSubject(subject) ? [...getMatchingFilters(subject), subject] : [];
}

/** Returns the first of the sorted `messages` whose sequence is at least `sequence`. */
function findLowerBound(messages: StreamMessage[], sequence: number): StreamMessage | undefined {
  let low = 0;
  for (let high = messages.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (messages[middle].sequence < sequence) low = middle + 1;
    else high = middle;
  }
  return messages[low];
}
