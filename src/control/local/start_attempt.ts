import { loadBackend } from "../../backends/load_backend.ts";
import { getErrorMessage, RunwatchError } from "../../model/errors.ts";
import type { IpcChannel } from "../../supervisor/ipc/channel.ts";
import { type LaunchRequest, launchSupervisor, type SupervisorSpawner, waitForStart } from "../../supervisor/launch.ts";
import type { AbortOptions, ControlContext } from "../control_context.ts";
import { raceAbort } from "../race_abort.ts";

/** How a long-lived caller launches a supervisor. */
export interface LaunchOptions extends AbortOptions {
  /** Replaces the spawner of the pty backend, as with a `StandbySupervisor`. */
  spawnSupervisor?: SupervisorSpawner;
  /** Stops the run when this process exits or is killed, or `signal` aborts. */
  stopsWithCaller?: boolean;
}

/** Returns the canonical path of `cwd`, which may be relative to the context's `workingDirectory`. */
function resolveWorkingDirectory(cwd: string, context: ControlContext): string {
  let cause = "the path is empty";
  try {
    if (cwd !== "") {
      const path = cwd.startsWith("/") ? cwd : `${context.workingDirectory}/${cwd}`;
      // With the trailing `/.`, `stat` fails unless `path` is a directory with search permission.
      Deno.statSync(`${path}/.`);
      return Deno.realPathSync(path);
    }
  } catch (error) {
    cause = getErrorMessage(error).replace(/ \(os error.*/s, "");
  }
  throw new RunwatchError("refused", `Cannot run in the directory "${cwd}" (${cause}); check --cwd.`);
}

/**
 * Validates `request` against the file system and the backend, launches its supervisor, and returns the result of
 * `handleChannel`. The channel is closed afterwards.
 *
 * @throws {RunwatchError} If the launch is refused or the command cannot start.
 */
export async function startAttempt<T>(
  request: LaunchRequest,
  context: ControlContext,
  handleChannel: (channel: IpcChannel) => Promise<T>,
  { signal, spawnSupervisor }: LaunchOptions = {},
): Promise<T> {
  const cwd = resolveWorkingDirectory(request.commandSpec.cwd, context);
  const resolvedRequest = { ...request, commandSpec: { ...request.commandSpec, cwd } };
  const backend = await loadBackend(request.backend);
  await raceAbort(Promise.resolve(backend.validateRequest?.(resolvedRequest)), signal);
  return await launchSupervisor(resolvedRequest, spawnSupervisor ?? backend.spawnSupervisor, handleChannel, signal);
}

/** Starts a detached attempt, and keeps the channel to its supervisor open for as long as that runs. */
function startTiedAttempt(
  request: LaunchRequest,
  context: ControlContext,
  options: LaunchOptions,
): ReturnType<typeof waitForStart> {
  return new Promise((resolve, reject) => {
    startAttempt({ ...request, stopsWithLauncher: true }, context, async (channel) => {
      resolve(await waitForStart(channel));
      while (await channel.receive());
    }, options).catch(reject);
  });
}

/** Starts a detached attempt, and resolves once its command has started. */
export async function startDetachedAttempt(
  request: LaunchRequest,
  context: ControlContext,
  options: LaunchOptions = {},
): Promise<void> {
  const [{ warning: supervisorWarning }, logoutWarning] = await Promise.all([
    options.stopsWithCaller
      ? startTiedAttempt(request, context, options)
      : startAttempt(request, context, waitForStart, options),
    request.callerEnv.XDG_SESSION_ID && import("./logout_warning.ts").then((module) => module.getLogoutWarning()),
  ]);
  for (const warning of [supervisorWarning, logoutWarning]) if (warning) context.onWarning?.(warning);
}
