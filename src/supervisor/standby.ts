import { withTimeout } from "../os/timers.ts";
import { createPrivateDirectory } from "../store/state/state_directory.ts";
import type { IpcChannel } from "./ipc/channel.ts";
import { listenOnSocket } from "./ipc/socket.ts";
import {
  getSupervisorCommand,
  spawnDetachedProcess,
  spawnDetachedSupervisor,
  type SupervisorSpawner,
} from "./launch.ts";

const CONNECT_TIMEOUT_MS = 30_000;

/**
 * A supervisor that has started and warmed up ahead of a launch, for a long-lived caller whose environment does
 * not change. It has no run, and exits when this process does.
 */
export class StandbySupervisor implements Disposable {
  readonly #stateDirectory: string;
  readonly #callerEnv: Record<string, string>;
  #standby?: Promise<{ channel: IpcChannel; exited: Promise<unknown>; hasExited: boolean } | undefined>;

  constructor(stateDirectory: string, callerEnv: Record<string, string>) {
    [this.#stateDirectory, this.#callerEnv] = [stateDirectory, callerEnv];
  }

  /** Starts a standby process if there is none. After a failure, the next launch spawns its own and reports the cause. */
  prepareProcess(): void {
    this.#standby ??= this.#spawnProcess().catch(() => undefined);
  }

  /** Hands a detached launch to the standby process, or spawns a supervisor if there is none. */
  readonly spawnSupervisor: SupervisorSpawner = async (argv, env, request) => {
    const pendingStandby = this.#standby;
    this.#standby = undefined;
    const standby = await pendingStandby;
    using channel = standby?.channel;
    if (!standby || standby.hasExited) return await spawnDetachedSupervisor(argv, env, request);
    await channel!.send({ op: "launch", socketPath: argv.at(-1)! });
    return { backendState: {}, exited: standby.exited };
  };

  [Symbol.dispose](): void {
    this.#standby?.then((standby) => standby?.channel[Symbol.dispose]());
    this.#standby = undefined;
  }

  async #spawnProcess(): Promise<{ channel: IpcChannel; exited: Promise<unknown>; hasExited: boolean } | undefined> {
    createPrivateDirectory(this.#stateDirectory);
    const { argv, env, socketPath } = getSupervisorCommand(this.#stateDirectory, this.#callerEnv);
    using listener = listenOnSocket(socketPath);
    const exited = spawnDetachedProcess(argv, env, { cwd: "/" });
    const channel = await withTimeout(
      CONNECT_TIMEOUT_MS,
      Promise.race([listener.accept(), exited.then(() => undefined)]),
    );
    if (!channel) return undefined;
    channel.send({ op: "standby", stateDirectory: this.#stateDirectory });
    const standby = { channel, exited, hasExited: false };
    exited.then(() => standby.hasExited = true);
    return standby;
  }
}
