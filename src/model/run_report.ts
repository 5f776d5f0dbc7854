import type { Activity } from "./activity.ts";
import { getOutcome, type Outcome, type Run, type RunStatusName } from "./run.ts";

/** The result of `status --json`. Null means unknown, and times are ISO 8601 in UTC. */
export interface RunReport {
  id: string;
  name: string | null;
  backend: string;
  status: RunStatusName;
  exitCode: number | null;
  signal: string | null;
  reason: string | null;
  command: string | null;
  cwd: string | null;
  pid: number | null;
  supervisorPid: number | null;
  attempt: number;
  startedAt: string;
  endedAt: string | null;
  lastOutputAt: string | null;
  logPath: string | null;
  logBytes: number;
  /** Null once the run has ended. */
  activity: Activity<string> | null;
  /** The terminal's title. */
  title: string | null;
  group: string | null;
  cpuMs: number | null;
  maxRssBytes: number | null;
}

/** The size and modification time of a run's log. */
export interface LogStats {
  path: string | null;
  /** The number of bytes that the command wrote, gaps included. */
  bytes: number;
  lastOutputAt: number | null;
}

function toIsoTime(time: number | null | undefined): string | null {
  return time == null ? null : new Date(time).toISOString();
}

/** Returns the report fields for `outcome`, which are null for a live attempt. */
export function toOutcomeReport(outcome?: Outcome): Pick<RunReport, "exitCode" | "signal" | "reason" | "endedAt"> {
  return {
    exitCode: outcome?.exitCode ?? null,
    signal: outcome?.signal ?? null,
    reason: outcome?.reason ?? null,
    endedAt: toIsoTime(outcome?.endedAt),
  };
}

/** Returns the activity of a live `run`, or null if it has ended. */
export function toActivityReport(run: Run): Activity<string> | null {
  if (getOutcome(run)) return null;
  const activity = run.activity ?? { state: "unknown", kind: null, prompt: null, source: null, since: run.startedAt };
  return { ...activity, since: new Date(activity.since).toISOString() };
}

/** Returns whether the run is waiting for input. */
export function isWaiting({ activity }: Pick<RunReport, "activity">): boolean {
  return activity?.state === "waiting";
}

/** Returns the report of a run's current attempt. Without `log`, its log fields are empty. */
export function toRunReport(run: Run, log: LogStats = { path: null, bytes: 0, lastOutputAt: null }): RunReport {
  const { endedAt, ...result } = toOutcomeReport(getOutcome(run));
  return {
    id: run.id,
    name: run.name,
    backend: run.backend,
    status: run.state.status,
    ...result,
    command: run.command ?? (run.labels.title || null),
    cwd: run.cwd,
    pid: run.local?.process?.pid ?? null,
    supervisorPid: run.local?.supervisor.pid ?? null,
    attempt: run.attempt,
    startedAt: new Date(run.startedAt).toISOString(),
    endedAt,
    lastOutputAt: toIsoTime(log.lastOutputAt),
    logPath: log.path,
    logBytes: log.bytes,
    activity: toActivityReport(run),
    title: run.terminalTitle ?? null,
    group: run.group ?? null,
    cpuMs: run.resourceUsage?.cpuMs ?? null,
    maxRssBytes: run.resourceUsage?.maxRssBytes ?? null,
  };
}
