import { startTimer, type Timer } from "../os/timers.ts";

/** A registry that accepts output at this rate, 1 MiB/s, may slow the command down. */
const MIN_BYTES_PER_MS = 1024 * 1024 / 1000;

/** Blocks writers while an upload is behind, for at most `timeoutMs` after its last batch at the minimum rate. */
export class BackPressure {
  readonly #timeoutMs: number;
  /** How much longer writers may be blocked. */
  #remainingMs: number;
  #wait: PromiseWithResolvers<void> & { startTime: number; timer: Timer } | undefined;

  constructor(timeoutMs: number) {
    this.#timeoutMs = this.#remainingMs = timeoutMs;
  }

  /** True while the registry is too slow for writers to wait for it. */
  get isReleased(): boolean {
    return this.#remainingMs <= 0;
  }

  /** Resolves when the next batch is acknowledged, or back-pressure is released. */
  waitForProgress(): Promise<void> {
    this.#wait ??= {
      ...Promise.withResolvers<void>(),
      startTime: performance.now(),
      timer: startTimer(this.#remainingMs, () => {
        this.#endWait();
        this.#remainingMs = 0;
      }),
    };
    return this.#wait.promise;
  }

  /** Records that a batch of `byteCount` bytes was acknowledged after `durationMs`. */
  recordBatch(byteCount: number, durationMs: number): void {
    if (byteCount >= durationMs * MIN_BYTES_PER_MS) this.resetTimeout();
    else this.#endWait();
  }

  /** Wakes the writers and restores the full timeout. Call it when the upload has caught up or ended. */
  resetTimeout(): void {
    this.#endWait();
    this.#remainingMs = this.#timeoutMs;
  }

  #endWait(): void {
    if (!this.#wait) return;
    this.#remainingMs -= performance.now() - this.#wait.startTime;
    this.#wait.timer.cancel();
    this.#wait.resolve();
    this.#wait = undefined;
  }
}
