import { startTimer } from "../../os/timers.ts";
import type { IpcChannel } from "../ipc/channel.ts";
import { reapChildOnExit } from "../../os/child_exit.ts";
import { spawnProcess } from "../../os/spawn.ts";
import type { IpcMessage } from "../ipc/protocol.ts";
import { EMULATE_SUBCOMMAND, SELF_COMMAND } from "../self_command.ts";
import type { ScreenState } from "../../terminal/screen_state.ts";

/** Idle timeout of the emulator process, and also the timeout for its start-up. */
const IDLE_TIMEOUT_MS = 10_000;

/**
 * The supervisor's client for a terminal emulator. The emulator is a separate process that starts on demand and exits
 * when idle, so it uses neither the supervisor's memory nor its event loop.
 */
export class EmulatorClient implements Disposable {
  readonly #runDirectory: string;
  #connection?: PromiseWithResolvers<IpcChannel | undefined>;
  #idleTimer?: Disposable;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(runDirectory: string) {
    this.#runDirectory = runDirectory;
  }

  /** Accepts the emulator's connection from the control socket. */
  acceptConnection(channel: IpcChannel): void {
    if (this.#connection) this.#connection.resolve(channel);
    else channel[Symbol.dispose]();
  }

  /** Requests the snapshot or cursor at log `offset`. Resolves to undefined if the emulator is unavailable. */
  sendRequest<ReplyOp extends "snapshot" | "cursor">(
    replyOp: ReplyOp,
    offset: number,
    getScreenState: () => ScreenState,
  ): Promise<Extract<IpcMessage, { op: ReplyOp }> | undefined> {
    const reply = this.#queue.then(async () => {
      const channel = await this.#connectToEmulator();
      this.#idleTimer?.[Symbol.dispose]();
      channel?.send({ op: "advance", offset, screen: getScreenState(), want: replyOp });
      const message = await channel?.receiveMessage(replyOp);
      if (message) this.#restartIdleTimer();
      else this[Symbol.dispose]();
      return message;
    }).catch(() => void this[Symbol.dispose]());
    return this.#queue = reply;
  }

  [Symbol.dispose](): void {
    this.#connection?.resolve(undefined);
    this.#connection?.promise.then((channel) => channel?.[Symbol.dispose]());
    this.#connection = undefined;
  }

  #connectToEmulator(): Promise<IpcChannel | undefined> {
    if (!this.#connection) {
      this.#connection = Promise.withResolvers();
      this.#restartIdleTimer();
      const argv = [...SELF_COMMAND, EMULATE_SUBCOMMAND, this.#runDirectory];
      const stdio = ["/dev/null", "/dev/null", "/dev/null"] as const;
      reapChildOnExit(spawnProcess(argv[0], argv, Deno.env.toObject(), stdio, { cwd: "/" }));
    }
    return this.#connection.promise;
  }

  #restartIdleTimer(): void {
    this.#idleTimer?.[Symbol.dispose]();
    this.#idleTimer = startTimer(IDLE_TIMEOUT_MS, () => this[Symbol.dispose]());
  }
}
