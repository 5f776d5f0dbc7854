// Waits with a deadline. The module runs under Deno and Node.
import process from "node:process";
import { clearTimeout, setTimeout } from "node:timers";

/** Only a test that hangs reaches this deadline. */
export const DEADLINE_MS = Number(process.env.RUNWATCH_TEST_DEADLINE_MS ?? 120_000);

const POLL_INTERVAL_MS = 20;

// Captured at load, so that deadlines still use real time while a test mocks the timers.
const [setRealTimeout, clearRealTimeout] = [setTimeout, clearTimeout];

type Description = string | (() => string);

/** Rejects if `promise` has not settled within `deadlineMs`. */
export async function withDeadline<T>(
  description: Description,
  promise: Promise<T>,
  deadlineMs = DEADLINE_MS,
): Promise<T> {
  let timer;
  const expired = new Promise<never>((_, reject) => {
    timer = setRealTimeout(
      () => reject(new Error(`Timed out waiting for ${typeof description === "string" ? description : description()}`)),
      deadlineMs,
    );
  });
  try {
    return await Promise.race([promise, expired]);
  } finally {
    clearRealTimeout(timer);
  }
}

/**
 * Polls `check` until it returns a truthy value, and returns that value. An error from `check` fails the wait, unless
 * `retryOnError` is set. Use it only where no event signals the condition.
 */
export async function waitUntil<T>(
  description: Description,
  check: () => T | Promise<T>,
  { retryOnError = false } = {},
): Promise<Exclude<NonNullable<T>, false>> {
  let isPolling = true, lastError: unknown;
  const pollCondition = async () => {
    while (isPolling) {
      try {
        const result = await check();
        if (result) return result;
      } catch (error) {
        if (!retryOnError) throw error;
        lastError = error;
      }
      await new Promise((resolve) => setRealTimeout(resolve, POLL_INTERVAL_MS));
    }
  };
  const describeTimeout = () =>
    (typeof description === "string" ? description : description()) + (lastError ? ` (last error: ${lastError})` : "");
  try {
    return await withDeadline(describeTimeout, pollCondition()) as Exclude<NonNullable<T>, false>;
  } finally {
    isPolling = false;
  }
}
