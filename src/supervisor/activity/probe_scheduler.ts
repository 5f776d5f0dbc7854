import { startTimer, type Timer } from "../../os/timers.ts";

/** Probes use about this share of a core at most, after a burst that input and silence restore. */
const MAX_CPU_SHARE = 0.01, BURST_MS = 50;

/** The estimated CPU time of a probe, and of each thread that it inspects. A measured time would include preemption. */
const PROBE_COST_MS = 0.2, THREAD_COST_MS = 0.04;

/** Limit on the interval that {@linkcode MAX_CPU_SHARE} enforces between probes. */
const MAX_THROTTLE_MS = 250;

/** Calls a probe function at the earliest requested time, within a budget that keeps a noisy run cheap. */
export class ProbeScheduler {
  readonly #probe: () => void;
  #timer?: Timer;
  #dueTime = Infinity;
  #budgetMs = BURST_MS;
  #lastChargeTime = 0;
  #earliestTime = 0;

  constructor(probe: () => void) {
    this.#probe = probe;
  }

  /** Requests a probe after `delayMs`, unless an earlier one is pending. */
  scheduleProbe(delayMs: number): void {
    const now = performance.now();
    const dueTime = Math.max(now + delayMs, this.#earliestTime, this.#lastChargeTime - this.#budgetMs / MAX_CPU_SHARE);
    if (dueTime >= this.#dueTime) return;
    this.cancelProbe();
    this.#dueTime = dueTime;
    this.#timer = startTimer(dueTime - now, () => {
      this.#dueTime = Infinity;
      if (this.#earliestTime > dueTime) this.scheduleProbe(0);
      else this.#probe();
    });
  }

  /** Requests a probe after `delayMs`, and allows none before then. */
  postponeProbe(delayMs: number): void {
    this.#earliestTime = Math.max(this.#earliestTime, performance.now() + delayMs);
    this.scheduleProbe(delayMs);
  }

  /** Charges the budget for a probe that inspected `threadCount` threads. */
  chargeProbe(threadCount: number): void {
    const now = performance.now();
    const budgetMs = Math.min(BURST_MS, this.#budgetMs + (now - this.#lastChargeTime) * MAX_CPU_SHARE);
    this.#budgetMs = Math.max(
      -MAX_THROTTLE_MS * MAX_CPU_SHARE,
      budgetMs - PROBE_COST_MS - threadCount * THREAD_COST_MS,
    );
    this.#lastChargeTime = now;
  }

  /** Restores the budget, so that the reply to an input is detected promptly. */
  restoreBudget(): void {
    this.#budgetMs = BURST_MS;
  }

  /** Cancels the pending probe. */
  cancelProbe(): void {
    this.#timer?.cancel();
    this.#dueTime = Infinity;
  }
}
