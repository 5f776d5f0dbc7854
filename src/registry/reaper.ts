import { endUnleasedRun } from "../model/attached_writers.ts";
import { getExpiryOutcome } from "../model/expiry.ts";
import { type Run, STATUSES } from "../model/run.ts";
import { DEFAULT_STOP_TIMEOUT_MS } from "../model/stop_timeout.ts";
import { applyTransition } from "../model/transition.ts";
import { sleep } from "../os/timers.ts";
import type { Store } from "../store/store.ts";
import { isObsolete } from "./access/tokens.ts";
import { HttpError } from "./http_error.ts";
import type { RegistryContext } from "./registry_context.ts";

const SCAN_INTERVAL_MS = 2000;

/** The maximum time after an outage during which a run without a lease does not expire. */
const MAX_GRACE_PERIOD_MS = 60_000;

/** The same for a run whose end is pending. It exceeds the retry interval of its writers. */
const PENDING_END_GRACE_PERIOD_MS = 5000;

const TOKEN_CLEANUP_INTERVAL_MS = 3_600_000;

const RUN_PAGE_SIZE = 1000;

/** A greater change of the wall clock against the monotonic clock, between two scans, is a step. */
const MAX_CLOCK_DRIFT_MS = 250;

/** A lease's `renewedAt`, and the `performance.now()` time at which a scan first read that value. */
interface LeaseClock {
  renewedAt: number;
  observedAt: number;
}

function getClockOffset(): number {
  return Date.now() - performance.now();
}

function updateLeaseClock(clock: LeaseClock | undefined, renewedAt: number): LeaseClock {
  return clock?.renewedAt === renewedAt ? clock : { renewedAt, observedAt: performance.now() };
}

/** Returns the wall-clock time against which `run` expires. A backward step of the clock does not extend its lease. */
function getExpiryTime({ lease }: Run, clock: LeaseClock | undefined): number {
  if (!clock || clock.renewedAt !== lease?.renewedAt) return Date.now();
  return Math.max(Date.now(), Math.floor(clock.renewedAt + performance.now() - clock.observedAt));
}

/**
 * Periodically marks runs with an expired lease or idle limit as `lost`, and deletes expired tokens, until `signal`
 * aborts. A grace period follows each registry start and store outage, so that neither causes a run to expire.
 */
export async function runReaper({ store, metrics, logError }: RegistryContext, signal: AbortSignal): Promise<void> {
  let availableSince = performance.now(), lastScanAt = availableSince, lastTokenCleanupAt = -Infinity;
  let clockOffsetMs = getClockOffset(), leaseClocks = new Map<string, LeaseClock>();
  for (;;) {
    await sleep(SCAN_INTERVAL_MS, signal);
    if (signal.aborted) return;
    try {
      // A delayed scan indicates that this process was suspended. A changed offset indicates that the machine was, or
      // that the wall clock was stepped.
      const isClockStepped = Math.abs(getClockOffset() - clockOffsetMs) > MAX_CLOCK_DRIFT_MS;
      if (isClockStepped || performance.now() - lastScanAt > 3 * SCAN_INTERVAL_MS) availableSince = performance.now();
      const previousClocks = leaseClocks;
      [clockOffsetMs, leaseClocks] = [getClockOffset(), new Map()];
      for await (const run of listLiveRuns(store)) {
        const gracePeriodMs = run.pendingEnd
          ? PENDING_END_GRACE_PERIOD_MS
          : run.lease?.ms ?? Math.min(run.limits?.idleMs ?? Infinity, MAX_GRACE_PERIOD_MS);
        if (run.lease) leaseClocks.set(run.id, updateLeaseClock(previousClocks.get(run.id), run.lease.renewedAt));
        const isExpirable = performance.now() > availableSince + gracePeriodMs;
        if (isExpirable && await expireRun(store, run, leaseClocks.get(run.id))) metrics.lostRunCount++;
      }
      if (performance.now() - lastTokenCleanupAt > TOKEN_CLEANUP_INTERVAL_MS) {
        for (const { hash } of (await store.listTokens()).filter(isObsolete)) await store.deleteToken(hash);
        lastTokenCleanupAt = performance.now();
      }
    } catch (error) {
      availableSince = performance.now();
      if (!HttpError.fromError(error)) logError(error);
    }
    lastScanAt = performance.now();
  }
}

async function* listLiveRuns(store: Store): AsyncGenerator<Run> {
  let lastRun: Run | undefined;
  for (;;) {
    const runs = await store.listRuns({ statuses: STATUSES.live, limit: RUN_PAGE_SIZE, after: lastRun });
    yield* runs;
    if (runs.length < RUN_PAGE_SIZE) return;
    lastRun = runs.at(-1);
  }
}

/** Ends `run` if it has expired, or schedules its end if it has attached writers. Returns true if it is newly lost. */
async function expireRun(store: Store, run: Run, leaseClock: LeaseClock | undefined): Promise<boolean> {
  if (!getExpiryOutcome(run, null, getExpiryTime(run, leaseClock))) return false;
  const { lastEventAt } = await store.getRunStats(run);
  const outcome = getExpiryOutcome(run, lastEventAt, getExpiryTime(run, leaseClock));
  if (!outcome) return false;
  if (!run.lease && !run.pendingEnd) {
    // The idempotency key prevents registries that share the store from appending duplicate commands.
    const payload = { command: "stop", message: `ended by the platform: ${outcome.message}` };
    await store.appendEvents(run.id, [{ kind: "control", payload }], { writer: "reaper", n: run.attempt });
  }
  let isExpired = false;
  await store.updateRun(run.id, (currentRun) => {
    const to = getExpiryOutcome(currentRun, lastEventAt, getExpiryTime(currentRun, leaseClock));
    isExpired = to !== undefined && !currentRun.pendingEnd;
    if (to && isExpired && !currentRun.lease) return endUnleasedRun(currentRun, to, DEFAULT_STOP_TIMEOUT_MS);
    return to ? applyTransition(currentRun, { to, byOwner: false }, to.endedAt) : currentRun;
  });
  return isExpired;
}
