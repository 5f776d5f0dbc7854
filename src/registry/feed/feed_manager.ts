import type { Run } from "../../model/run.ts";
import type { EventScope, Store } from "../../store/store.ts";
import { toBytes } from "../../text/bytes.ts";
import { isCredentialValid, type Principal } from "../access/principal.ts";
import type { Quotas } from "../access/quota.ts";
import { createSessionNotFoundError, HttpError } from "../http_error.ts";
import type { BodyWriter } from "../http_reply.ts";
import { createSessionViews, MAX_TREE_RUNS } from "../session_view.ts";
import { createDownloadSource } from "./download_source.ts";
import { encodeSessionFrame, FeedChannel, type FeedTopic } from "./feed_channel.ts";
import { type FeedCursor, formatPositionId } from "./feed_cursor.ts";
import { FeedSubscriber } from "./feed_subscriber.ts";
import { type ResponseSource, ResponseStream, type ResponseStreamContext } from "./response_stream.ts";

/** The parameters of a feed. */
export interface FeedParameters {
  principal: Principal;
  /** The root of the feed's tree. If undefined, the feed covers the org of `principal`. */
  run?: Run;
  cursor?: FeedCursor;
  /** Without `cursor`, starts the feed this many bytes before the end of the output of `run`. */
  tailBytes?: number;
  /** Without `cursor` and `tailBytes`, starts the feed at this offset in the output of `run`. */
  fromOffset?: number;
  includesEvents: boolean;
}

const TICK_INTERVAL_MS = 1000;
const TICKS_PER_PING = 15;

/** Owns a registry's streaming responses. It enforces their quotas, and aborts those whose credential is invalid. */
export class FeedManager implements Disposable {
  readonly #store: Store;
  readonly #quotas: Quotas;
  readonly #logError: (error: unknown) => void;
  readonly #channelsByTopic = new Map<string, FeedChannel>();
  readonly #openStreams = new Set<ResponseStream>();
  readonly #streamContext: ResponseStreamContext;
  readonly #tickInterval: ReturnType<typeof setInterval>;
  #isDisposed = false;

  constructor(store: Store, quotas: Quotas, logError: (error: unknown) => void) {
    this.#store = store;
    this.#quotas = quotas;
    this.#logError = logError;
    this.#streamContext = { openStreams: this.#openStreams, quotas, logError };
    let tickCount = 0;
    this.#tickInterval = setInterval(() => this.#handleTick(++tickCount % TICKS_PER_PING === 0), TICK_INTERVAL_MS);
  }

  /** The number of open feeds and downloads. */
  get openStreamCount(): number {
    return this.#openStreams.size;
  }

  /** Returns the writer of the SSE response body for `parameters`. */
  async openFeed(parameters: FeedParameters): Promise<BodyWriter> {
    const { principal, run, cursor, includesEvents } = parameters;
    this.#assertCanOpenStream(principal);
    const scope: EventScope = !run
      ? { org: principal.org }
      : principal.session
      ? { run: run.id, rootId: run.rootId }
      : { tree: run.id, rootId: run.rootId };
    const topic: FeedTopic = { scope, includesEvents, isLiveOnly: !run && typeof cursor !== "object" };
    const topicKey = JSON.stringify(topic);
    const channel = this.#channelsByTopic.getOrInsertComputed(topicKey, () => new FeedChannel(this.#store, topic));
    const subscriber = new FeedSubscriber(channel, run !== undefined);
    channel.subscribers.add(subscriber);
    const closeSubscriber = (): void => {
      subscriber.close();
      if (!channel.subscribers.delete(subscriber) || channel.subscribers.size > 0) return;
      this.#channelsByTopic.delete(topicKey);
      channel[Symbol.dispose]();
    };
    try {
      await channel.storeSubscription;
      const sessions = await createSessionViews(this.#store, await this.#listInitialRuns(parameters));
      const position = includesEvents ? await this.#resolveStartPosition(parameters) : undefined;
      channel.incrementVersion();
      subscriber.startFeed(sessions.map(encodeSessionFrame), position);
      // A client that sent no cursor needs one to reconnect before the first event.
      const idLine = position && typeof cursor !== "object" && run ? `id: ${formatPositionId(position)}\n` : "";
      const source: ResponseSource = {
        read: (onReadable) => subscriber.readFrames(onReadable),
        enqueuePing: () => subscriber.enqueuePing(),
        close: closeSubscriber,
      };
      return this.#createStream(principal, source, toBytes(`: stream open\n\n${idLine}`));
    } catch (error) {
      closeSubscriber();
      throw error;
    }
  }

  /** Streams `chunks` with back-pressure. An aborted download errors, so that the client detects the truncation. */
  openDownload(principal: Principal, chunks: AsyncGenerator<Uint8Array, void>): BodyWriter {
    this.#assertCanOpenStream(principal);
    return this.#createStream(principal, createDownloadSource(chunks, this.#logError));
  }

  /** Closes every feed. Open downloads continue. */
  [Symbol.dispose](): void {
    this.#isDisposed = true;
    clearInterval(this.#tickInterval);
    for (const stream of this.#openStreams) if (stream.source.enqueuePing) stream.abort();
  }

  #assertCanOpenStream(principal: Principal): void {
    if (this.#isDisposed) throw new HttpError(503, "the registry is shutting down");
    this.#quotas.feeds.assertBelowLimit(principal);
    this.#quotas.unreadBytes.assertBelowLimit(principal);
  }

  /** Lists the runs whose `session` frames start the feed: `run`, then its descendants, oldest first. */
  async #listInitialRuns({ principal, run }: FeedParameters): Promise<Run[]> {
    if (!run) return [];
    const [rootRun, treeRuns] = await Promise.all([
      this.#store.getRun(run.id),
      principal.session ? [] : this.#store.listRuns({ tree: run.id, limit: MAX_TREE_RUNS }),
    ]);
    if (!rootRun) throw createSessionNotFoundError();
    return [rootRun, ...treeRuns.filter(({ id }) => id !== rootRun.id).reverse()];
  }

  async #resolveStartPosition({ run, cursor, tailBytes, fromOffset = 0 }: FeedParameters): Promise<number> {
    const store = this.#store;
    if (typeof cursor === "object") {
      return "seq" in cursor ? store.getEventPosition(run!.id, cursor.seq) : cursor.position;
    }
    if (cursor === "now" || !run) return store.getLastPosition();
    const offset = tailBytes === undefined ? fromOffset : (await store.getRunStats(run)).log.bytes - tailBytes;
    return offset > 0 ? store.getEventPosition(run.id, await store.findSeqBeforeOffset(run.id, offset)) : 0;
  }

  #createStream(principal: Principal, source: ResponseSource, initialBytes?: Uint8Array): BodyWriter {
    const stream = new ResponseStream(principal, source, this.#streamContext);
    return (output) => stream.writeTo(output, initialBytes);
  }

  #handleTick(isPingDue: boolean): void {
    for (const channel of this.#channelsByTopic.values()) channel.handleTick();
    if (isPingDue) { for (const { source } of this.#openStreams) source.enqueuePing?.(); }
    const groups = Map.groupBy(this.#openStreams, ({ principal }) => principal.tokenHash ?? principal.expiresAt);
    for (const streams of groups.values()) {
      // A store error is ignored: while the store is unavailable, the streams cannot read data either.
      isCredentialValid(this.#store, streams[0].principal)
        .then((isValid) => isValid || streams.forEach((stream) => stream.abort()), () => {});
    }
  }
}
