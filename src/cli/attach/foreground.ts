import { toBytes } from "../../text/bytes.ts";
import { RunwatchError } from "../../model/errors.ts";
import type { IpcChannel } from "../../supervisor/ipc/channel.ts";
import { canWriteBlock, writeToSharedDescriptor } from "../../os/descriptor.ts";
import { libc, OsError } from "../../os/libc.ts";
import { C, getSignalNumber } from "../../os/platform.ts";
import { overrideSignals } from "../../os/signal_disposition.ts";
import { enableRawMode } from "../../os/pty.ts";
import { FrameType, type IpcMessage } from "../../supervisor/ipc/protocol.ts";
import { EscapeScanner } from "../../terminal/escape_scanner.ts";
import type { ControlKey } from "../../terminal/control_key.ts";
import { createSupervisorDiedError } from "../../supervisor/launch.ts";
import {
  addSignalListeners,
  forwardKeys,
  forwardResizes,
  readStdin,
} from "../../supervisor/viewing/process_terminal.ts";

/** The result of a foreground run. */
export type ForegroundResult = Extract<IpcMessage, { op: "ended" }> & {
  /** The error message, if writing to this process's stdout or stderr failed for lack of space. */
  outputError?: string;
};

interface RelayHooks {
  onStarted(wantsInput: boolean): void;
  onInputConsumed?(): void;
  onOutput?(bytes: Uint8Array): void;
}

/** Copies the command's output to stdout and stderr. Returns undefined if the channel closes before the run ends. */
async function relayOutput(channel: IpcChannel, hooks: RelayHooks): Promise<ForegroundResult | undefined> {
  const errnoByFd = { 1: 0, 2: 0 }, canBlockByFd = { 1: canWriteBlock(1), 2: canWriteBlock(2) };
  for (let frame; (frame = await channel.receive());) {
    if (frame.op === "ended") {
      const noSpaceErrno = Object.values(errnoByFd).find((error) => C.NO_SPACE_ERRNOS.includes(error));
      return { ...frame, outputError: noSpaceErrno ? new OsError(noSpaceErrno).message : undefined };
    }
    if (frame.op === "failed") throw new RunwatchError(frame.kind, frame.message);
    if (frame.op === "started") hooks.onStarted(frame.wantsInput);
    if (frame.op === "taken") hooks.onInputConsumed?.();
    if (frame.op !== "data") continue;
    // After a write error, such as EPIPE, the run continues and its log stays complete.
    const fd = frame.stream === FrameType.stderr ? 2 : 1;
    errnoByFd[fd] ||= await writeToSharedDescriptor(fd, frame.bytes, canBlockByFd[fd]);
    hooks.onOutput?.(frame.bytes);
  }
}

/** Suspends the command and then this process, and continues the command when this process is continued. */
async function suspendWithCommand(channel: IpcChannel): Promise<void> {
  await channel.send({ op: "signal", name: "SIGTSTP" });
  {
    using _signals = overrideSignals([getSignalNumber("SIGTSTP")], "default");
    libc.raise(getSignalNumber("SIGTSTP"));
  }
  await channel.send({ op: "signal", name: "SIGCONT" });
}

/** Relays stdin, stdout, stderr and signals for a non-interactive run until it ends. */
export async function runWithPipes(channel: IpcChannel): Promise<ForegroundResult> {
  using _signals = addSignalListeners(
    ["SIGHUP", "SIGINT", "SIGTERM", "SIGQUIT"],
    (name) => channel.send({ op: "signal", name }),
  );
  using _suspension = addSignalListeners(["SIGTSTP"], () => suspendWithCommand(channel));
  let inputConsumed = Promise.withResolvers<void>();
  const forwardStdin = async (): Promise<void> => {
    for await (const bytes of readStdin(256 << 10)) {
      inputConsumed = Promise.withResolvers();
      channel.sendData(FrameType.input, bytes);
      await inputConsumed.promise;
    }
    channel.send({ op: "end-input" });
  };
  const result = await relayOutput(channel, {
    onStarted: (wantsInput) => wantsInput && forwardStdin(),
    onInputConsumed: () => inputConsumed.resolve(),
  });
  if (!result) throw createSupervisorDiedError();
  return result;
}

/** Connects this terminal to the command until it ends. Returns undefined after `detachKey` or a hang-up. */
export async function runInteractive(
  channel: IpcChannel,
  detachKey: ControlKey,
): Promise<ForegroundResult | undefined> {
  let isDetached = false;
  const requestDetach = (): void => {
    isDetached = true;
    channel.send({ op: "detach" });
  };
  using _hangUp = addSignalListeners(["SIGHUP"], requestDetach);
  using _signals = addSignalListeners(["SIGINT", "SIGTERM", "SIGQUIT"], (name) => channel.send({ op: "signal", name }));
  using _resizes = forwardResizes(channel);
  using _rawMode = enableRawMode(0);
  const scanner = new EscapeScanner();
  try {
    const result = await relayOutput(channel, {
      onStarted: () => forwardKeys(channel, [detachKey]).then(requestDetach),
      onOutput: (bytes) => scanner.push(bytes, () => false),
    });
    if (!result && !isDetached) throw createSupervisorDiedError();
    return result;
  } finally {
    const resetSequence = scanner.modes.serializeModes() === "" && !isDetached ? "" : scanner.modes.getResetSequence();
    await writeToSharedDescriptor(1, toBytes(resetSequence + (isDetached ? "\r\n" : "")));
  }
}
