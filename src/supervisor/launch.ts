import type { BackendState } from "../model/backend_state.ts";
import { RunwatchError } from "../model/errors.ts";
import { reapChildOnExit } from "../os/child_exit.ts";
import { hideInheritedDescriptors } from "../os/inherited_descriptors.ts";
import { readCallerAttributes } from "../os/process_attributes.ts";
import { toRuntimeEnvironment } from "../os/runtime_environment.ts";
import { spawnProcess } from "../os/spawn.ts";
import { sleep, startTimer } from "../os/timers.ts";
import { lockDirectoryForLaunch } from "../store/state/directory_lock.ts";
import { getLogPath } from "../store/state/log_segments.ts";
import { isLockHeld } from "../store/state/run_lock.ts";
import {
  createPrivateDirectory,
  createUnwritableError,
  getRunDirectory,
  ignoreNotFound,
} from "../store/state/state_directory.ts";
import type { IpcChannel } from "./ipc/channel.ts";
import { type IpcMessage, PROTOCOL_VERSION, type StartMessage } from "./ipc/protocol.ts";
import { listenOnSocket, type SocketListener } from "./ipc/socket.ts";
import { SELF_COMMAND, SUPERVISE_SUBCOMMAND } from "./self_command.ts";

/** The fields of the start message that the caller supplies. */
export type LaunchRequest = Omit<StartMessage, "op" | "version" | "backendState" | "callerAttributes">;

/** Spawns the supervisor `argv` in a session that outlives this process. `env` is derived from the caller's. */
export type SupervisorSpawner = (
  argv: string[],
  env: Record<string, string>,
  request: LaunchRequest,
) => Promise<SpawnedSupervisor>;

/** A supervisor that has been spawned and may not have connected yet. */
export interface SpawnedSupervisor {
  /** The data with which the backend finds the supervisor's session later. */
  backendState: BackendState;
  /** Resolves when the supervisor exits, if the spawner can observe that. */
  exited?: Promise<unknown>;
  /** Polled until the supervisor connects, if the spawner cannot observe its exit. */
  isRunning?(): boolean | Promise<boolean>;
}

/** Timeout for a new supervisor to connect. Hundreds may be starting concurrently on a small machine. */
const CONNECT_TIMEOUT_MS = 120_000;

const LIVENESS_POLL_INTERVAL_MS = 500;

/** Time for a connected supervisor to acquire the run's lock file, which then protects the directory from deletion. */
const CLAIM_TIMEOUT_MS = 5000;

/** Spawns a supervisor as a session leader. Its standard streams are `/dev/null`, except stdin with `sharesStdin`. */
export const spawnDetachedSupervisor: SupervisorSpawner = (argv, env, { foreground, adopt, commandSpec }) => {
  const exited = spawnDetachedProcess(argv, env, { foreground, cwd: adopt ? "/" : commandSpec.cwd });
  return Promise.resolve({ backendState: {}, exited });
};

/** Implements {@linkcode spawnDetachedSupervisor}, and resolves when the process exits. */
export function spawnDetachedProcess(
  argv: string[],
  env: Record<string, string>,
  { foreground, cwd }: Pick<LaunchRequest, "foreground"> & { cwd: string },
): Promise<unknown> {
  // A foreground run inherits descriptors such as make's job server. A detached run must not keep pipes open.
  using _hiddenDescriptors = foreground ? undefined : hideInheritedDescriptors();
  const stdio = [foreground?.sharesStdin ? 0 : "/dev/null", "/dev/null", "/dev/null"] as const;
  return reapChildOnExit(spawnProcess(argv[0], argv, toRuntimeEnvironment(env), stdio, { cwd }));
}

/** Returns the command line and environment of a supervisor that connects to a new socket in `socketDirectory`. */
export function getSupervisorCommand(
  socketDirectory: string,
  callerEnv: Record<string, string>,
): { argv: string[]; env: Record<string, string>; socketPath: string } {
  const socketPath = `${socketDirectory}/launch-${crypto.randomUUID().slice(0, 8)}.sock`;
  const env: Record<string, string> = { DENO_NO_UPDATE_CHECK: "runwatch", ...callerEnv };
  delete env.RUNWATCH_TOKEN;
  return { argv: [...SELF_COMMAND, SUPERVISE_SUBCOMMAND, env.RUNWATCH_RUN_ID || "-", socketPath], env, socketPath };
}

/** Creates the error for a supervisor that exited or disconnected without reporting a result. */
export function createSupervisorDiedError(): RunwatchError {
  return new RunwatchError(
    "unavailable",
    `The run's supervisor died without reporting a result; check the run's status with "runwatch list".`,
  );
}

