import { BatchSizer, MIN_BATCH_BYTES } from "../client/batch_sizer.ts";
import { createStepEvent } from "../client/event_drafts.ts";
import { isTransient } from "../client/registry_error.ts";
import type { SessionAdapter } from "../client/session_adapter.ts";
import { releaseOutputBuffer } from "../model/output_buffer_pool.ts";
import { LIMITS } from "../model/wire.ts";
import { sleep, startTimer, type Timer } from "../os/timers.ts";
import { RELEASE_DELAY_MS } from "../text/masking/masker.ts";
import { BackPressure } from "./back_pressure.ts";
import type { ErrorLogger } from "./logger.ts";
import type { OutputSource } from "./output_source.ts";
import { UploadQueue } from "./upload_queue.ts";

/** The maximum queued output of one run while its registry fails or is too slow, and otherwise. */
const MAX_OUTAGE_BYTES = 16 * 1024 * 1024, MAX_BURST_BYTES = 64 * 1024 * 1024;
/** Writers that wait for drain are blocked above this size, which is one full batch. */
const HIGH_WATER_BYTES = LIMITS.output;
/** The delay after a batch of less than `SMALL_BATCH_BYTES`, in which further writes are coalesced. */
const BATCH_DELAY_MS = 20, SMALL_BATCH_BYTES = 96 * 1024;

/** The maximum length of one queued chunk, in bytes or UTF-16 code units. Its bytes fit the smallest batch. */
export const MAX_CHUNK_LENGTH: number = MIN_BATCH_BYTES / 4;

const OUTPUT_DROPPED_MESSAGE = "Some output was dropped", UPLOAD_ENDED_MESSAGE = "Cannot upload further output";

/** Queues a run's output and steps without blocking the caller, and uploads them in the background. */
export class OutputUploader {
  /** True if the latest request has succeeded, and did so after the end of the input. */
  isProgressing = false;
  readonly #adapter: SessionAdapter;
  readonly #logError: ErrorLogger;
  readonly #queue = new UploadQueue();
  readonly #batchSizer = new BatchSizer();
  readonly #backPressure: BackPressure;
  /** The sources with buffered data, which `endInput` must flush. */
  readonly #unflushedSources = new Set<OutputSource>();
  /** For each source, the timer that releases the prefix that its masker holds. */
  readonly #releaseTimers = new WeakMap<OutputSource, Timer>();
  /** Aborted once the uploader accepts no more input. */
  readonly #inputController = new AbortController();
  #uploadController = new AbortController();
  /** The batch that has been dequeued and not acknowledged. An interrupted upload resumes with it. */
  #batch: ReturnType<UploadQueue["takeBatch"]> | undefined;
  #pendingUpload: Promise<boolean> | undefined;
  #isFailing = false;
  readonly #loggedMessages = new Set<string>();

  /** `timeoutMs` bounds the time for which a slow registry blocks {@linkcode waitForDrain}. */
  constructor(adapter: SessionAdapter, timeoutMs: number, logError: ErrorLogger) {
    this.#adapter = adapter;
    this.#backPressure = new BackPressure(timeoutMs);
    this.#logError = logError;
  }

  /** The memory that unsent output and steps use. */
  get unsentBytes(): number {
    return this.#queue.queuedBytes + (this.#batch?.byteCount ?? 0);
  }

  /** True while a writer should wait for {@linkcode waitForDrain}. */
  get needsDrain(): boolean {
    return this.#queue.queuedBytes > HIGH_WATER_BYTES && !this.#backPressure.isReleased &&
      !this.#inputController.signal.aborted;
  }

  /** Queues `chunk`, of at most `MAX_CHUNK_LENGTH`, from `source`. If `chunk` is undefined, flushes `source`. */
  write(source: OutputSource, chunk?: string | Uint8Array): void {
    if (this.#inputController.signal.aborted) {
      if (chunk?.length) this.#logOnce(UPLOAD_ENDED_MESSAGE, "write() was called after done()");
      return;
    }
    this.#queue.write(chunk === undefined ? source.flush() : source.push(chunk));
    if (source.hasBufferedData) this.#unflushedSources.add(source);
    else this.#unflushedSources.delete(source);
    this.#releaseTimers.get(source)?.cancel();
    if (source.canRelease) {
      this.#releaseTimers.set(source, startTimer(RELEASE_DELAY_MS, () => this.#releasePrefix(source), { unref: true }));
    }
    this.#startUpload();
  }

