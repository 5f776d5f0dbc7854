import { RunwatchError } from "../../model/errors.ts";
import type { SupervisedRun } from "../../model/run.ts";
import { findRunProcesses } from "../../supervisor/process_tree.ts";

/**
 * Guards the resumption or deletion of a `lost` attempt, after which `stop` could no longer find its processes.
 *
 * @throws {RunwatchError} `refused`, if the attempt is `lost` and has live local processes.
 */
export function assertNoOrphanProcesses({ id, name, state, local }: SupervisedRun): void {
  if (state.status !== "lost") return;
  if (findRunProcesses({ runId: id, supervisor: local.supervisor, command: local.process }).own.length === 0) return;
  throw new RunwatchError(
    "refused",
    `Processes of the lost run "${name ?? id}" are still alive; terminate them with "runwatch stop ${id}" first.`,
  );
}
