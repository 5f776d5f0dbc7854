import type { ControlContext } from "../control/control_context.ts";
import { LocalRunClient } from "../control/local/local_run_client.ts";
import { openRunClient } from "../control/open_run_client.ts";
import type { RunClient } from "../control/run_client.ts";
import { RunwatchError } from "../model/errors.ts";
import { getLauncherValue, restoreCallerEnvironment } from "../os/runtime_environment.ts";
import { getProcessEnvironment } from "../os/surrogate_escape.ts";
import { resolveStateDirectory } from "../store/state/state_directory.ts";
import { printDiagnostic } from "./print.ts";

const reportedWarnings = new Set<string>();

/** Prints `message` to stderr, unless this process has already printed it. */
function warnOnce(message: string): void {
  if (!reportedWarnings.has(message)) printDiagnostic(message);
  reportedWarnings.add(message);
}

/** Deno cannot start in a deleted directory, so the launcher script then starts it in `/`, which is not the caller's. */
function getWorkingDirectory(): string {
  if (!getLauncherValue("DELETED_CWD")) return Deno.cwd();
  throw new RunwatchError(
    "refused",
    "Cannot use the working directory: it has been deleted; change to another, or pass --cwd with an absolute path.",
  );
}

/** Returns the state directory that this process's environment selects. */
export function getStateDirectory(): string {
  return resolveStateDirectory(Deno.env.toObject(), getWorkingDirectory);
}

/**
 * Returns this process's context for `control`. Its values are getters, so that a command that does not use one starts
 * sooner, and works with `HOME` unset or in a deleted working directory.
 */
export function createProcessContext({ printsWarnings = true } = {}): ControlContext {
  let environment: Record<string, string> | undefined;
  return {
    get stateDirectory(): string {
      return getStateDirectory();
    },
    get workingDirectory(): string {
      return getWorkingDirectory();
    },
    get environment(): Record<string, string> {
      return environment ??= restoreCallerEnvironment(getProcessEnvironment());
    },
    onWarning: printsWarnings ? warnOnce : undefined,
  };
}

/** Opens the state directory, regardless of `RUNWATCH_URL`. */
export function openLocalClient(): LocalRunClient {
  return new LocalRunClient(createProcessContext());
}

/** Opens the registry that `--registry` or `RUNWATCH_URL` selects, or else the state directory. */
export async function openSelectedClient(flags: { registry?: string }): Promise<RunClient> {
  // Saves reading the whole environment, which takes 0.7 ms.
  if (flags.registry === undefined && !Deno.env.has("RUNWATCH_URL")) return openLocalClient();
  return await openRunClient(createProcessContext(), flags.registry);
}
