import { createRunEvent, type RunEvent } from "./run_event.ts";
import { isWaiting, type RunReport } from "./run_report.ts";

/** The runs whose events a subscription yields: those with these `ids` or in this `group`. Default: all. */
export interface EventFilter {
  ids?: readonly string[];
  group?: string;
}

/** The number of ended attempts that are tracked, so that a later change to their records repeats no event. */
const MAX_ENDED_ATTEMPTS = 10_000;

/**
 * Returns a key that orders the reports of a live attempt. Until the owner reports an activity, `since` is `startedAt`,
 * which on a registry is the time of the registration and can be later than that of the first question.
 */
function getActivityOrder({ activity, startedAt }: RunReport): string {
  return activity!.state === "unknown" && activity!.since === startedAt ? "" : activity!.since;
}

/** Derives events from successive reports of runs. */
export class RunEventTracker {
  readonly #filter: EventFilter;
  /** The time at which tracking began, by the clock that the reports use. */
  readonly #startTime: number;
  readonly #liveRuns = new Map<string, RunReport>();
  readonly #endedAttempts = new Set<string>();

  constructor(filter: EventFilter, startTime: number) {
    [this.#filter, this.#startTime] = [filter, startTime];
  }

  /** The ids of the selected runs that were live in their latest report. */
  get liveIds(): string[] {
    return [...this.#liveRuns.keys()];
  }

  /** Stops tracking a deleted run. */
  deleteRun(id: string): void {
    this.#liveRuns.delete(id);
  }

  /** Returns the events between the run's previous report and `report`. A question that is already open is reported. */
  update(report: RunReport): RunEvent[] {
    const { ids = [], group } = this.#filter, { id, attempt, endedAt } = report, isLost = report.status === "lost";
    // The owner of a lost run may revive it, so `lost` is tracked separately from a final result.
    const attemptKey = `${id} ${attempt} ${isLost}`;
    const isSelected = ids.includes(id) || (group === undefined ? ids.length === 0 : report.group === group);
    if (!isSelected || this.#endedAttempts.has(attemptKey)) return [];
    const latest = this.#liveRuns.get(id), previous = latest?.attempt === attempt ? latest : undefined;
    if (!previous && endedAt && Date.parse(endedAt) < this.#startTime) return [];
    // A listing and a feed overlap, so a report may be older than the previous one.
    if (previous && report.activity && getActivityOrder(report) < getActivityOrder(previous)) return [];
    const events: RunEvent[] = [];
    if (!previous && Date.parse(report.startedAt) >= this.#startTime) {
      events.push(
        createRunEvent("started", endedAt ? { ...report, status: "running", exitCode: null, endedAt: null } : report),
      );
    }
    if (endedAt) {
      this.#liveRuns.delete(id);
      if (this.#endedAttempts.add(attemptKey).size > MAX_ENDED_ATTEMPTS) {
        this.#endedAttempts.delete(this.#endedAttempts.values().next().value!);
      }
      return [...events, createRunEvent("ended", report)];
    }
    this.#liveRuns.set(id, report);
    if (previous && isWaiting(previous) && previous.activity!.since === report.activity?.since) return events;
    if (previous && isWaiting(previous)) {
      // The run may have worked and asked again between two reports.
      const activity = {
        state: "working",
        kind: null,
        prompt: null,
        source: report.activity!.source,
        since: report.activity!.since,
      } as const;
      events.push(createRunEvent("working", isWaiting(report) ? { ...report, activity } : report));
    }
    if (isWaiting(report)) events.push(createRunEvent("waiting", report));
    return events;
  }
}
