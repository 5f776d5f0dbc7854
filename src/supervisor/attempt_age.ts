import type { SupervisedRun } from "../model/run.ts";
import { CLOCK_TICK_MS } from "../os/proc_files.ts";

/**
 * Returns the time since the current attempt of `run` started, for its supervisor. Linux counts start times from the
 * boot, so a step of the wall clock does not affect the result. After a restart, and on macOS, it does.
 */
export function getAttemptAgeMs({ startedAt, local: { supervisor, firstSupervisorStartTime } }: SupervisedRun): number {
  const [bootId, ticks] = supervisor.startTime.split(" ");
  const [firstBootId, firstTicks] = (firstSupervisorStartTime ?? supervisor.startTime).split(" ");
  if (Deno.build.os !== "linux" || bootId !== firstBootId) return Date.now() - startedAt;
  return (Number(ticks) - Number(firstTicks)) * CLOCK_TICK_MS + performance.now();
}
