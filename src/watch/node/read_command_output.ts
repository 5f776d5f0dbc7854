import { completesWithinTimeout, startTimer, type Timer } from "../../os/timers.ts";
import { waitForTrailingOutput } from "../../os/trailing_output.ts";
import type { CommandProcess } from "./command_process.ts";

/** After the command's exit, a daemon's output is read until it has been silent, or has continued, for this long. */
const IDLE_TIMEOUT_MS = 1000, LINGER_TIMEOUT_MS = 3000;

/** The wait for the output of a filter that has exited during the synchronous search for filters. */
const LAST_READ_TIMEOUT_MS = 250;

/** Exceeds what the pipes can hold at the command's exit. It is read without back-pressure, so no timeout cuts it. */
const MAX_BUFFERED_BYTES = 1024 * 1024;

/**
 * Passes the output of `command` to `consumeChunk`, and pauses while a promise from it is pending. Resolves to true at
 * the end of the output, or to false if a descendant keeps it open after the command's exit. `timedOut` ends the wait
 * for a filter.
 */
export async function readCommandOutput(
  { output, exited, readFilterState }: CommandProcess,
  consumeChunk: (chunk: Uint8Array) => Promise<void> | undefined,
  timedOut: Promise<void>,
): Promise<boolean> {
  const daemonTimeout = Promise.withResolvers<void>(), endOfFile = Promise.withResolvers<void>();
  const reader = {
    endOfFile: endOfFile.promise,
    byteCount: 0,
    get isPaused() {
      return output.isPaused();
    },
  };
  let idleTimer: Timer | undefined, unthrottledBytes = 0, isComplete = false;
  // A blocked event loop runs timers before I/O, so the last step of a timeout allows for one more read.
  const startTimeout = (delayMs: number): Timer => {
    let timer = startTimer(delayMs, () => timer = startTimer(20, daemonTimeout.resolve));
    const cancelTimer = (): void => timer.cancel();
    return { cancel: cancelTimer, [Symbol.dispose]: cancelTimer };
  };
  const handleChunk = (chunk: Uint8Array): void => {
    const pendingDrain = consumeChunk(new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.length));
    reader.byteCount += chunk.length;
    if (idleTimer) {
      idleTimer.cancel();
      idleTimer = startTimeout(IDLE_TIMEOUT_MS);
    }
    if (!pendingDrain || (unthrottledBytes -= chunk.length) > 0) return;
    output.pause();
    pendingDrain.then(() => output.resume());
  };
  const handleEnd = (): void => {
    isComplete = true;
    endOfFile.resolve();
  };
  output.on("data", handleChunk).on("end", handleEnd).on("error", handleEnd);

  await exited;
  unthrottledBytes = MAX_BUFFERED_BYTES;
  output.resume();
  idleTimer = startTimeout(IDLE_TIMEOUT_MS);
  const lingerTimer = startTimeout(LINGER_TIMEOUT_MS);
  await Promise.race([endOfFile.promise, daemonTimeout.promise]);
  if (!isComplete && readFilterState()) {
    await waitForTrailingOutput({
      readers: [reader],
      cancelled: timedOut,
      isStopping: () => false,
      readFilterState: () => Promise.resolve(readFilterState()),
    });
  } else await completesWithinTimeout(endOfFile.promise, LAST_READ_TIMEOUT_MS);
  output.off("data", handleChunk);
  idleTimer.cancel();
  lingerTimer.cancel();
  return isComplete;
}
