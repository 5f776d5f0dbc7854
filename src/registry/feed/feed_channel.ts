import { Buffer } from "node:buffer";
import { isLive, type Run } from "../../model/run.ts";
import type { ChangeNotification, EventScope, Store } from "../../store/store.ts";
import { toBytes } from "../../text/bytes.ts";
import { serializeEvent } from "../event_serializer.ts";
import { createSessionListItem, createSessionView, createSessionViews, type SessionView } from "../session_view.ts";
import { getFrameId } from "./feed_cursor.ts";

/** The number of chunks cached for subscribers that lag slightly behind the others. */
const MAX_CACHED_CHUNKS = 8;

/** The content of a channel. Subscribers with equal topics share one channel. */
export interface FeedTopic {
  scope: EventScope;
  /** If false, the channel sends no `event` frames. */
  includesEvents: boolean;
  /** Omits events created before the channel opened, to which a store may assign positions later. */
  isLiveOnly: boolean;
}

/** The encoded `event` frames of a range of store positions. */
export interface FeedChunk {
  bytes: Uint8Array;
  /** The position after which the next chunk starts. */
  endPosition: number;
  /** The channel version at which this was the last chunk, or -1 if more events followed it. */
  completeVersion: number;
}

/** One read of a chunk from the store, which the subscribers at the same position share. */
export interface ChunkRead {
  /** The position after which the chunk starts. */
  position: number;
  /** The channel version at which the read started. */
  version: number;
  /** Undefined until the read has finished. */
  result?: FeedChunk | { error: unknown };
  /** The subscribers to wake when the read finishes. */
  waiters: ChannelSubscriber[];
}

/** The encoded `session` or `deleted` frame of a run. */
export interface SessionFrame {
  runId: string;
  bytes: Uint8Array;
  state: "live" | "ended" | "deleted";
}

/** The interface through which a channel notifies a subscriber. */
export interface ChannelSubscriber {
  /** Tells the reader that new frames may be available. */
  wakeReader(): void;
  enqueueSessionFrame(frame: SessionFrame): void;
  close(): void;
}

/** Encodes the `session` frame for `session`. */
export function encodeSessionFrame(session: SessionView): SessionFrame {
  const bytes = toBytes(`event: session\ndata: ${JSON.stringify({ session })}\n\n`);
  return { runId: session.id, bytes, state: isLive(session.status) ? "live" : "ended" };
}

function encodeDeletedFrame(runId: string): SessionFrame {
  return { runId, bytes: toBytes(`event: deleted\ndata: {"id":"${runId}"}\n\n`), state: "deleted" };
}

/** Subscribes to one topic in the store. Each change is read and encoded once for all subscribers. */
export class FeedChannel implements Disposable {
  readonly subscribers = new Set<ChannelSubscriber>();
  /** Resolves once the store reports every later change to this channel. */
  readonly storeSubscription: Promise<Disposable>;
  /** Incremented whenever the store may have new events. */
  version = 0;
  readonly #store: Store;
  readonly #topic: FeedTopic;
  readonly #minEventTime: number;
  /** Oldest first. A `Map` would retain its evicted chunks until V8's next major collection. */
  readonly #chunkCache: ChunkRead[] = [];
  /** The ids of the runs to read again. A true value forces a frame even if the run record is unchanged. */
  readonly #staleRuns = new Map<string, boolean>();
  /** The ids of the runs that received events since the last tick. */
  readonly #activeRunIds = new Set<string>();
  /** The last record read for each live run, as JSON without `lease`, so that a lease renewal sends no frame. */
  readonly #lastRecords = new Map<string, string>();
  #pendingRefresh?: Promise<void>;
  #pendingWakeUp?: Promise<void>;

  constructor(store: Store, topic: FeedTopic) {
    this.#store = store;
    this.#topic = topic;
    this.#minEventTime = topic.isLiveOnly ? Date.now() - 2000 : 0;
    this.storeSubscription = store.watchScope(topic.scope, (notification) => this.#handleChange(notification));
  }

  /** Returns the read of the events after `position`. If it is pending, `subscriber` is woken when it finishes. */
  readChunkAfter(position: number, subscriber: ChannelSubscriber): ChunkRead {
    let read = this.#chunkCache.findLast((cachedRead) => cachedRead.position === position);
    if (!read || !this.#isReusable(read)) {
      read = { position, version: this.version, result: undefined, waiters: [] };
      if (this.#chunkCache.push(read) > MAX_CACHED_CHUNKS) this.#chunkCache.shift();
      this.#finishRead(read);
    }
    if (!read.result) read.waiters.push(subscriber);
    return read;
  }

  /** Invalidates cached empty chunks, so that the next reads query the store. */
  incrementVersion(): void {
    this.version++;
  }

  /**
   * Clears the chunk cache. If the topic excludes events, also sends a `session` frame for each run that received
   * events since the last call. Call it once per second.
   */
  handleTick(): void {
    this.#chunkCache.length = 0;
    for (const runId of this.#activeRunIds) this.#markRunStale(runId, true);
    this.#activeRunIds.clear();
  }

  [Symbol.dispose](): void {
    this.storeSubscription.then((subscription) => subscription[Symbol.dispose](), () => {});
  }

  #handleChange({ id: runId, changeType }: ChangeNotification): void {
    const { scope, includesEvents } = this.#topic;
    if ("run" in scope && runId !== scope.run) return;
    if (changeType === "row") return this.#markRunStale(runId, false);
    if (!includesEvents) return void this.#activeRunIds.add(runId);
    this.incrementVersion();
    // A pending refresh wakes the subscribers itself, so that a new run's `session` frame precedes its events.
    if (!this.#pendingRefresh) this.#wakeSubscribers();
  }

  /** Wakes the subscribers in a microtask, so that the notifications of one commit cause one read. */
  #wakeSubscribers(): void {
    this.#pendingWakeUp ??= Promise.resolve().then(() => {
      this.#pendingWakeUp = undefined;
      for (const subscriber of this.subscribers) subscriber.wakeReader();
    });
  }

