import { sleep } from "../os/timers.ts";
import { createChildController } from "./child_controller.ts";
import { isTransient, RegistryError } from "./registry_error.ts";
import { getBackoffMs } from "./retry.ts";
import type { SseFrame, SseFrameStream } from "./sse.ts";

/** A change of the connection state. If `connected` is false, `error` is the cause of the reconnection. */
export type ConnectionChange = { connected: boolean; error?: RegistryError };

/** A connection that stays open for this long resets the backoff. */
const STABLE_CONNECTION_MS = 1000;

/**
 * Reads a feed until an `end` frame or until `signal` aborts, calling `connect` again after each transient failure.
 * Every received frame is yielded before the next call, so `connect` can resume from the last frame's id.
 *
 * @throws {RegistryError} For a non-transient failure, such as status 401, 403 or 404.
 */
export async function* readWithReconnect(
  connect: (signal: AbortSignal) => Promise<SseFrameStream>,
  signal?: AbortSignal,
): AsyncGenerator<SseFrame[] | ConnectionChange> {
  for (let failureCount = 0; !signal?.aborted;) {
    const connection = createChildController(signal);
    let connectedAt = Infinity, hasAdvancedCursor = false;
    let error: RegistryError;
    try {
      const stream = await connect(connection.signal);
      connectedAt = performance.now();
      yield { connected: true };
      for await (const frames of stream) {
        const endIndex = frames.findIndex(({ event }) => event === "end");
        hasAdvancedCursor ||= frames.some(({ id }) => id);
        yield endIndex === -1 ? frames : frames.slice(0, endIndex);
        if (endIndex !== -1) return;
      }
      error = new RegistryError("network", "the feed closed before the run ended");
    } catch (caughtError) {
      if (signal?.aborted) return;
      if (!isTransient(caughtError)) throw caughtError;
      error = caughtError;
    } finally {
      connection.abort();
    }
    if (signal?.aborted) return;
    yield { connected: false, error };
    const wasStable = hasAdvancedCursor || performance.now() - connectedAt > STABLE_CONNECTION_MS;
    failureCount = wasStable ? 0 : failureCount + 1;
    await sleep(getBackoffMs(failureCount), signal);
  }
}
