/**
 * This process's terminal, stdin and signals, as used by a supervisor's clients.
 *
 * @module
 */
import type { TerminalSize } from "../../model/run.ts";
import { getSignalNumber } from "../../os/platform.ts";
import { isSignalIgnored } from "../../os/signal_disposition.ts";
import type { IpcChannel } from "../ipc/channel.ts";
import { FrameType } from "../ipc/protocol.ts";
import { DEFAULT_TERMINAL_SIZE } from "../../terminal/screen_state.ts";
import { type ControlKey, findControlKey } from "../../terminal/control_key.ts";

/** Returns whether both stdin and stdout are terminals. */
export function isInteractiveTerminal(): boolean {
  return Deno.stdin.isTerminal() && Deno.stdout.isTerminal();
}

/** Returns the terminal's size, or the default if there is no terminal or its size is zero. */
export function getTerminalSize(): TerminalSize {
  try {
    const { columns, rows } = Deno.consoleSize();
    return columns > 0 && rows > 0 ? { cols: columns, rows } : DEFAULT_TERMINAL_SIZE;
  } catch {
    return DEFAULT_TERMINAL_SIZE;
  }
}

/** Calls `listener` for each signal in `names` that is not ignored, as under `nohup`, until the result is disposed of. */
export function addSignalListeners(names: readonly Deno.Signal[], listener: (name: Deno.Signal) => void): Disposable {
  const stack = new DisposableStack();
  for (const name of names) {
    if (isSignalIgnored(getSignalNumber(name))) continue;
    const handleSignal = (): void => listener(name);
    Deno.addSignalListener(name, handleSignal);
    stack.defer(() => Deno.removeSignalListener(name, handleSignal));
  }
  return stack;
}

/** Sends a `resize` message on `channel` for each SIGWINCH, until the result is disposed of. */
export function forwardResizes(channel: IpcChannel): Disposable {
  return addSignalListeners(["SIGWINCH"], () => channel.send({ op: "resize", size: getTerminalSize() }));
}

/** Yields chunks of stdin, each valid until the next iteration. A terminal hang-up is treated as end of file. */
export async function* readStdin(bufferBytes: number): AsyncGenerator<Uint8Array> {
  const buffer = new Uint8Array(bufferBytes);
  for (let length; (length = await Deno.stdin.read(buffer).catch(() => null));) yield buffer.subarray(0, length);
}

/**
 * Forwards stdin to `channel`, if given. Resolves to true when one of `keys` is pressed, or to false at end of file.
 */
export async function forwardKeys(channel: IpcChannel | undefined, keys: readonly ControlKey[]): Promise<boolean> {
  for await (const input of readStdin(4096)) {
    const keyIndex = findControlKey(input, keys);
    if (keyIndex !== 0) await channel?.sendData(FrameType.input, keyIndex === -1 ? input : input.subarray(0, keyIndex));
    if (keyIndex !== -1) return true;
  }
  return false;
}
