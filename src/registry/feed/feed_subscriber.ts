import { concatBytes, EMPTY_BYTES, toBytes } from "../../text/bytes.ts";
import { MAX_TREE_RUNS } from "../session_view.ts";
import type { ChannelSubscriber, ChunkRead, FeedChannel, SessionFrame } from "./feed_channel.ts";

const PING_COMMENT = toBytes(": ping\n\n");
const END_FRAME = toBytes("event: end\ndata: {}\n\n");

/**
 * One client's position in a channel. Frames are produced on demand, so a slow client retains one chunk and the latest
 * `session` frame of each run. The remaining events are read from the store when the client requests them.
 */
export class FeedSubscriber implements ChannelSubscriber {
  readonly #channel: FeedChannel;
  /** Whether each run of the tree is live. Undefined for an org feed, which never ends. */
  readonly #isLiveByRunId?: Map<string, boolean>;
  #liveRunCount = 0;
  /** The position of the last event sent. Undefined for a feed without events. */
  #position?: number;
  /** The channel version up to which all events were sent. */
  #completeVersion = -1;
  /** The frames to send before the next events, by run id. */
  readonly #immediateFrames = new Map<string, Uint8Array>();
  /** The frames to send after all events up to channel version `version`, by run id. */
  readonly #finalFrames = new Map<string, { bytes: Uint8Array; version: number }>();
  /** The frames that the channel enqueued before `startFeed`. Undefined afterwards. */
  #framesBeforeStart?: SessionFrame[] = [];
  /** The read of the events after `#position`, from its start until its result is taken. */
  #chunkRead?: ChunkRead;
  #onReadable?: () => void;
  #isPingPending = false;
  #isClosed = false;

  constructor(channel: FeedChannel, isTreeFeed: boolean) {
    this.#channel = channel;
    this.#isLiveByRunId = isTreeFeed ? new Map() : undefined;
  }

  /** Starts the feed with `initialFrames`, followed by the events after `position`. */
  startFeed(initialFrames: SessionFrame[], position?: number): void {
    const frames = [...initialFrames, ...this.#framesBeforeStart!];
    this.#framesBeforeStart = undefined;
    this.#position = position;
    for (const frame of frames) this.enqueueSessionFrame(frame);
  }

  enqueueSessionFrame(frame: SessionFrame): void {
    if (this.#framesBeforeStart) return void this.#framesBeforeStart.push(frame);
    const { runId, bytes, state } = frame;
    const wasLive = this.#isLiveByRunId?.get(runId);
    const isNewRun = this.#isLiveByRunId !== undefined && wasLive === undefined;
    if (isNewRun && state === "deleted") return;
    this.#isLiveByRunId?.set(runId, state === "live");
    this.#liveRunCount += Number(state === "live") - Number(wasLive ?? false);
    this.#finalFrames.delete(runId);
    if (state === "live" || isNewRun || this.#position === undefined) this.#immediateFrames.set(runId, bytes);
    if (state !== "live" && this.#position !== undefined) {
      this.#finalFrames.set(runId, { bytes, version: this.#channel.version });
    }
    if (!this.#isLiveByRunId && this.#immediateFrames.size + this.#finalFrames.size > MAX_TREE_RUNS) this.close();
  }

  wakeReader(): void {
    const onReadable = this.#onReadable;
    this.#onReadable = undefined;
    onReadable?.();
  }

  /** Enqueues an SSE comment, which prevents proxies from closing an idle connection. */
  enqueuePing(): void {
    this.#isPingPending = true;
    this.wakeReader();
  }

  /** Closes the feed without an `end` frame, which signals the client to reconnect. */
  close(): void {
    this.#isClosed = true;
    this.wakeReader();
  }

  /** Implements `ResponseSource.read`. */
  readFrames(onReadable: () => void): Uint8Array | undefined {
    while (!this.#isClosed) {
      let bytes = EMPTY_BYTES;
      if (this.#chunkRead) {
        const { result } = this.#chunkRead;
        if (!result) break;
        if ("error" in result) throw result.error;
        this.#chunkRead = undefined;
        ({ bytes, endPosition: this.#position, completeVersion: this.#completeVersion } = result);
      } else if (this.#immediateFrames.size > 0) {
        bytes = concatBytes([...this.#immediateFrames.values()]);
        this.#immediateFrames.clear();
      } else if ((this.#finalFrames.values().next().value?.version ?? Infinity) <= this.#completeVersion) {
        bytes = this.#dequeueFinalFrames();
      } else if (this.#isPingPending) {
        this.#isPingPending = false;
        bytes = PING_COMMENT;
      } else if (this.#position !== undefined && this.#completeVersion !== this.#channel.version) {
        this.#chunkRead = this.#channel.readChunkAfter(this.#position, this);
      } else if (this.#isLiveByRunId && this.#liveRunCount === 0) {
        this.#isClosed = true;
        return END_FRAME;
      } else break;
      if (bytes.length > 0) return bytes;
    }
    if (this.#isClosed) return undefined;
    this.#onReadable = onReadable;
    return EMPTY_BYTES;
  }

  /** Removes and returns the final frames of the runs whose events have all been sent. */
  #dequeueFinalFrames(): Uint8Array {
    const frames: Uint8Array[] = [];
    for (const [runId, { bytes, version }] of this.#finalFrames) {
      if (version > this.#completeVersion) break;
      frames.push(bytes);
      this.#finalFrames.delete(runId);
    }
    return concatBytes(frames);
  }
}
