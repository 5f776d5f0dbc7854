import { getOutcome } from "../../model/run.ts";
import { removeAbandonedDirectories } from "../../store/state/abandoned_directories.ts";
import { isForwarding } from "../../store/state/forwarding_lock.ts";
import type { RunTable } from "../../store/state/run_table.ts";
import type { ControlContext } from "../control_context.ts";
import { getDisplayName } from "../display_name.ts";
import { pruneCandidates } from "../prune_runs.ts";
import type { PruneResult, PruneRunsOptions } from "../run_client.ts";
import { removeLocalRun } from "./remove_local_run.ts";

/**
 * Implements `RunClient.pruneRuns` for a state directory. It skips, with a warning, a run whose log is still being
 * forwarded, and also removes the directories that killed launchers left.
 */
export async function* pruneLocalRuns(
  runs: RunTable,
  context: ControlContext,
  options: PruneRunsOptions,
): AsyncGenerator<PruneResult> {
  const cutoffTime = Date.now() - options.olderThanMs;
  const candidates = runs.listRunsCreatedUntil(cutoffTime).filter((run) => {
    const isDue = (getOutcome(run)?.endedAt ?? Infinity) <= cutoffTime;
    const forwarding = run.local?.commandSpec.forwarding;
    if (!isDue || !forwarding || !isForwarding(runs.getRunDirectory(run.id))) return true;
    context.onWarning?.(`Skipped run "${getDisplayName(run)}": its log is still being forwarded to ${forwarding.url}.`);
    return false;
  });
  yield* pruneCandidates(candidates, cutoffTime, (run) => removeLocalRun(runs, run, context), options);
  if (!options.dryRun) removeAbandonedDirectories(runs, cutoffTime);
}
