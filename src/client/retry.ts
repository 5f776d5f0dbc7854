import { sleep } from "../os/timers.ts";
import { isTransient, type RegistryError } from "./registry_error.ts";

export interface RetryOptions {
  /** Aborting it ends the retries. If unset, the number of retries is unlimited. */
  signal?: AbortSignal;
  /** Called before each retry, with the error and the number of consecutive failures. */
  onRetry?(error: RegistryError, failureCount: number): void;
  /** If true, the backoff timers do not keep the process alive. Default: false. */
  unref?: boolean;
}

/** Returns the delay after `failureCount` consecutive failures: 100 ms, doubling up to 1 s, minus up to 25% jitter. */
export function getBackoffMs(failureCount: number): number {
  return Math.min(1000, 50 * 2 ** failureCount) * (1 - Math.random() / 4);
}

/**
 * Calls `sendRequest` until it succeeds, with exponential backoff after each transient failure.
 *
 * @throws The first non-transient error, or the reason of the aborted `signal`.
 */
export async function retryRequest<T>(
  sendRequest: (failureCount: number) => Promise<T>,
  { signal, onRetry, unref }: RetryOptions = {},
): Promise<T> {
  for (let failureCount = 0;;) {
    signal?.throwIfAborted();
    try {
      return await sendRequest(failureCount);
    } catch (error) {
      if (!isTransient(error)) throw error;
      failureCount++;
      onRetry?.(error, failureCount);
      await sleep(getBackoffMs(failureCount), signal, { unref });
    }
  }
}
