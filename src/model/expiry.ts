import { createLostOutcome, isLive, type Outcome, type Run } from "./run.ts";
import { formatDuration } from "../text/units.ts";

/** A pending end is postponed until no event has arrived for `QUIET_PERIOD_MS`, by `MAX_POSTPONEMENT_MS` at most. */
const QUIET_PERIOD_MS = 5000, MAX_POSTPONEMENT_MS = 60_000;

/**
 * Returns the outcome of a live `api` run whose lease, limits or pending end have expired at `now`, or undefined.
 *
 * @param lastEventAt The time of the run's last event, which counts as activity unless the run has a lease.
 */
export function getExpiryOutcome(run: Run, lastEventAt: number | null, now: number): Outcome | undefined {
  const { lease, limits, state } = run;
  if (!isLive(state.status)) return undefined;
  if (run.pendingEnd) {
    const { outcome, deadline } = run.pendingEnd;
    const quietAt = Math.min((lastEventAt ?? 0) + QUIET_PERIOD_MS, deadline + MAX_POSTPONEMENT_MS);
    return now > Math.max(deadline, quietAt) ? { ...outcome, endedAt: now } : undefined;
  }
  if (lease && now > lease.renewedAt + lease.ms) {
    return createLostOutcome("lease", `its owner sent no heartbeat for ${formatDuration(lease.ms)}`, now);
  }
  if (limits && now > run.startedAt + limits.lifeMs) {
    return createLostOutcome("idle", `past the ${formatDuration(limits.lifeMs)} a session with no lease may run`, now);
  }
  if (limits && state.status === "running" && now > Math.max(run.updatedAt, lastEventAt ?? 0) + limits.idleMs) {
    return createLostOutcome("idle", `no activity for ${formatDuration(limits.idleMs)}`, now);
  }
}
