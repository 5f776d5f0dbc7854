import { raceAbort } from "../../control/race_abort.ts";
import { createLogRenderer } from "../../control/text/log_renderer.ts";
import { createSessionNotFoundError } from "../http_error.ts";
import { LineCursor, type NumberedBatch } from "./line_cursor.ts";
import { findFirstChange, type StoredLog } from "./stored_log.ts";
import { readSlices } from "./read_slices.ts";

/** The initial distance between checkpoints, in time or in bytes. It is the most work that a jump to a line costs. */
const CHECKPOINT_INTERVAL_MS = 40, CHECKPOINT_INTERVAL_BYTES = 4 << 20;

/** Above this memory, every second checkpoint is dropped and the intervals double. */
const MAX_INDEX_BYTES = 48 << 20;

/** Indexing pauses when no request has used the index for this long. */
const IDLE_TIMEOUT_MS = 30_000;

/** A condition that stays true once a cursor has advanced far enough. */
export type CursorCondition = (cursor: LineCursor) => boolean;

/** Finds a log's lines by number. It keeps renderer checkpoints in memory, and builds them in the background. */
export class LineIndex {
  /** The cursor after the indexed output. Callers must not advance it. */
  frontier: LineCursor;
  #log: StoredLog;
  readonly #signal: AbortSignal;
  #checkpoints: { cursor: LineCursor; bytes: number }[] = [];
  #intervalScale = 1;
  #lastUseTime = 0;
  #task?: Promise<void>;
  #progress = Promise.withResolvers<void>();

  /** Aborting `signal` stops indexing. */
  constructor(log: StoredLog, signal: AbortSignal) {
    this.#log = log;
    this.#signal = signal;
    this.frontier = this.#findCheckpoint(() => true).clone();
  }

  /** The approximate memory of the index. */
  get retainedBytes(): number {
    return this.#checkpoints.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  /** Starts to index `log`, a later snapshot. Checkpoints after a rotation or a late resize are discarded. */
  indexLog(log: StoredLog): void {
    // Concurrent requests can deliver their snapshots out of order.
    if (log.report.logBytes >= this.#log.report.logBytes) {
      const changeOffset = findFirstChange(this.#log, log);
      this.#log = log;
      if (changeOffset < this.frontier.renderer.offset || changeOffset === 0) {
        this.#checkpoints = this.#checkpoints.filter(({ cursor }) => cursor.renderer.offset <= changeOffset);
        this.frontier = this.#findCheckpoint(() => false).clone();
      }
    }
    this.#resumeIndexing();
  }

  /** Resolves once the frontier satisfies `isReached`, or has reached the end of `log`. */
  async waitUntil(log: StoredLog, isReached: CursorCondition, signal: AbortSignal): Promise<void> {
    while (this.frontier.renderer.offset < Math.min(log.report.logBytes, this.#log.report.logBytes)) {
      if (isReached(this.frontier)) return;
      this.#resumeIndexing();
      await raceAbort(this.#progress.promise, signal);
    }
  }

  /**
   * Yields the lines to the end of the log, from a position at which `isReached` is still false. The last batch has the
   * lines on the screen. With `hasStyles`, the lines that are emitted once `isReached` is true have their styles.
   */
  async *readBatches(
    isReached: CursorCondition,
    { hasStyles = false, signal }: { hasStyles?: boolean; signal: AbortSignal },
  ): AsyncGenerator<NumberedBatch> {
    await this.waitUntil(this.#log, isReached, signal);
    const log = this.#log, styles = hasStyles ? "emit" : "track";
    let start: LineCursor | undefined = isReached(this.frontier) ? this.#findCheckpoint(isReached) : this.frontier;
    let cursor = start, isSeeking = true;
    while (start) {
      [cursor, start] = [start.clone(isSeeking ? "track" : styles), undefined];
      for await (const slice of readSlices(log, { from: cursor.renderer.offset, signal })) {
        if (isSeeking) {
          const nextCursor = cursor.clone().skipChunk(log.layout, slice);
          isSeeking = !isReached(nextCursor);
          cursor = isSeeking ? nextCursor : cursor.clone(styles);
        }
        if (!isSeeking) yield* cursor.renderChunk(log.layout, slice);
        // Output that emits no line, such as a long-running progress bar, is skipped.
        const { partCount, renderer } = cursor;
        const checkpoint = this.#findCheckpoint((candidate) => candidate.partCount > partCount);
        if (isSeeking || checkpoint.renderer.offset <= renderer.offset) continue;
        start = checkpoint;
        break;
      }
    }
    yield (isSeeking ? cursor.clone(styles) : cursor).peekLines();
  }

  /** Returns the last checkpoint at which `isReached` is false, or a cursor at the start of the log. */
  #findCheckpoint(isReached: CursorCondition): LineCursor {
    return this.#checkpoints.findLast(({ cursor }) => !isReached(cursor))?.cursor ??
      new LineCursor(createLogRenderer(this.#log.layout, { styles: "track" }));
  }

  #resumeIndexing(): void {
    this.#lastUseTime = performance.now();
    this.#task ??= this.#indexLog().then(() => this.#finishTask(), (error) => this.#finishTask(error));
  }

  #finishTask(error?: unknown): void {
    this.#task = undefined;
    this.#reportProgress(error);
  }

  #reportProgress(error?: unknown): void {
    const { promise, resolve, reject } = this.#progress;
    this.#progress = Promise.withResolvers();
    if (error === undefined) return resolve();
    // With no waiting request, the next one retries.
    promise.catch(() => {});
    reject(error);
  }

  async #indexLog(): Promise<void> {
    let checkpointTime = performance.now();
    while (this.frontier.renderer.offset < this.#log.report.logBytes) {
      const cursor = this.frontier, log = this.#log, from = cursor.renderer.offset;
      for await (const slice of readSlices(log, { from, signal: this.#signal })) {
        if (cursor !== this.frontier) break;
        cursor.skipChunk(this.#log.layout, slice);
        const unindexedBytes = cursor.renderer.offset - (this.#checkpoints.at(-1)?.cursor.renderer.offset ?? 0);
        const elapsedMs = performance.now() - checkpointTime;
        if (
          Math.max(unindexedBytes / CHECKPOINT_INTERVAL_BYTES, elapsedMs / CHECKPOINT_INTERVAL_MS) >=
            this.#intervalScale
        ) {
          this.#addCheckpoint();
          checkpointTime = performance.now();
        }
        this.#reportProgress();
        if (performance.now() - this.#lastUseTime > IDLE_TIMEOUT_MS) return;
      }
      if (cursor === this.frontier && cursor.renderer.offset === from) throw createSessionNotFoundError();
    }
  }

  #addCheckpoint(): void {
    this.#checkpoints.push({ cursor: this.frontier.clone(), bytes: this.frontier.estimateBytes() });
    if (this.retainedBytes <= MAX_INDEX_BYTES) return;
    this.#checkpoints = this.#checkpoints.filter((_, index) => index % 2 === 1);
    this.#intervalScale *= 2;
  }
}
