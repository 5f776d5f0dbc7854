import { getDisplayName } from "../control/display_name.ts";
import { startAttempt, startDetachedAttempt } from "../control/local/start_attempt.ts";
import { RunwatchError } from "../model/errors.ts";
import type { Outcome } from "../model/run.ts";
import type { LaunchRequest } from "../supervisor/launch.ts";
import { type ControlKey, DEFAULT_DETACH_KEY } from "../terminal/control_key.ts";
import { printDiagnostic } from "./print.ts";
import { createProcessContext } from "./run_client.ts";

/** Starts a detached attempt, prints its warnings, and resolves once its command has started. */
export function startDetached(request: LaunchRequest): Promise<void> {
  return startDetachedAttempt(request, createProcessContext());
}

/** Starts an attempt on this process's stdio. Resolves to its outcome, or to undefined if the user detaches. */
export async function startInForeground(
  request: LaunchRequest,
  detachKey: ControlKey = DEFAULT_DETACH_KEY,
): Promise<Outcome | undefined> {
  const { runInteractive, runWithPipes } = await import("./attach/foreground.ts");
  const result = await startAttempt(
    request,
    createProcessContext(),
    (channel) => request.foreground?.interactive ? runInteractive(channel, detachKey) : runWithPipes(channel),
  );
  const name = getDisplayName(request);
  if (!result) return void printDiagnostic(`Detached; reattach with "runwatch attach ${name}".`);
  if (result.outcome.reason === "timeout") printDiagnostic("The command was stopped at its --timeout.");
  if (result.warning) printDiagnostic(result.warning);
  if (result.outputError) {
    const message = `Cannot write the command's output (${result.outputError}); read it with "runwatch logs ${name}".`;
    // Without runwatch the command would have failed on this write, so exit code 0 must not hide a truncated file.
    if (result.outcome.exitCode === 0) throw new RunwatchError("unavailable", message);
    printDiagnostic(message);
  }
  return result.outcome;
}
