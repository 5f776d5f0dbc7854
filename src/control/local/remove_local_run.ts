import { loadBackend } from "../../backends/load_backend.ts";
import { RunwatchError } from "../../model/errors.ts";
import { isLive, type Run } from "../../model/run.ts";
import { sleep } from "../../os/timers.ts";
import { lockDirectoryForDeletion } from "../../store/state/directory_lock.ts";
import { isForwarding } from "../../store/state/forwarding_lock.ts";
import { RunLock } from "../../store/state/run_lock.ts";
import type { RunTable } from "../../store/state/run_table.ts";
import type { ControlContext } from "../control_context.ts";
import { getDisplayName } from "../display_name.ts";
import { assertNoOrphanProcesses } from "./orphan_processes.ts";

/** How long a deletion waits for forwarding, which normally completes just after the run, and its poll interval. */
const FORWARDING_TIMEOUT_MS = 2000, POLL_INTERVAL_MS = 20;

/**
 * Deletes a finished run with its log and backend resources.
 *
 * @throws {RunwatchError} `refused`, if `run` is live, was resumed after it was read, has orphan processes, or its
 * log is still being forwarded.
 */
export async function removeLocalRun(runs: RunTable, run: Run, { environment }: ControlContext): Promise<void> {
  const runDirectory = runs.getRunDirectory(run.id);
  const createError = (cause: string): RunwatchError =>
    new RunwatchError("refused", `Cannot delete run "${getDisplayName(run)}": ${cause}.`);
  // The two locks exclude a concurrent resume, before and after its supervisor has started.
  using directoryLock = run.local && !isLive(run.state.status)
    ? await lockDirectoryForDeletion(runDirectory)
    : undefined;
  using lock = directoryLock ? await RunLock.acquire(runDirectory) : undefined;
  const latestRun = runs.get(run.id) ?? run;
  if ((directoryLock && !lock) || isLive(latestRun.state.status)) {
    throw createError("it is still running; stop it first");
  }
  if (latestRun.attempt !== run.attempt) {
    throw createError(`its attempt changed from ${run.attempt} to ${latestRun.attempt}; check its status and retry`);
  }
  if (latestRun.local) {
    assertNoOrphanProcesses(latestRun);
    for (const deadline = performance.now() + FORWARDING_TIMEOUT_MS; isForwarding(runDirectory);) {
      if (performance.now() > deadline) {
        const { commandSpec: { forwarding }, supervisor } = latestRun.local;
        throw createError(
          `its log is still being forwarded to ${forwarding?.url}; retry later, or end that with "kill ${supervisor.pid}"`,
        );
      }
      await sleep(POLL_INTERVAL_MS);
    }
    await (await loadBackend(latestRun.backend)).removeResources?.(latestRun, environment);
  }
  runs.delete(run.id);
}
