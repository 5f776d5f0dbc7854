import { completesWithinTimeout } from "../../os/timers.ts";
import type { JobContext, OutputStreamName } from "../../supervisor/job.ts";
import { BACKEND_TIMEOUT_MS } from "../timeouts.ts";
import type { AttachedClient } from "./attached_client.ts";
import { type ContainerEngine, type ContainerInfo, hasOwnPidNamespace, listOutputStreams } from "./container_engine.ts";
import { countLineFeeds } from "./log_snapshot.ts";
import { createSyncMarker, SyncMarkerParser } from "./sync_marker.ts";

/** The output that is queued while the engine's log is read. More output waits, as it does for a slow disk. */
const MAX_QUEUED_BYTES = 64 << 20;

/** The timeouts for receiving successive markers. A marker is missed if the client has not attached yet. */
const MARKER_TIMEOUTS_MS = [500, 2000, 8000];

/** The output of a client that attaches to a running container, from a sync marker on. */
export class AttachedStream {
  readonly #runId: string;
  /** The streams in which the marker has not been received. */
  #parsers = new Map<OutputStreamName, SyncMarkerParser>();
  #nonce?: string;
  #markerReceived = Promise.withResolvers<void>();
  #queue: [bytes: Uint8Array, stream: OutputStreamName][] = [];
  #queuedBytes = 0;
  readonly #forwardingStarted = Promise.withResolvers<void>();
  #recordOutput?: JobContext["recordOutput"];

  constructor(runId: string) {
    this.#runId = runId;
  }

  /** The size of the output after the marker. */
  get queuedSize(): { byteCount: number; lineCount: number } {
    const lineCount = this.#queue.reduce((sum, [bytes]) => sum + countLineFeeds(bytes), 0);
    return { byteCount: this.#queuedBytes, lineCount };
  }

  /** Receives the client's output. */
  readonly writeOutput: JobContext["recordOutput"] = (bytes, stream = "stdout") => {
    if (this.#recordOutput) return this.#recordOutput(bytes, stream);
    if (this.#nonce === undefined) return undefined;
    const parser = this.#parsers.get(stream);
    let parts: (Uint8Array | string)[] = [bytes];
    if (parser) {
      parts = parser.push(bytes);
      if (!parts.includes(this.#nonce)) return undefined;
      parts = [...parts.slice(parts.indexOf(this.#nonce) + 1), parser.flush()];
      this.#parsers.delete(stream);
      if (this.#parsers.size === 0) this.#markerReceived.resolve();
    }
    for (const part of parts) {
      if (typeof part === "string") continue;
      this.#queue.push([part.slice(), stream]);
      this.#queuedBytes += part.length;
    }
    return this.#queuedBytes > MAX_QUEUED_BYTES && this.#parsers.size === 0
      ? this.#forwardingStarted.promise
      : undefined;
  };

  /** Writes markers to the container's output until `client` receives one, and returns its nonce if it does. */
  async writeSyncMarkers(
    engine: ContainerEngine,
    container: ContainerInfo,
    client: AttachedClient,
  ): Promise<string | undefined> {
    if (!hasOwnPidNamespace(container)) return undefined;
    const { Id } = container, streams = listOutputStreams(container);
    const script = streams.map((_, index) => `printf '%s\\n' "$0" >>/proc/1/fd/${index + 1}`).join(" && ");
    for (const timeoutMs of MARKER_TIMEOUTS_MS) {
      const { text, nonce } = createSyncMarker(this.#runId);
      [this.#nonce, this.#queue, this.#queuedBytes, this.#markerReceived] = [nonce, [], 0, Promise.withResolvers()];
      this.#parsers = new Map(streams.map((stream) => [stream, new SyncMarkerParser(this.#runId)]));
      if (!(await engine.runCommand(["exec", Id, "/bin/sh", "-c", script, text], BACKEND_TIMEOUT_MS)).ok) break;
      const hasSettled = await completesWithinTimeout(
        Promise.race([this.#markerReceived.promise, client.closed]),
        timeoutMs,
      );
      if (this.#parsers.size === 0) return nonce;
      if (hasSettled) break;
    }
    return undefined;
  }

  /** Passes the output after the marker to `recordOutput`, now and from now on. */
  startForwarding(recordOutput: JobContext["recordOutput"]): void {
    for (const [bytes, stream] of this.#queue.splice(0)) recordOutput(bytes, stream);
    this.#recordOutput = recordOutput;
    this.#forwardingStarted.resolve();
  }
}
