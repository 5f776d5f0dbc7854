import { loadBackend } from "../../backends/load_backend.ts";
import { RunwatchError } from "../../model/errors.ts";
import { isLive, type Run, type SupervisedRun } from "../../model/run.ts";
import { isProcessAlive } from "../../os/process_table.ts";
import { waitForLockRelease } from "../../store/state/run_lock.ts";
import type { RunTable } from "../../store/state/run_table.ts";
import { connectToSupervisor } from "../../supervisor/ipc/socket.ts";
import { KILL_SIGNAL, sendSignal, STOP_SIGNAL } from "../../supervisor/process_tree.ts";
import type { ControlContext } from "../control_context.ts";
import { getDisplayName } from "../display_name.ts";
import { raceAbort } from "../race_abort.ts";
import type { StopRunOptions } from "../run_controller.ts";
import { adoptOrphan } from "./adopt_orphan.ts";

type StopOptions = StopRunOptions & { timeoutMs: number };

/**
 * Stops a run's process tree, with SIGKILL after `timeoutMs`, and returns the record once the tree has exited. A
 * finished run is unchanged, except that the orphan processes of a `lost` run are killed.
 *
 * @throws {RunwatchError} `unavailable`, if a process may still be running.
 */
export async function stopSupervisedRun(
  runs: RunTable,
  initialRun: SupervisedRun,
  context: ControlContext,
  { timeoutMs, signal }: StopOptions,
): Promise<Run> {
  const adoptionOptions = { isRequired: true, signal };
  let run = await adoptOrphan(runs, initialRun, context, { ...adoptionOptions, isStopping: true });
  if (run.local && isLive(run.state.status) && !runs.isOrphan(run)) {
    await stopSupervisor(runs.getRunDirectory(run.id), run, { timeoutMs, signal });
    run = runs.get(run.id) ?? run;
  }
  if (run.local && (run.state.status === "lost" || runs.isOrphan(run))) {
    await raceAbort((await loadBackend(run.backend)).killOrphanProcesses(run, timeoutMs, context.environment), signal);
  }
  if (!runs.isOrphan(run)) return run;
  run = await adoptOrphan(runs, run, context, adoptionOptions);
  if (!isLive(run.state.status)) return run;
  throw new RunwatchError(
    "unavailable",
    `Cannot confirm the stop of run "${getDisplayName(run)}": the ${run.backend} backend reported no result; retry.`,
  );
}

/** Sends a stop request to the supervisor, and resolves once the supervisor has exited. */
async function stopSupervisor(
  runDirectory: string,
  run: SupervisedRun,
  { timeoutMs, signal }: StopOptions,
): Promise<void> {
  const { supervisor } = run.local;
  if (isProcessAlive(supervisor)) sendSignal(supervisor.pid, "SIGCONT");
  using channel = await connectToSupervisor(runDirectory, { op: "stop", timeoutMs });
  if (channel && await raceAbort(channel.receiveMessage("stopped"), signal)) {
    // The connection reaches EOF when the supervisor exits.
    await raceAbort(channel.receive(), signal);
    return;
  }
  // The socket file was deleted, or the supervisor is already exiting.
  if (!channel && isProcessAlive(supervisor)) sendSignal(supervisor.pid, timeoutMs === 0 ? KILL_SIGNAL : STOP_SIGNAL);
  await waitForLockRelease(runDirectory, signal);
}
