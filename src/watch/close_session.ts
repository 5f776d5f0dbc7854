import { createSessionAdapter } from "../client/create_session_adapter.ts";
import { createStepEvent } from "../client/event_drafts.ts";
import { isTransient } from "../client/registry_error.ts";
import type { RetryOptions } from "../client/retry.ts";
import type { SessionAdapter, SessionReference } from "../client/session_adapter.ts";
import type { PatchRequest } from "../model/wire.ts";
import { startTimer, withTimeout } from "../os/timers.ts";
import { retryInBackground } from "./background_retry.ts";
import type { CircuitBreaker } from "./circuit_breaker.ts";
import type { ErrorLogger } from "./logger.ts";
import type { OutputUploader } from "./output_uploader.ts";

/** The time for which unsent output and the close request keep the process alive. */
export const CLOSE_TIMEOUT_MS = 10_000;
/** The part of `CLOSE_TIMEOUT_MS` in which the upload continues with its backoff. */
const FLUSH_TIMEOUT_MS = 7000;
/** The time for one more upload attempt, and for the step that reports unsent output. */
const LAST_ATTEMPT_TIMEOUT_MS = 1000;
/** The timeout of one close request, so that a stalled connection leaves time for a retry. */
const ATTEMPT_TIMEOUT_MS = 4000;

/** Calls `operation` with a signal that aborts after `timeoutMs`, and keeps the process alive meanwhile. */
async function callWithTimeout<T>(timeoutMs: number, operation: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const timer = startTimer(timeoutMs, () => controller.abort(new Error("the retries timed out")));
  try {
    return await operation(controller.signal);
  } finally {
    timer.cancel();
  }
}

function rethrowError(error: unknown): never {
  throw error;
}

/**
 * Sends the rest of the output of `session` and then its result, `patch`. After `CLOSE_TIMEOUT_MS` it continues in the
 * background. Resolves once both are sent or have failed permanently. Failures go to `logError`. Never rejects.
 */
export async function closeSession(
  { breaker, logError }: { breaker: CircuitBreaker; logError: ErrorLogger },
  session: SessionReference,
  patch: PatchRequest,
  uploader: OutputUploader,
): Promise<void> {
  const adapter = createSessionAdapter(breaker.monitoredClient, session);
  const deadline = performance.now() + CLOSE_TIMEOUT_MS;
  const getRemainingMs = (): number => deadline - performance.now();
  /** Resolves to false if the result should be sent again. */
  const sendResult = (options: RetryOptions): Promise<boolean> =>
    adapter.closeSession(patch, { ...options, timeoutMs: ATTEMPT_TIMEOUT_MS }).then(() => true, (error) => {
      if (isTransient(error) || options.signal?.aborted) return false;
      logError(`Cannot close run ${session.id}`, error);
      return true;
    });

  let isFlushed = await withTimeout(FLUSH_TIMEOUT_MS, uploader.flush());
  if (!isFlushed) {
    // Skips the backoff, so that the result does not overtake the output if the registry has just recovered.
    if (!uploader.isProgressing) await uploader.pauseUpload();
    isFlushed = await withTimeout(LAST_ATTEMPT_TIMEOUT_MS, uploader.flush());
  }
  if (!isFlushed && uploader.isProgressing && session.run) await reportUnsentOutput(adapter, uploader.unsentBytes);
  // The process may exit at `deadline`, so the result is tried once even if output is unsent. A closed session still
  // accepts events.
  const logRetry: RetryOptions["onRetry"] = (error, failureCount) =>
    failureCount === 1 && logError(`Retrying to close run ${session.id}`, error);
  const onRetry = isFlushed ? logRetry : rethrowError;
  let isClosed = await callWithTimeout(getRemainingMs(), (signal) => sendResult({ signal, onRetry }));
  if (!isFlushed && await withTimeout(getRemainingMs(), uploader.flush())) {
    isFlushed = true;
    isClosed ||= await callWithTimeout(getRemainingMs(), (signal) => sendResult({ signal, onRetry: logRetry }));
  }
  if (isFlushed && isClosed) return;

  await uploader.pauseUpload();
  const isComplete = await retryInBackground({
    uploader,
    isRegistryAvailable: () => !breaker.getOutageCause(),
    async attemptCompletion() {
      if (!await uploader.flush(false)) return false;
      return isClosed ||= await sendResult({ onRetry: rethrowError });
    },
  });
  if (!isComplete) logError(`Cannot complete run ${session.id}`, "the retries timed out");
}

/** Notifies the readers of a slow upload, whose feeds end with the run, that its log will still grow. */
function reportUnsentOutput(adapter: SessionAdapter, unsentBytes: number): Promise<void> {
  const step = createStepEvent("upload", `about ${unsentBytes} bytes of output are still being uploaded`);
  return callWithTimeout(LAST_ATTEMPT_TIMEOUT_MS, (signal) => adapter.sendEvents([step], { signal })).catch(() => {});
}
