import { RunwatchError } from "../model/errors.ts";
import type { RunStatusName } from "../model/run.ts";

/** The exit code of a process that SIGTERM ended. */
const STOPPED_EXIT_CODE = 143;

/**
 * Returns the exit code that propagates a run's `result`. A registry client may report a status with no `exitCode`.
 *
 * @throws {RunwatchError} `unavailable`, if `result.status` is `lost`.
 */
export function toExitCode(result: { status: RunStatusName; exitCode: number | null; message?: string }): number {
  const { status, exitCode } = result;
  if (status === "done") return exitCode ?? 0;
  // A command that traps the stop signal may exit 0 without having done its work.
  if (status !== "lost") return exitCode || (status === "stopped" && exitCode === 0 ? STOPPED_EXIT_CODE : 1);
  throw new RunwatchError("unavailable", `The run's result was lost (${result.message}); see its logs, or resume it.`);
}