/**
 * Launches an attempt, and returns the result of `handleChannel`, which receives the channel to its supervisor. It
 * leaves this process's state unchanged, and is safe to call concurrently.
 *
 * Aborting `signal` rejects with its reason. If the supervisor has not received the start message, no attempt starts.
 * Otherwise only the channel is closed, with the same effect on the attempt as an exit of this process.
 *
 * @throws {RunwatchError} The supervisor's error, if it rejects `request` or cannot start the command.
 */
export async function launchSupervisor<T>(
  request: LaunchRequest,
  spawnSupervisor: SupervisorSpawner,
  handleChannel: (channel: IpcChannel) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  signal?.throwIfAborted();
  const runDirectory = getRunDirectory(request.stateDirectory, request.id);
  createPrivateDirectory(`${request.stateDirectory}/runs`);
  using directoryLock = await lockDirectoryForLaunch(runDirectory, signal);
  // The directory is empty if it is new, which includes one that a concurrent deletion has just removed.
  let mayRemoveDirectory = [...Deno.readDirSync(runDirectory)].length === 0;
  try {
    using channel = await spawnAndConnect(request, spawnSupervisor, runDirectory, signal);
    using _unlockTimer = startTimer(CLAIM_TIMEOUT_MS, () => directoryLock[Symbol.dispose]());
    using _abortListener = addAbortListener(signal, () => {
      // The supervisor has the start message, and may be about to create the run.
      mayRemoveDirectory = false;
      channel[Symbol.dispose]();
    });
    return await handleChannel(channel);
  } catch (error) {
    // A run's log is created with its record, under the lock. A directory with neither belongs to no run.
    if (mayRemoveDirectory && !isLockHeld(runDirectory) && !pathExists(getLogPath(runDirectory))) {
      ignoreNotFound(() => Deno.removeSync(runDirectory, { recursive: true }));
    }
    signal?.throwIfAborted();
    throw error;
  }
}

/** Waits for the `started` message on the `channel` of a launch. */
export async function waitForStart(channel: IpcChannel): Promise<Extract<IpcMessage, { op: "started" }>> {
  const message = await channel.receiveMessage("started");
  if (!message) throw createSupervisorDiedError();
  return message;
}

/** Spawns a supervisor, accepts its connection and sends the start message. Without that, a supervisor exits. */
async function spawnAndConnect(
  request: LaunchRequest,
  spawnSupervisor: SupervisorSpawner,
  runDirectory: string,
  signal: AbortSignal | undefined,
): Promise<IpcChannel> {
  const { argv, env, socketPath } = getSupervisorCommand(runDirectory, request.callerEnv);
  using listener = createLaunchListener(socketPath, request.stateDirectory);
  const failure = Promise.withResolvers<never>();
  const failLaunch = (): void => failure.reject(createSupervisorDiedError());
  // The first timer of a process takes a millisecond, which overlaps with the supervisor's start-up in this order.
  const spawned = spawnSupervisor(argv, env, request);
  using _timer = startTimer(CONNECT_TIMEOUT_MS, failLaunch);
  using _abortListener = addAbortListener(signal, failLaunch);

  const { backendState, exited, isRunning } = await Promise.race([spawned, failure.promise]);
  exited?.then(failLaunch);
  using _livenessPoll = isRunning && pollLiveness(isRunning, failLaunch);
  const callerAttributes = readCallerAttributes(!request.foreground);
  const accepted = listener.accept();
  try {
    const channel = (await Promise.race([failure.promise, accepted]))!;
    await Promise.race([
      channel.send({ ...request, op: "start", version: PROTOCOL_VERSION, backendState, callerAttributes }),
      failure.promise,
    ]);
    return channel;
  } catch (error) {
    accepted.then((channel) => channel?.[Symbol.dispose]());
    throw error;
  }
}

/** Calls `onExit` once `isRunning` returns false, unless the result has been disposed of. */
function pollLiveness(isRunning: () => boolean | Promise<boolean>, onExit: () => void): Disposable {
  const controller = new AbortController(), { signal } = controller;
  (async (): Promise<void> => {
    do await sleep(LIVENESS_POLL_INTERVAL_MS, signal); while (!signal.aborted && await isRunning());
    if (!signal.aborted) onExit();
  })().catch(() => {});
  return { [Symbol.dispose]: () => controller.abort() };
}

function createLaunchListener(socketPath: string, stateDirectory: string): SocketListener {
  try {
    return listenOnSocket(socketPath);
  } catch (cause) {
    throw createUnwritableError(stateDirectory, cause);
  }
}

/** Calls `listener` when `signal` aborts, or immediately if it already has, until the result is disposed of. */
function addAbortListener(signal: AbortSignal | undefined, listener: () => void): Disposable {
  if (signal?.aborted) listener();
  signal?.addEventListener("abort", listener);
  return { [Symbol.dispose]: () => signal?.removeEventListener("abort", listener) };
}

function pathExists(path: string): boolean {
  return ignoreNotFound(() => Deno.statSync(path)) !== undefined;
}
