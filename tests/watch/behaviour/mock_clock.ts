import { setImmediate } from "node:timers/promises";
import { waitUntil } from "../../support/wait.ts";

/**
 * Replaces the global `setTimeout`, `AbortSignal.timeout` and `performance.now`, so the library's timers fire only when
 * a test advances the clock. Network I/O stays real. Disposing of it restores real time.
 *
 * It does not use `mock.timers`, which under Deno also stops the `node:timers` functions that test deadlines use.
 */
export class MockClock {
  #nowMs = performance.now();
  #originals = { setTimeout, clearTimeout, timeout: AbortSignal.timeout, now: performance.now };
  #timers = new Set<{ dueMs: number; fire(): void }>();

  constructor() {
    globalThis.setTimeout = (callback, delayMs = 0, ...args) => {
      const timer = {
        dueMs: 0,
        fire: () => this.#timers.delete(timer) && callback(...args),
        ref: () => timer,
        unref: () => timer,
        refresh: () => {
          timer.dueMs = this.#nowMs + delayMs;
          this.#timers.add(timer);
          return timer;
        },
      };
      return timer.refresh();
    };
    globalThis.clearTimeout = (timer) => this.#timers.delete(timer) || this.#originals.clearTimeout.call(null, timer);
    AbortSignal.timeout = (delayMs) => {
      const controller = new AbortController();
      setTimeout(() => controller.abort(), delayMs);
      return controller.signal;
    };
    performance.now = () => this.#nowMs;
  }

  /** Advances the clock by `durationMs`, running the promise callbacks of each timer before the next timer. */
  async advance(durationMs: number) {
    for (const endMs = this.#nowMs + durationMs;;) {
      await setImmediate();
      const [timer] = [...this.#timers].filter(({ dueMs }) => dueMs <= endMs).sort((a, b) => a.dueMs - b.dueMs);
      this.#nowMs = Math.max(this.#nowMs, timer?.dueMs ?? endMs);
      if (!timer) return;
      timer.fire();
    }
  }

  /** Moves the clock by `durationMs` at once. The timers that are due fire at the next advance. */
  jump(durationMs: number) {
    this.#nowMs += durationMs;
  }

  /** Advances the clock by `durationMs`, and returns whether `promise` has resolved by then. */
  async resolvesWithin(durationMs: number, promise: Promise<unknown>) {
    let isResolved = false;
    promise.then(() => isResolved = true);
    await this.advance(durationMs);
    return isResolved;
  }

  /** Alternates real I/O with steps of `stepMs` until `promise` settles, and returns its result. */
  async advanceUntilSettled<T>(promise: Promise<T>, stepMs = 20) {
    const settlement = Promise.allSettled([promise]);
    await waitUntil("a promise to settle under the mock clock", () => this.resolvesWithin(stepMs, settlement));
    return promise;
  }

  [Symbol.dispose]() {
    const { setTimeout, timeout, now } = this.#originals;
    globalThis.setTimeout = setTimeout;
    AbortSignal.timeout = timeout;
    performance.now = now;
    // The library's retry loops and their timeouts outlive a test, and continue on real timers. `clearTimeout` stays
    // replaced, so that it can still cancel them.
    for (const { dueMs, fire } of this.#timers) setTimeout(fire, Math.max(0, dueMs - this.#nowMs)).unref();
  }
}