  /** A failed read is repeated, and so is an empty one after a change. */
  #isReusable({ position, version, result }: ChunkRead): boolean {
    return !result || (!("error" in result) && (result.endPosition > position || version === this.version));
  }

  async #finishRead(read: ChunkRead): Promise<void> {
    read.result = await this.#loadChunk(read.position).catch((error) => ({ error }));
    for (const subscriber of read.waiters.splice(0)) subscriber.wakeReader();
  }

  async #loadChunk(afterPosition: number): Promise<FeedChunk> {
    const { version } = this;
    const { scope } = this.#topic;
    const rootRunId = "org" in scope ? undefined : "run" in scope ? scope.run : scope.tree;
    const { events, hasMore } = await this.#store.readScopeEvents(scope, afterPosition);
    let text = "";
    for (const event of events) {
      if (event.at >= this.#minEventTime) {
        text += `id: ${getFrameId(event, rootRunId)}\nevent: event\ndata: {"event":${serializeEvent(event).text}}\n\n`;
      }
    }
    const endPosition = events.at(-1)?.position ?? afterPosition;
    const { buffer, byteOffset, length } = toBytes(text);
    // A socket would wrap any other byte array in a `Buffer`, once for each subscriber.
    return { bytes: Buffer.from(buffer, byteOffset, length), endPosition, completeVersion: hasMore ? -1 : version };
  }

  #markRunStale(runId: string, isForced: boolean): void {
    this.#staleRuns.set(runId, isForced || this.#staleRuns.get(runId) === true);
    this.#pendingRefresh ??= this.#refreshStaleRuns();
  }

  async #refreshStaleRuns(): Promise<void> {
    try {
      // Yields one microtask, so that the notifications of one commit form one batch.
      await null;
      while (this.#staleRuns.size > 0) {
        const staleRuns = [...this.#staleRuns];
        this.#staleRuns.clear();
        const frames = await this.#createSessionFrames(staleRuns);
        this.incrementVersion();
        for (const subscriber of this.subscribers) for (const frame of frames) subscriber.enqueueSessionFrame(frame);
        this.#wakeSubscribers();
      }
    } catch {
      // The subscribers missed a change. Clients reconnect with their cursors, and receive the error if it persists.
      for (const subscriber of this.subscribers) subscriber.close();
    }
    this.#pendingRefresh = undefined;
  }

  async #createSessionFrames(staleRuns: [runId: string, isForced: boolean][]): Promise<SessionFrame[]> {
    const changedRuns: Run[] = [], deletedFrames: SessionFrame[] = [];
    const runs = await Promise.all(staleRuns.map(([runId]) => this.#store.getRun(runId)));
    for (const [index, [runId, isForced]] of staleRuns.entries()) {
      const run = runs[index];
      const record = JSON.stringify({ ...run, lease: undefined });
      if (!run) deletedFrames.push(encodeDeletedFrame(runId));
      else if ((isForced || this.#lastRecords.get(runId) !== record) && await this.#isInScope(run)) {
        changedRuns.push(run);
      }
      if (run && isLive(run.state.status)) this.#lastRecords.set(runId, record);
      else this.#lastRecords.delete(runId);
    }
    const createView = "org" in this.#topic.scope ? createSessionListItem : createSessionView;
    const sessions = await createSessionViews(this.#store, changedRuns, createView);
    return [...sessions.map(encodeSessionFrame), ...deletedFrames];
  }

  async #isInScope(run: Run): Promise<boolean> {
    const { scope } = this.#topic;
    if ("org" in scope) return run.org === scope.org;
    if ("run" in scope || scope.tree === scope.rootId) return run.rootId === scope.rootId;
    let ancestor: Run | undefined = run;
    while (ancestor && ancestor.id !== scope.tree) {
      ancestor = ancestor.parentId ? await this.#store.getRun(ancestor.parentId) : undefined;
    }
    return ancestor !== undefined;
  }
}
