import { sleep } from "../../os/timers.ts";
import type { JobContext, OutputStreamName } from "../../supervisor/job.ts";
import { EMPTY_BYTES } from "../../text/bytes.ts";
import { OutputCursor } from "../output_cursor.ts";
import { listOutputStreams } from "./container_engine.ts";
import type { EngineLog } from "./engine_log.ts";
import { LogSnapshot } from "./log_snapshot.ts";
import { AnchorTracker } from "./output_anchor.ts";

/** The delays before successive reads of a log that lacks the sync marker. The log can lag seconds behind a client. */
const MARKER_RETRY_DELAYS_MS = [0, 100, 500, 1000, 2000, 4000, 8000, 16_000, 32_000];

/** The longest of those delays if rotation may have discarded the marker. */
const MAX_BUSY_RETRY_DELAY_MS = 500;

const MISSING_OUTPUT_NOTICE = "output may be missing here: the container engine did not keep all of it";

const UNKNOWN_LINE_END_NOTICE = "a final line feed may be missing here: the container engine does not report it";

/** The start of a stream in the engine's log: its offset in the output, and its first bytes. */
type LogStart = Record<OutputStreamName, { offset: number; bytes: Uint8Array }>;

/** Records each byte of a container's output once, from attached clients and from the engine's log. */
export class ContainerOutput {
  readonly anchorTracker: AnchorTracker;
  readonly #context: JobContext;
  readonly #cursors: Record<OutputStreamName, OutputCursor>;

  constructor(context: JobContext) {
    this.#context = context;
    this.#cursors = { stdout: new OutputCursor(context, "stdout"), stderr: new OutputCursor(context, "stderr") };
    this.anchorTracker = new AnchorTracker(context.runDirectory, context.run.attempt);
  }

  /** Records `bytes`, which follow the recorded output of `stream`. */
  readonly appendOutput: JobContext["recordOutput"] = (bytes, stream = "stdout") =>
    this.#writeOutput(bytes, stream, this.#cursors[stream].offset);

