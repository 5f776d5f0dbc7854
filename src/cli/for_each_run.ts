import type { RunClient } from "../control/run_client.ts";
import type { RunController } from "../control/run_controller.ts";
import { resolveSelection, type RunSelection } from "../control/select_runs.ts";
import { RunwatchError } from "../model/errors.ts";
import { printDiagnostic, writeStdout } from "./print.ts";

function reportFailure(error: unknown): void {
  if (!(error instanceof RunwatchError) || error.kind === "usage") throw error;
  printDiagnostic(error);
  Deno.exitCode = 1;
}

/**
 * Calls `action` on each selected run, and prints its results in order. A failure for one run is reported and sets the
 * exit code to 1, and the other runs are still processed. With `isConcurrent`, all the actions start at once.
 */
export async function forEachRun<Controller extends RunController>(
  client: RunClient & { getRun(reference: string): Promise<Controller> },
  selection: RunSelection & { isConcurrent?: boolean },
  action: (run: Controller) => Promise<string>,
): Promise<void> {
  const runs = await resolveSelection(client, selection) as (Controller | RunwatchError)[];
  const processRun = (run: Controller | RunwatchError): Promise<string> =>
    run instanceof RunwatchError ? Promise.reject(run) : action(run);
  const results = selection.isConcurrent ? runs.map(processRun) : [];
  // A rejection is handled when the loop reaches it.
  Promise.allSettled(results);
  for (const [index, run] of runs.entries()) await (results[index] ?? processRun(run)).then(writeStdout, reportFailure);
}
