import { setImmediate as yieldToEventLoop } from "node:timers/promises";

/**
 * Wraps `operation` so that concurrent callers share one execution, with at most one in flight. Each caller gets the
 * result of an execution that started after its call. A rejection also propagates to the callers queued for the next
 * execution, so that no caller waits for two consecutive timeouts.
 */
export function coalesceCalls<T>(operation: () => Promise<T>): () => Promise<T> {
  let inFlight: Promise<T> | undefined;
  let queued: Promise<T> | undefined;
  const executeNext = async (): Promise<T> => {
    try {
      await inFlight;
      // Lets the remaining calls of this event loop iteration share the execution.
      await yieldToEventLoop();
    } finally {
      queued = undefined;
    }
    return inFlight = operation().finally(() => inFlight = undefined);
  };
  return () => queued ??= executeNext();
}
