import { tryLockDirectory } from "./directory_lock.ts";
import { getLogPath } from "./log_segments.ts";
import { isLockHeld } from "./run_lock.ts";
import type { RunTable } from "./run_table.ts";
import { ignoreNotFound, removeRunDirectory } from "./state_directory.ts";

/**
 * Removes the run directories that killed launchers left, if they were last modified at or before `cutoffTime`. A
 * directory with a log is kept even without a record, which may be in a database that was moved away for repair.
 */
export function removeAbandonedDirectories(runs: RunTable, cutoffTime: number): void {
  for (
    const { name: id, isDirectory } of ignoreNotFound(() => [...Deno.readDirSync(`${runs.stateDirectory}/runs`)]) ?? []
  ) {
    const runDirectory = runs.getRunDirectory(id);
    const isAbandoned = (): boolean =>
      !ignoreNotFound(() => Deno.statSync(getLogPath(runDirectory))) && !isLockHeld(runDirectory) &&
      !runs.getStoredRecord(id);
    if (!isDirectory || !isAbandoned()) continue;
    using lock = tryLockDirectory(runDirectory, true);
    if (lock && isAbandoned() && Deno.statSync(runDirectory).mtime!.getTime() <= cutoffTime) {
      removeRunDirectory(runs.stateDirectory, id);
    }
  }
}
