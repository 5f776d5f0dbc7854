import { RunwatchError } from "../../model/errors.ts";
import { getOutcome, type Run } from "../../model/run.ts";
import type { RunTable } from "../../store/state/run_table.ts";
import { assertNameAvailable, createStillRunningError } from "../../supervisor/claim_run.ts";
import { restoreCommandSpec } from "../../supervisor/command_spec.ts";
import type { ControlContext } from "../control_context.ts";
import { getDisplayName } from "../display_name.ts";
import type { ResumeRunOptions } from "../run_controller.ts";
import { assertNoOrphanProcesses } from "./orphan_processes.ts";
import { startDetachedAttempt } from "./start_attempt.ts";
import type { LaunchRequest } from "../../supervisor/launch.ts";

/**
 * Builds the request for the next attempt of `run`. `argv` replaces the stored command.
 *
 * @throws {RunwatchError} `refused`, if `run` has no local supervisor, or requires a variable that is unset.
 */
export function createResumeRequest(run: Run, context: ControlContext, argv?: string[]): LaunchRequest {
  const { environment, stateDirectory } = context;
  const createError = (cause: string): RunwatchError =>
    new RunwatchError("refused", `Cannot resume run "${getDisplayName(run)}": ${cause}.`);
  if (argv && !argv[0]?.trim()) {
    throw new RunwatchError("usage", "The command is empty; pass one, or omit it to reuse the stored command.");
  }
  if (!run.local) throw createError("it was created through the registry API; restart it on its own host");
  const { forwarding } = run.local.commandSpec;
  if (forwarding && !environment.RUNWATCH_TOKEN) {
    throw createError(`it forwards its log to ${forwarding.url}; set RUNWATCH_TOKEN and retry`);
  }
  const { id, name, backend, attempt } = run;
  const commandSpec = restoreCommandSpec(run, environment, argv);
  return { stateDirectory, id, name, backend, attempt: attempt + 1, adopt: false, commandSpec, callerEnv: environment };
}

/**
 * Starts the next attempt of a finished run, detached.
 *
 * @throws {RunwatchError} `refused`, if `run` is live, and as {@linkcode createResumeRequest} does.
 */
export async function resumeLocalRun(
  runs: RunTable,
  run: Run,
  context: ControlContext,
  { argv, signal }: ResumeRunOptions,
): Promise<void> {
  if (run.local && !getOutcome(run)) throw createStillRunningError(run);
  const request = createResumeRequest(run, context, argv);
  if (run.local) assertNoOrphanProcesses(run);
  assertNameAvailable(runs, run);
  await startDetachedAttempt(request, context, { signal });
}
