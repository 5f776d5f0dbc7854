import { startTimer } from "../../os/timers.ts";
import { coalesceCalls } from "./coalesce_calls.ts";
import type { StreamClient, StreamMessage } from "./stream_client.ts";

/** The interval of the background sync, which detects a failed consumer while there are no other callers. */
const SYNC_INTERVAL_MS = 1000;

/** How long `sync` waits for a delivery before it fetches the next message directly. */
const DELIVERY_TIMEOUT_MS = 100;

/** A consumer that delivers nothing for this long while messages are pending is considered lost and is recreated. */
const CONSUMER_TIMEOUT_MS = 1000;

/** The state that an {@linkcode OrderedConsumer} keeps up to date. */
export interface StreamMessageHandler {
  /** Fetches the stream's last sequence from the leader. */
  fetchLastSequence(): Promise<number>;
  /** Called once per message, in stream order. Messages that were deleted before delivery are skipped. */
  handleMessage(message: StreamMessage): void;
  /** Called on each sync. To reset, discards the handler's state and returns the sequence to resume after. */
  resetIfStale(lastSequence: number): number | undefined;
}

/**
 * Consumes a stream in order from the first call of `sync`, and recreates the JetStream consumer when it fails.
 *
 * The library's ordered consumer is unsuitable: it detects a lost consumer only after two missed 30-second heartbeats,
 * and its named consumers need more permissions than docs/cluster.md lists.
 */
export class OrderedConsumer implements Disposable {
  readonly #stream: StreamClient;
  readonly #handler: StreamMessageHandler;
  #consumedSequence = 0;
  /** The number of times that `#consumedSequence` skipped deleted messages. */
  #gapCount = 0;
  /** Aborted once the current JetStream consumer has failed or has been stopped. */
  #subscription?: AbortController;
  #lastDeliveryAt = 0;
  #waiter?: { sequence: number; resolve: () => void };
  #syncTimer?: ReturnType<typeof setInterval>;
  #isDisposed = false;

  constructor(stream: StreamClient, handler: StreamMessageHandler) {
    this.#stream = stream;
    this.#handler = handler;
  }

  /**
   * Passes every message stored before the call to the handler, and resolves to the sequence reached. Concurrent calls
   * share one request to the leader.
   */
  readonly sync: () => Promise<number> = coalesceCalls(async () => {
    if (!this.#isDisposed) this.#syncTimer ??= setInterval(() => this.sync().catch(() => {}), SYNC_INTERVAL_MS);
    // A skipped message may have been superseded by one above `lastSequence`, so a gap requires another iteration.
    for (let previousGapCount = -1; previousGapCount !== this.#gapCount;) {
      previousGapCount = this.#gapCount;
      const lastSequence = await this.#handler.fetchLastSequence();
      const resetSequence = this.#handler.resetIfStale(lastSequence);
      if (resetSequence !== undefined) {
        this.#subscription?.abort();
        this.#consumedSequence = resetSequence;
      }
      if (!this.#subscription || this.#subscription.signal.aborted) this.#recreateConsumer();
      await this.#consumeUntil(lastSequence);
    }
    return this.#consumedSequence;
  });

  async #consumeUntil(targetSequence: number): Promise<void> {
    for (let isStalled = false; this.#consumedSequence < targetSequence;) {
      const previousSequence = this.#consumedSequence;
      if (!isStalled) await this.#waitForDelivery(targetSequence);
      if (this.#consumedSequence > previousSequence) continue;
      const message = await this.#stream.fetchMessage({ seq: previousSequence + 1, next_by_subj: ">" });
      isStalled = this.#consumedSequence === previousSequence;
      if (!isStalled) continue;
      if (message) {
        this.#consumeMessage(message);
        if (performance.now() - this.#lastDeliveryAt > CONSUMER_TIMEOUT_MS) this.#recreateConsumer();
      } else {
        this.#consumedSequence = targetSequence;
        this.#gapCount++;
      }
    }
  }

  /** Resolves when `sequence` has been consumed, or after `DELIVERY_TIMEOUT_MS`. */
  #waitForDelivery(sequence: number): Promise<void> {
    return new Promise((resolve) => {
      const finishWaiting = (): void => {
        timer.cancel();
        this.#waiter = undefined;
        resolve();
      };
      const timer = startTimer(DELIVERY_TIMEOUT_MS, finishWaiting, { unref: true });
      this.#waiter = { sequence, resolve: finishWaiting };
    });
  }

  #consumeMessage(message: StreamMessage): void {
    if (message.sequence <= this.#consumedSequence) return;
    if (message.sequence > this.#consumedSequence + 1) this.#gapCount++;
    this.#consumedSequence = message.sequence;
    this.#handler.handleMessage(message);
    if (this.#waiter && this.#consumedSequence >= this.#waiter.sequence) this.#waiter.resolve();
  }

  #recreateConsumer(): void {
    if (this.#isDisposed) return;
    this.#subscription?.abort();
    const subscription = this.#subscription = new AbortController();
    this.#lastDeliveryAt = performance.now();
    this.#stream.consumeMessages(this.#consumedSequence + 1, subscription.signal, (message) => {
      this.#lastDeliveryAt = performance.now();
      this.#consumeMessage(message);
    }).catch(() => {}).finally(() => subscription.abort()); // The next sync creates another consumer.
  }

  [Symbol.dispose](): void {
    this.#isDisposed = true;
    clearInterval(this.#syncTimer);
    this.#subscription?.abort();
    this.#waiter?.resolve();
  }
}
