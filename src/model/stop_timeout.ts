import { parseDuration } from "../text/units.ts";

/** Default time from the start of a stop to SIGKILL. */
export const DEFAULT_STOP_TIMEOUT_MS = 10_000;

/**
 * Returns `payload.timeoutMs` of a `stop` command, which any client can write: milliseconds, as a number or a string,
 * or a duration such as `"1s"`. Any other value gives `DEFAULT_STOP_TIMEOUT_MS`, so that the run still stops.
 */
export function getStopTimeout(payload: unknown): number {
  let timeoutMs = (payload as { timeoutMs?: unknown } | null | undefined)?.timeoutMs;
  try {
    if (typeof timeoutMs === "string") timeoutMs = parseDuration(timeoutMs.replace(/^[\d.]+$/, "$&ms"));
  } catch {
    return DEFAULT_STOP_TIMEOUT_MS;
  }
  return typeof timeoutMs === "number" && timeoutMs >= 0 && timeoutMs < 2 ** 31
    ? Math.floor(timeoutMs)
    : DEFAULT_STOP_TIMEOUT_MS;
}
