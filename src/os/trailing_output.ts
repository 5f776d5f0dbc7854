import { completesWithinTimeout } from "./timers.ts";
import type { FilterState } from "./output_filters.ts";

/** How long a daemon that keeps the output open delays the result. */
const DAEMON_TIMEOUT_MS = 2000;

/** A filter with no unread input is abandoned after this time without output or CPU usage. */
const FILTER_IDLE_TIMEOUT_MS = 5000;

/** Any filter is abandoned after this time without reading input or being blocked by back-pressure. */
const FILTER_TIMEOUT_MS = 60_000;

const POLL_INTERVAL_MS = 250;

/** The state of a job whose command has exited. */
export interface TrailingOutputSource {
  /** `isPaused` is true while the consumer applies back-pressure. */
  readers: { readonly endOfFile: Promise<unknown>; readonly byteCount: number; readonly isPaused: boolean }[];
  /** Resolves when the wait must end regardless of filters. */
  cancelled: Promise<unknown>;
  /** Returns whether a stop is still terminating processes, whose output is recorded until then. */
  isStopping(): boolean;
  readFilterState(): Promise<FilterState | undefined>;
}

/** Resolves when every reader is at end of file, or when only daemons and stalled filters keep the output open. */
export async function waitForTrailingOutput(source: TrailingOutputSource): Promise<void> {
  const { readers } = source;
  const finished = Promise.race([Promise.all(readers.map(({ endOfFile }) => endOfFile)), source.cancelled]);
  // `now` counts poll intervals, because no output is read while the process is suspended or its event loop is blocked.
  let now = 0, deadline = DAEMON_TIMEOUT_MS, lastInputTime = 0;
  let previous: (FilterState & { outputBytes: number }) | undefined;
  while (!await completesWithinTimeout(finished, POLL_INTERVAL_MS)) {
    now += POLL_INTERVAL_MS;
    const filters = await source.readFilterState();
    const outputBytes = readers.reduce((sum, { byteCount }) => sum + byteCount, 0);
    if (filters) {
      const isBlocked = readers.some(({ isPaused }) => isPaused);
      if (isBlocked || filters.unreadBytes !== previous?.unreadBytes) lastInputTime = now;
      const isActive = lastInputTime === now || filters.unreadBytes > 0 || filters.cpuTicks !== previous?.cpuTicks ||
        outputBytes !== previous.outputBytes;
      if (isActive) deadline = Math.min(now + FILTER_IDLE_TIMEOUT_MS, lastInputTime + FILTER_TIMEOUT_MS);
      previous = { ...filters, outputBytes };
    }
    if (now >= deadline && !source.isStopping()) return;
  }
}
