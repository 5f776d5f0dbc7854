import { loadBackend } from "../../backends/load_backend.ts";
import { recoverSecrets } from "../../backends/secret_fingerprints.ts";
import { BACKEND_TIMEOUT_MS } from "../../backends/timeouts.ts";
import type { BackendState } from "../../model/backend_state.ts";
import { getMissingSecrets, getOutcome, type Run, type SupervisedRun } from "../../model/run.ts";
import { readCallerAttributes } from "../../os/process_attributes.ts";
import { RunLock } from "../../store/state/run_lock.ts";
import type { RunTable } from "../../store/state/run_table.ts";
import { Recorder } from "../../supervisor/recording/recorder.ts";
import type { ControlContext } from "../control_context.ts";
import { getDisplayName } from "../display_name.ts";
import { restoreAdoptedCommandSpec } from "./adopt_orphan.ts";

/**
 * Records the output that a finished run left on its backend because a secret was missing, and returns the updated
 * record. If the caller lacks that secret too, or the backend is unreachable, it warns and the output stays there.
 */
export async function recoverOutput(runs: RunTable, run: SupervisedRun, context: ControlContext): Promise<Run> {
  const { environment } = context, runDirectory = runs.getRunDirectory(run.id);
  const reportWarning = (cause: string): Run => {
    context.onWarning?.(`The log of run "${getDisplayName(run)}" is incomplete: ${cause}.`);
    return run;
  };
  const reportMissing = (names: string[]): Run =>
    reportWarning(`set the secret variable ${names.join(", ")} to its launch value to record the rest`);
  const unsetNames = (await recoverSecrets(run, [environment])).missing
    .filter((name) => getMissingSecrets(run).includes(name));
  if (unsetNames.length > 0) return reportMissing(unsetNames);

  using lock = await RunLock.acquire(runDirectory);
  const latestRun = runs.get(run.id) ?? run;
  if (!lock || latestRun.attempt !== run.attempt || getMissingSecrets(latestRun).length === 0) return latestRun;
  const backend = await loadBackend(run.backend);
  const { state, detail, values = [] } = await backend.inspectOrphan!(run, BACKEND_TIMEOUT_MS, environment);
  if (state !== "stopped") {
    return reportWarning(`the ${run.backend} backend cannot supply the rest (${detail ?? state})`);
  }
  const { secrets, missing } = await recoverSecrets(run, [environment, ...values]);
  if (missing.length > 0) return reportMissing(missing);

  let backendState: BackendState = { ...run.local.backendState, missingSecrets: [] };
  const recorder = new Recorder(runDirectory, run, secrets);
  using cleanup = new DisposableStack();
  cleanup.defer(() => recorder.close());
  const job = await backend.adoptJob!({
    run,
    runDirectory,
    // No input is forwarded, so the job needs no terminal.
    commandSpec: { ...restoreAdoptedCommandSpec(run, environment, secrets), terminal: null },
    callerEnv: environment,
    callerAttributes: readCallerAttributes(true),
    commandEnv: {},
    recorder,
    recordOutput: (bytes, stream = "stdout") => void recorder.recordOutput(bytes, stream),
    getBackendState: () => backendState,
    saveBackendState: (fields) => Promise.resolve(void (backendState = { ...backendState, ...fields })),
  });
  const { exitCode, message } = await job.ended;
  cleanup.dispose();
  const outcome = { ...getOutcome(run)!, message: exitCode === null ? message : undefined };
  await job.release?.(outcome).catch(() => {});
  return runs.update(run.id, (current) => ({
    ...current as SupervisedRun,
    state: outcome,
    updatedAt: Date.now(),
    local: { ...run.local, backendState },
  })) ?? run;
}
