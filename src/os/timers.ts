/**
 * Timers for Deno, Node and browsers, built on web standards only.
 *
 * Deno's first `setTimeout` call loads its `node:timers` implementation, which adds 7 ms to the CLI's start-up time, so
 * on Deno these timers use `AbortSignal.timeout`. Other runtimes use `setTimeout`, because on Node a pending
 * `AbortSignal.timeout` does not keep the process alive.
 *
 * @module
 */

/** The maximum delay of one native timer, about 25 days. A longer delay overflows and fires immediately. */
const MAX_TIMER_MS = 2 ** 31 - 1;

const IS_DENO = navigator.userAgent.startsWith("Deno/");

/** A pending timer. Disposing of it calls `cancel`. */
export interface Timer extends Disposable {
  /** Prevents the callback from running. Has no effect once the timer has fired. */
  cancel(): void;
}

export interface TimerOptions {
  /** If true, the pending timer does not keep the process alive. Has no effect in a browser. Default: false. */
  unref?: boolean;
}

/** Schedules `callback` after `delayMs`, which is at most `MAX_TIMER_MS`. Returns the function that cancels it. */
function startNativeTimer(delayMs: number, callback: () => void, { unref }: TimerOptions): () => void {
  if (IS_DENO && !unref) {
    // Deno keeps the process alive for as long as the signal has a listener.
    const signal = AbortSignal.timeout(delayMs);
    signal.addEventListener("abort", callback);
    return () => signal.removeEventListener("abort", callback);
  }
  const handle = setTimeout(callback, delayMs);
  if (unref) (handle as { unref?(): void }).unref?.();
  return () => clearTimeout(handle);
}

/** Calls `callback` after `delayMs`, which may exceed the native timer limit. A negative `delayMs` is treated as 0. */
export function startTimer(delayMs: number, callback: () => void, options: TimerOptions = {}): Timer {
  let cancelNativeTimer: () => void;
  const scheduleTimer = (remainingMs: number): void => {
    cancelNativeTimer = remainingMs > MAX_TIMER_MS
      ? startNativeTimer(MAX_TIMER_MS, () => scheduleTimer(remainingMs - MAX_TIMER_MS), options)
      : startNativeTimer(Math.max(0, Math.ceil(remainingMs)), () => callback(), options);
  };
  scheduleTimer(delayMs);
  const cancel = (): void => cancelNativeTimer();
  return { cancel, [Symbol.dispose]: cancel };
}

/** Resolves after `delayMs`, or as soon as `signal` aborts. Never rejects. */
export function sleep(delayMs: number, signal?: AbortSignal, options?: TimerOptions): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  const { promise, resolve } = Promise.withResolvers<void>();
  const finishSleep = (): void => {
    timer.cancel();
    signal?.removeEventListener("abort", finishSleep);
    resolve();
  };
  const timer = startTimer(delayMs, finishSleep, options);
  signal?.addEventListener("abort", finishSleep);
  return promise;
}

/** Settles as `promise` does, or resolves to undefined if `promise` is still pending after `timeoutMs`. */
export function withTimeout<T>(timeoutMs: number, promise: Promise<T>): Promise<T | undefined> {
  const timeout = Promise.withResolvers<undefined>();
  const timer = startTimer(timeoutMs, () => timeout.resolve(undefined));
  return Promise.race([promise, timeout.promise]).finally(timer.cancel);
}

/** Returns whether `promise` settles within `timeoutMs`. A rejection of `promise` is handled, even after the timeout. */
export async function completesWithinTimeout(promise: Promise<unknown>, timeoutMs: number): Promise<boolean> {
  return await withTimeout(timeoutMs, promise.then(() => true, () => true)) ?? false;
}
