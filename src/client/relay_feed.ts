import { startTimer, type Timer } from "../os/timers.ts";
import type { OpenFeed } from "./feed.ts";
import { MAX_FEEDS, untagFrame } from "./multiplex.ts";
import type { FeedQuery } from "./registry_client.ts";
import { createHttpError, RegistryError } from "./registry_error.ts";
import { type RelayAddress, RelayClient } from "./relay_client.ts";
import { readFrames, type SseFrame, type SseFrameStream } from "./sse.ts";

/** Subscription changes within this delay share one reconnection. */
const RECONNECT_DELAY_MS = 25;
/** A subscriber with this many queued frames is unsubscribed. It resubscribes after it has drained its queue. */
const MAX_QUEUED_FRAMES = 256;

/** The connections that have at least one subscriber. */
const connections = new Set<MultiplexedConnection>();

/** Returns the function that opens feeds on a relay. Feeds with the same URL and headers share one connection. */
export function createRelayFeed(address: RelayAddress): OpenFeed {
  const client = new RelayClient(address);
  const key = JSON.stringify([client.baseUrl, address.headers]);
  return (query, signal) => {
    const connection = [...connections].find((candidate) => candidate.key === key && !candidate.isFull) ??
      new MultiplexedConnection(key, client);
    return connection.subscribeToFeed(query, signal);
  };
}

/** The frame queue of one feed on a multiplexed connection. */
class Subscriber {
  /** `query.after` advances with each queued frame, so a reconnection is invisible to the consumer. */
  readonly query: FeedQuery;
  #queue: SseFrame[] = [];
  #endState: { error?: unknown } | undefined;
  #notifyConsumer = () => {};

  constructor(query: FeedQuery) {
    this.query = { ...query };
  }

  get isQueueFull(): boolean {
    return this.#queue.length >= MAX_QUEUED_FRAMES;
  }

  enqueueFrame(frame: SseFrame): void {
    this.query.after = frame.id || this.query.after;
    this.#queue.push(frame);
    this.#notifyConsumer();
  }

  endFeed(error?: unknown): void {
    this.#endState ??= { error };
    this.#notifyConsumer();
  }

  /** Resolves to true once the queue is not empty. If it is empty after `endFeed`, throws that error or returns false. */
  async waitForFrames(): Promise<boolean> {
    while (this.#queue.length === 0 && !this.#endState) {
      await new Promise<void>((resolve) => this.#notifyConsumer = resolve);
    }
    if (this.#queue.length === 0 && this.#endState?.error) throw this.#endState.error;
    return this.#queue.length > 0;
  }

  async *readFrames(): AsyncGenerator<SseFrame[]> {
    while (await this.waitForFrames()) yield this.#queue.splice(0);
  }
}

/** A connection to a relay, which reconnects whenever its set of subscribers changes. */
class MultiplexedConnection {
  readonly key: string;
  readonly #client: RelayClient;
  readonly #subscribers = new Set<Subscriber>();
  #requestController: AbortController | undefined;
  #reconnectTimer: Timer | undefined;

  constructor(key: string, client: RelayClient) {
    this.key = key;
    this.#client = client;
    connections.add(this);
  }

  get isFull(): boolean {
    return this.#subscribers.size >= MAX_FEEDS;
  }

  async subscribeToFeed(query: FeedQuery, signal: AbortSignal): Promise<SseFrameStream> {
    const subscriber = new Subscriber(query);
    this.#subscribers.add(subscriber);
    signal.addEventListener(
      "abort",
      () => this.#removeSubscriber(subscriber, signal.reason) && this.#scheduleReconnect(),
    );
    this.#scheduleReconnect();
    await subscriber.waitForFrames();
    return subscriber.readFrames();
  }

  /** Ends the feed of `subscriber`. Returns whether it was still subscribed. */
  #removeSubscriber(subscriber: Subscriber, error?: unknown): boolean {
    subscriber.endFeed(error);
    if (!this.#subscribers.delete(subscriber)) return false;
    if (this.#subscribers.size === 0) {
      connections.delete(this);
      this.#reconnectTimer?.cancel();
      this.#requestController?.abort();
    }
    return true;
  }

  #scheduleReconnect(): void {
    if (this.#subscribers.size > 0) {
      this.#reconnectTimer ??= startTimer(RECONNECT_DELAY_MS, () => this.#openConnection());
    }
  }

  async #openConnection(): Promise<void> {
    this.#reconnectTimer = undefined;
    this.#requestController?.abort();
    const { signal } = this.#requestController = new AbortController();
    const subscribers = [...this.#subscribers];
    let error: unknown = new RegistryError("network", `${this.#client.baseUrl} closed the connection`);
    try {
      const response = await this.#client.openFeeds(subscribers.map(({ query }) => query), signal);
      for await (const frames of readFrames(response, this.#client.baseUrl)) {
        if (signal.aborted) return;
        for (const subscriber of subscribers) {
          if (subscriber.isQueueFull && this.#removeSubscriber(subscriber)) this.#scheduleReconnect();
        }
        for (const [index, frame] of frames.map(untagFrame)) this.#dispatchFrame(subscribers[index], frame);
      }
    } catch (caughtError) {
      error = caughtError;
    }
    if (!signal.aborted) subscribers.forEach((subscriber) => this.#removeSubscriber(subscriber, error));
  }

  #dispatchFrame(subscriber: Subscriber | undefined, frame: SseFrame): void {
    if (!subscriber || !this.#subscribers.has(subscriber)) return;
    if (frame.event === "closed") {
      this.#removeSubscriber(subscriber, createHttpError(this.#client.baseUrl, Number(frame.data)));
    } else subscriber.enqueueFrame(frame);
    if (frame.event === "end") this.#removeSubscriber(subscriber);
  }
}
