import { loadBackend } from "../../backends/load_backend.ts";
import { recoverSecrets } from "../../backends/secret_fingerprints.ts";
import { BACKEND_TIMEOUT_MS } from "../../backends/timeouts.ts";
import { RunwatchError } from "../../model/errors.ts";
import type { Run, SupervisedRun } from "../../model/run.ts";
import type { RunTable } from "../../store/state/run_table.ts";
import { restoreCommandSpec } from "../../supervisor/command_spec.ts";
import {
  type LaunchRequest,
  launchSupervisor,
  spawnDetachedSupervisor,
  waitForStart,
} from "../../supervisor/launch.ts";
import { toAdopterEnvironment } from "../../supervisor/process_tree.ts";
import type { CommandSpec } from "../../supervisor/ipc/protocol.ts";
import { formatMask, type Secrets } from "../../text/masking/secrets.ts";
import type { AbortOptions, ControlContext } from "../control_context.ts";
import { getDisplayName } from "../display_name.ts";
import { raceAbort } from "../race_abort.ts";

/** Timeout for a backend probe in read-only commands such as `list`. */
const PROBE_TIMEOUT_MS = 3000;

/** Options of {@linkcode adoptOrphan}. */
export interface AdoptionOptions extends AbortOptions {
  /** The caller cannot proceed without the result, so the probe gets `BACKEND_TIMEOUT_MS`. */
  isRequired?: boolean;
  /** Adopt a running command even if a secret is missing, because the caller is about to stop it. */
  isStopping?: boolean;
}

/**
 * Starts a new supervisor for a run whose command may have outlived the previous one, and returns the updated record.
 * It starts no command. The run remains an orphan, with a warning, if the backend is unreachable or if the command is
 * running and a secret to mask is missing. After the command exits, such a run gets its result, and the rest of its
 * output stays on the backend for `recoverOutput`.
 */
export async function adoptOrphan(
  runs: RunTable,
  run: Run,
  context: ControlContext,
  options: AdoptionOptions = {},
): Promise<Run> {
  if (!run.local || !runs.isOrphan(run)) return run;
  options.signal?.throwIfAborted();
  try {
    await raceAbort(launchAdoptingSupervisor(run, context, options), options.signal);
  } catch (error) {
    // The launch is refused if another process adopts the run first.
    if (!(error instanceof RunwatchError)) throw error;
  }
  return runs.get(run.id) ?? run;
}

async function launchAdoptingSupervisor(
  run: SupervisedRun,
  context: ControlContext,
  { isRequired, isStopping, signal }: AdoptionOptions,
): Promise<void> {
  const { id, name, backend, attempt } = run, { environment, stateDirectory } = context;
  const reportWarning = (cause: string): void =>
    context.onWarning?.(`Cannot resume recording run "${getDisplayName(run)}", which has no supervisor: ${cause}.`);
  const timeoutMs = isRequired ? BACKEND_TIMEOUT_MS : PROBE_TIMEOUT_MS;
  const probeResult = await (await loadBackend(backend)).inspectOrphan?.(run, timeoutMs, environment);
  if (!probeResult) return;
  if (probeResult.state === "unknown") {
    return reportWarning(`its state is unknown (${probeResult.detail}); run "runwatch resume --all" later`);
  }
  const { secrets, missing } = await recoverSecrets(run, [environment, ...probeResult.values ?? []]);
  if (probeResult.state === "running" && missing.length > 0 && !isStopping) {
    return reportWarning(
      `secret variable ${
        missing.join(", ")
      } is unset or differs from its launch value; set it and run "runwatch resume --all"`,
    );
  }
  const request: LaunchRequest = {
    stateDirectory,
    id,
    name,
    backend,
    attempt,
    adopt: true,
    commandSpec: restoreAdoptedCommandSpec(run, environment, secrets),
    callerEnv: toAdopterEnvironment(environment, run.parentId),
    masking: { secrets, missing },
  };
  await launchSupervisor(request, spawnDetachedSupervisor, waitForStart, signal);
}

/** Rebuilds the command spec of `run`. No command is started, so a placeholder suffices for each unknown value. */
export function restoreAdoptedCommandSpec(
  run: SupervisedRun,
  environment: Record<string, string>,
  secrets: Secrets,
): CommandSpec {
  const placeholders = Object.keys(run.local.commandSpec.env).map((name) => [name, formatMask(name)]);
  const env = { ...Object.fromEntries(placeholders), ...environment, ...secrets };
  return restoreCommandSpec(run, env, undefined, formatMask);
}
