import type { Activity } from "../model/activity.ts";
import type { Session } from "../model/wire.ts";

/** A run's status. `lost` means that its owner stopped responding, so the outcome is unknown. */
export type RunStatus = "running" | "paused" | "done" | "error" | "stopped" | "lost";

/** One execution of a run's command. Null means unknown, and timestamps are ISO 8601 in UTC. */
export interface AttemptInfo {
  /** The attempt number, starting at 1. */
  attempt: number;
  /** The current or final status. */
  status: RunStatus;
  /** The command line, or the session's title if there is none. */
  command: string | null;
  /** The exit code, which is 128+n after signal n. */
  exitCode: number | null;
  /** The name of the terminating signal, such as `SIGTERM`. */
  signal: string | null;
  /** The termination reason: `exit`, `signal`, `timeout`, `oom`, `stop`, `lease`, … */
  reason: string | null;
  /** The start time. */
  startedAt: string;
  /** The end time. */
  endedAt: string | null;
  /** The log offset at which the attempt's output starts. */
  logStart: number;
}

/** A run and its current attempt, in the same format for every registry implementation. */
export interface RunInfo extends AttemptInfo {
  /** The session's id. */
  id: string;
  /** The id of the parent run. */
  parent: string | null;
  /** The name set with `--name`. */
  name: string | null;
  /** The sandbox or machine that runs the command. */
  host: string | null;
  /** `pty`, `tmux`, `screen`, `docker` or `ssh`; `api` for a run created through the registry API. */
  backend: string;
  /** The error message. */
  error: string | null;
  /** The terminal size, or null if the command writes to pipes. */
  terminal: { cols: number; rows: number } | null;
  /** The size of the output in bytes, at the time of this snapshot. */
  logBytes: number | null;
  /** Whether a live run is working or waiting for input. Null once it has ended, and on a Hanzo registry. */
  activity: Activity<string> | null;
  /** Whether the run is live and has opted in to input from this registry. */
  acceptsInput: boolean;
  /** The title of the run's terminal. */
  title: string | null;
  /** The label set with `--group`. */
  group: string | null;
  /** The earlier attempts, oldest first. */
  history: AttemptInfo[];
}

/** Converts a wire session. If it has no `run`, as on a Hanzo registry, the fields from `run` have defaults. */
export function toRunInfo(session: Session): RunInfo {
  const { run } = session;
  return {
    id: session.id,
    parent: session.parentSessionId ?? null,
    name: run?.name ?? null,
    host: session.host ?? null,
    backend: run?.backend ?? "api",
    attempt: run?.attempt ?? 1,
    status: run?.status ?? session.status,
    command: run?.command ?? session.title ?? null,
    exitCode: run?.exitCode ?? null,
    signal: run?.signal ?? null,
    reason: run?.reason ?? null,
    error: session.error ?? null,
    startedAt: run?.startedAt ?? session.startedAt,
    endedAt: run?.endedAt ?? session.endedAt ?? null,
    logStart: run?.logStart ?? 0,
    terminal: run?.terminal ?? null,
    logBytes: run?.logBytes ?? null,
    activity: run?.activity ?? null,
    acceptsInput: run?.acceptsInput ?? false,
    title: run?.title ?? null,
    group: run?.group ?? null,
    history: run?.history ?? [],
  };
}