  #releasePrefix(source: OutputSource): void {
    if (this.#inputController.signal.aborted) return;
    this.#queue.write(source.release());
    this.#startUpload();
  }

  /** Queues a step. The caller masks `name` and `message`. */
  addStep(name: string, message: string): void {
    if (this.#inputController.signal.aborted) {
      return this.#logOnce(UPLOAD_ENDED_MESSAGE, "step() was called after done()");
    }
    this.#queue.addStep(createStepEvent(name, message));
    this.#startUpload();
  }

  /** Resolves once the queue is below its high-water mark, or the registry is too slow to wait for. */
  async waitForDrain(): Promise<void> {
    while (this.needsDrain) await this.#backPressure.waitForProgress();
  }

  /** Ends the input, adding an `exit` step if `exitMessage` is set. */
  endInput(exitMessage?: string): void {
    if (this.#inputController.signal.aborted) return;
    for (const source of this.#unflushedSources) this.write(source);
    if (exitMessage) this.addStep("exit", exitMessage);
    this.#inputController.abort(null);
    this.#backPressure.resetTimeout();
  }

  /**
   * Continues or resumes the upload, and resolves to true once nothing is left to send. Resolves to false if the upload
   * is paused, or if a resumed upload fails and `shouldRetry` is false.
   */
  flush(shouldRetry = true): Promise<boolean> {
    return this.#pendingUpload ??= this.#drainQueue(shouldRetry);
  }

  /** Aborts the pending request, and resolves once the upload has stopped. {@linkcode flush} resumes it. */
  async pauseUpload(): Promise<void> {
    this.#uploadController.abort();
    await this.#pendingUpload;
    this.#uploadController = new AbortController();
  }

  /** Replaces the queued output with a gap of its size. */
  dropQueuedOutput(): void {
    this.#queue.shrinkTo(0);
  }

  /** Ends the upload permanently, and logs `cause`. */
  abandonUpload(cause: unknown): void {
    this.#inputController.abort(null);
    this.#queue.shrinkTo(0);
    this.#queue.takeBatch(0);
    this.#batch = undefined;
    this.#logOnce(UPLOAD_ENDED_MESSAGE, cause);
  }

  #startUpload(): void {
    this.#queue.shrinkTo(this.#isFailing || this.#backPressure.isReleased ? MAX_OUTAGE_BYTES : MAX_BURST_BYTES);
    this.flush();
  }

  #logOnce(message: string, cause: unknown): void {
    if (!this.#loggedMessages.has(message)) this.#logError(message, cause);
    this.#loggedMessages.add(message);
  }

  async #drainQueue(shouldRetry: boolean): Promise<boolean> {
    const { signal } = this.#uploadController;
    const onRetry = (error: unknown): void => {
      if (!this.#isFailing) this.#logError("Retrying to upload output", error);
      this.#isFailing = true;
      this.isProgressing = false;
      this.#queue.shrinkTo(MAX_OUTAGE_BYTES);
      if (!shouldRetry) throw error;
    };
    let isComplete = true;
    try {
      // Yields to the caller, so that its synchronous writes share one batch.
      await undefined;
      while ((this.#batch ??= this.#queue.takeBatch(this.#batchSizer.maxBytes)).items.length > 0) {
        const { items, byteCount, hasGap } = this.#batch, startTime = performance.now();
        if (hasGap) this.#logOnce(OUTPUT_DROPPED_MESSAGE, "the registry accepts output more slowly than it is written");
        await this.#adapter.sendEvents(items, { signal, onRetry, unref: true });
        this.#batch = undefined;
        for (const item of items) if ("bytes" in item) releaseOutputBuffer(item.bytes);
        this.#isFailing = false;
        this.isProgressing = this.#inputController.signal.aborted;
        this.#batchSizer.recordBatch(byteCount, performance.now() - startTime);
        this.#backPressure.recordBatch(byteCount, performance.now() - startTime);
        if (byteCount + this.#queue.queuedBytes < SMALL_BATCH_BYTES) {
          await sleep(BATCH_DELAY_MS, this.#inputController.signal);
        }
      }
      this.#batch = undefined;
    } catch (error) {
      isComplete = !signal.aborted && !isTransient(error);
      if (isComplete) this.abandonUpload(error);
    }
    this.#backPressure.resetTimeout();
    this.#pendingUpload = undefined;
    return isComplete;
  }
}
