import { isLive } from "../../model/run.ts";
import { createChildController } from "../../client/child_controller.ts";
import { follow } from "../../client/follow.ts";
import { sleep } from "../../os/timers.ts";
import type { Update } from "../../client/update.ts";
import { acquireFeedSlot } from "../feed_slots.ts";
import type { RunViewApi } from "./run_view_api.ts";

/** Output rate above which the feed skips to its tail: `bytes` within a window of `ms`. */
const MAX_OUTPUT_RATE = { bytes: 4 * 1024 * 1024, ms: 4000 };
/** How long the feed stays closed before such a skip. */
const SKIP_PAUSE_MS = 500;
/** The interval at which an ended run is checked for a new attempt, while its view is or is not displayed. */
const POLL_INTERVAL_MS = { displayed: 3000, other: 30_000 };

export interface RunUpdateOptions {
  /** How many bytes before the end of the output to start. */
  tailBytes: number;
  /** The element whose visibility sets the polling interval. Without it, the view counts as displayed. */
  observedElement: Element | undefined;
  signal: AbortSignal;
}

/** A feed update; `skip` if the feed continues at its tail; or `end` once the run's last output was yielded. */
export type ViewUpdate = Update | { type: "skip" } | { type: "end" };

/**
 * Adapts `follow` to a browser: it shares the origin's connections with other tabs, skips output above
 * `MAX_OUTPUT_RATE`, and polls an ended run, which may be resumed. A Hanzo feed cannot be replayed, so it is only
 * followed to its end.
 *
 * @throws {RegistryError} If a request fails with a non-retryable error.
 */
export async function* streamRunUpdates(
  { session, address }: RunViewApi,
  { tailBytes: tail, observedElement, signal }: RunUpdateOptions,
): AsyncGenerator<ViewUpdate> {
  let after: string | undefined;
  let isReplayable = false, isConnected: boolean | undefined, isRunLive = true;
  while (!signal.aborted) {
    const slot = await acquireFeedSlot(signal), exceedsMaxRate = createRateMeter();
    let closeReason: "skip" | "slot" | "end" = "end";
    try {
      for await (const update of follow({ ...address, session, after, tail, connection: true, signal: slot.signal })) {
        after = update.cursor;
        if (update.type === "status" && update.session === session) {
          [isReplayable, isRunLive] = [update.run.logBytes !== null, isLive(update.status)];
          if (isReplayable) slot.markConnected();
        }
        // The connections of later polls are not reported.
        if (update.type === "connection" && update.connected === isConnected && (isConnected || !isRunLive)) continue;
        if (update.type === "connection") isConnected = update.connected;
        yield update;
        if (isReplayable && update.type === "output" && exceedsMaxRate(update.bytes.length)) {
          closeReason = "skip";
          break;
        }
      }
      if (closeReason === "end" && slot.signal.aborted) closeReason = "slot";
    } finally {
      slot.release();
    }
    if (closeReason === "skip") {
      after = undefined;
      await sleep(SKIP_PAUSE_MS, signal);
      yield { type: "skip" };
    } else if (closeReason === "end") {
      yield { type: "end" };
      if (!isReplayable) return;
      await waitForNextPoll(observedElement, signal);
    }
  }
}

/** Returns a function that counts `bytes` of output and returns whether `MAX_OUTPUT_RATE` is exceeded. */
function createRateMeter(): (bytes: number) => boolean {
  let windowStart = performance.now(), windowBytes = 0;
  return (bytes) => {
    if (performance.now() - windowStart > MAX_OUTPUT_RATE.ms) [windowStart, windowBytes] = [performance.now(), 0];
    return (windowBytes += bytes) > MAX_OUTPUT_RATE.bytes;
  };
}

function isDisplayed(element: Element): boolean {
  if (document.hidden || !element.checkVisibility()) return false;
  const { top, bottom } = element.getBoundingClientRect();
  return bottom >= 0 && top <= innerHeight;
}

/** Polls fall on multiples of the interval, so that all the elements of a page share one request to their relay. */
async function waitForNextPoll(element: Element | undefined, signal: AbortSignal): Promise<void> {
  const { displayed, other } = POLL_INTERVAL_MS, wait = createChildController(signal);
  document.addEventListener("visibilitychange", () => wait.abort(), { signal: wait.signal });
  do await sleep(displayed - Date.now() % displayed, wait.signal); while (
    !wait.signal.aborted && element && !isDisplayed(element) && (Date.now() + displayed / 2) % other >= displayed
  );
  wait.abort();
}
