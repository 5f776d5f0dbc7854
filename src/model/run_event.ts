import type { Activity } from "./activity.ts";
import type { RunStatusName } from "./run.ts";
import type { RunReport } from "./run_report.ts";

/** A line of `events`, and the input of a `--notify` command. */
export interface RunEvent {
  type: "started" | "waiting" | "working" | "ended";
  id: string;
  name: string | null;
  /** When it happened, in ISO 8601 UTC. */
  at: string;
  status: RunStatusName;
  exitCode: number | null;
  activity: Activity<string> | null;
}

/** Returns the event of `type` for a run whose state after the change is `report`. */
export function createRunEvent(type: RunEvent["type"], report: RunReport): RunEvent {
  const { id, name, startedAt, endedAt, status, exitCode, activity } = report;
  return {
    type,
    id,
    name,
    at: type === "started" ? startedAt : endedAt ?? activity!.since,
    status,
    exitCode,
    activity,
  };
}