  /**
   * Records the new output in `log`, up to the sync `marker` if one is given. Returns the log's start, or undefined if
   * it could not be read or lacks the marker.
   */
  async replayLog(
    log: EngineLog,
    marker?: { nonce: string; mayBeDiscarded(): boolean },
  ): Promise<LogStart | undefined> {
    const streams = listOutputStreams(log.container);
    // Each stream is logged at its own rate, so rotation can discard one's marker before the other's is logged.
    const markedStreams = new Set<OutputStreamName>(), discardedStreams = new Set<OutputStreamName>();
    for (const delayMs of MARKER_RETRY_DELAYS_MS) {
      if (delayMs > MAX_BUSY_RETRY_DELAY_MS && marker?.mayBeDiscarded()) break;
      if (delayMs > 0) await sleep(delayMs);
      using snapshot = new LogSnapshot(this.#context.runDirectory);
      const finishedStreams = new Set(discardedStreams);
      const onUnknownLineEnd = (stream: OutputStreamName): void => {
        if (!finishedStreams.has(stream)) snapshot.assumeLineFeed(stream);
      };
      const isRead = await log.readEntries((part, stream) => {
        if (part === marker?.nonce) finishedStreams.add(stream);
        else if (typeof part !== "string" && !finishedStreams.has(stream)) snapshot.appendOutput(part, stream);
      }, { onUnknownLineEnd });
      if (!isRead) return undefined;
      if (!marker) return await this.#recordSnapshot(snapshot, log);
      for (const stream of streams) {
        const isEmpty = snapshot.byteCounts[stream] === 0;
        if (finishedStreams.has(stream)) markedStreams.add(stream);
        // A stream that lags behind has entries in the log.
        else if (
          markedStreams.has(stream) ||
          (isEmpty && delayMs > 0 && finishedStreams.size > 0 && log.mayBeRotated(snapshot))
        ) {
          discardedStreams.add(stream);
        }
      }
      const isFinished = (stream: OutputStreamName): boolean =>
        finishedStreams.has(stream) || (discardedStreams.has(stream) && snapshot.byteCounts[stream] === 0);
      if (streams.every(isFinished)) return await this.#recordSnapshot(snapshot, log, discardedStreams.size > 0);
    }
    return undefined;
  }

  /** Records `log` until the container stops. It fails if rotation has moved the log's `start`. */
  async followLog(log: EngineLog, start: LogStart): Promise<void> {
    const readCounts = { stdout: 0, stderr: 0 };
    await log.readEntries((part, stream) => {
      if (typeof part === "string") return undefined;
      const { offset, bytes } = start[stream], position = readCounts[stream];
      if (bytes.subarray(position, position + part.length).some((byte, index) => byte !== part[index])) {
        throw new Error("The engine's log was rotated between two reads");
      }
      readCounts[stream] += part.length;
      return this.#writeLogBytes(part, stream, offset + position, log);
    }, { follow: true });
  }

  /** Logs that output of unknown length may be missing. */
  recordMissingOutput(): void {
    this.#context.recorder.recordNotice(MISSING_OUTPUT_NOTICE);
  }

  async #recordSnapshot(snapshot: LogSnapshot, log: EngineLog, hasDiscardedStream = false): Promise<LogStart> {
    const { startOffsets: offsets, isComplete } = snapshot.alignWithAnchor(
      this.anchorTracker.anchors,
      { stdout: this.#cursors.stdout.offset, stderr: this.#cursors.stderr.offset },
      { mayBeRotated: log.mayBeRotated(snapshot), isExact: log.isExact },
    );
    if (!isComplete || hasDiscardedStream) this.recordMissingOutput();
    const start: LogStart = {
      stdout: { offset: offsets.stdout, bytes: EMPTY_BYTES },
      stderr: { offset: offsets.stderr, bytes: EMPTY_BYTES },
    };
    let hasUnknownLineEnd = false;
    for (const { stream, bytes, isAssumed } of snapshot.readChunks()) {
      if (isAssumed) {
        // The next entry of a running container resolves it.
        hasUnknownLineEnd ||= !log.container.State.Running && offsets[stream] >= this.#cursors[stream].offset;
        continue;
      }
      if (start[stream].bytes.length === 0) start[stream].bytes = bytes;
      // The timer lets the supervisor serve requests during a long replay.
      await (this.#writeLogBytes(bytes, stream, offsets[stream], log) ?? (bytes.length > 1 << 14 && sleep(0)));
      offsets[stream] += bytes.length;
    }
    if (hasUnknownLineEnd) this.#context.recorder.recordNotice(UNKNOWN_LINE_END_NOTICE);
    return start;
  }

  /** Records bytes from `log`. In an inexact log, the range from the first U+FFFD to the last becomes a gap. */
  #writeLogBytes(
    bytes: Uint8Array,
    stream: OutputStreamName,
    offset: number,
    log: EngineLog,
  ): Promise<void> | undefined {
    const isReplacement = (byte: number, index: number): boolean =>
      byte === 0xef && bytes[index + 1] === 0xbf && bytes[index + 2] === 0xbd &&
      offset + index >= this.#cursors[stream].offset;
    const gapStart = log.isExact ? -1 : bytes.findIndex(isReplacement);
    if (gapStart < 0) return this.#writeOutput(bytes, stream, offset);
    const gapEnd = bytes.findLastIndex(isReplacement) + 3;
    this.#writeOutput(bytes.subarray(0, gapStart), stream, offset);
    return this.#writeOutput(bytes.subarray(gapEnd), stream, offset + gapEnd);
  }

  #writeOutput(bytes: Uint8Array, stream: OutputStreamName, offset: number): Promise<void> | undefined {
    this.anchorTracker.trackOutput(bytes, stream, offset);
    return this.#cursors[stream].writeOutput(bytes, offset);
  }
}
