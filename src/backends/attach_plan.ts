import { RunwatchError } from "../model/errors.ts";
import { getSessionName, isLive, type Run, type SupervisedBackendName, type SupervisedRun } from "../model/run.ts";

/** The state of a session. `detail` is the backend's own term for it, such as `exited`, or the probe's error. */
export interface ProbeResult {
  state: "running" | "stopped" | "missing" | "unknown";
  detail?: string;
}

/** The client that requests an attach. */
export interface AttachViewer {
  readOnly: boolean;
  /** Whether its stdin and stdout are a terminal. */
  terminal: boolean;
}

/** How to attach: through the control socket, by following the log, or by running a backend's program. */
export type AttachPlan =
  & { method: string; message: string }
  & (
    | { via: "socket" | "log" }
    | {
      via: "program";
      argv: string[];
      /** The program may not exit when the run ends, and is then killed. */
      mayOutliveRun?: boolean;
      /** Overrides of the viewer's environment. Null unsets a variable. */
      env?: Record<string, string | null>;
      /** Whether the program inherits stdin. */
      stdin: boolean;
      /** The detach keys, for display. */
      keys: string;
    }
  );

/** The part of a backend that {@linkcode planAttach} uses. */
export interface AttachPlanner<Name extends SupervisedBackendName = SupervisedBackendName> {
  /** Whether every attach follows the log, so that the session need not be running. */
  followsLog?: boolean;
  /** Returns the plan for a running session. Performs no I/O. */
  createAttachPlan(run: SupervisedRun<Name>, viewer: AttachViewer, probe: ProbeResult): AttachPlan;
}

/** Returns the plan that follows the stored log of `run`. */
export function createLogFollowPlan(run: Pick<Run, "id" | "name"> & { backend: string }): AttachPlan {
  return {
    via: "log",
    method: "LOG_FOLLOW",
    message: `Following stored log for ${run.backend} session: ${getSessionName(run)}`,
  };
}

/** Returns the error for an attach to a session whose `state` is not `running`. */
export function createNotRunningError(run: Pick<Run, "id" | "name">, { state, detail }: ProbeResult): RunwatchError {
  const description = state === "missing"
    ? "no longer exists"
    : state === "stopped"
    ? `is not running (state: ${detail})`
    : `cannot be reached (state: unknown${detail ? `, ${detail}` : ""})`;
  const [resume, status, logs] = ["resume", "status", "logs"].map((command) => `"runwatch ${command} ${run.id}"`);
  return new RunwatchError(
    "refused",
    `Session "${getSessionName(run)}" ${description}; try ${resume}, ${status} or ${logs}.`,
  );
}

/**
 * Selects how `viewer` attaches to `run`. Performs no I/O.
 *
 * @throws {RunwatchError} `refused`, if the run is in another process's foreground and the attach is interactive, if
 * the session is not running, or if the plan follows a log that does not exist.
 */
export function planAttach(
  backend: AttachPlanner,
  run: Run,
  viewer: AttachViewer,
  observed: { probe: ProbeResult; hasLog: boolean },
): AttachPlan {
  const isRunLive = isLive(run.state.status);
  if (isRunLive && run.local?.foreground && !viewer.readOnly) {
    throw new RunwatchError(
      "refused",
      `Session "${getSessionName(run)}" is in another process's foreground; attach with --read-only.`,
    );
  }
  // A running session with the name of a finished run belongs to a later run.
  const probe: ProbeResult = !isRunLive && observed.probe.state === "running" ? { state: "missing" } : observed.probe;
  if (!backend.followsLog && probe.state !== "running") throw createNotRunningError(run, probe);
  const plan = backend.createAttachPlan(run as SupervisedRun, viewer, probe);
  if (plan.via === "log" && !observed.hasLog) {
    throw new RunwatchError("refused", `Execution "${run.id}" has no stored log to follow.`);
  }
  return plan;
}
