import { concatBytes, toBytes } from "../../text/bytes.ts";
import type { Run } from "../../model/run.ts";
import { LogFileReader } from "../../store/state/log_file_reader.ts";
import type { IpcChannel } from "../ipc/channel.ts";
import { writeToSharedDescriptor } from "../../os/descriptor.ts";
import { enableRawMode } from "../../os/pty.ts";
import { connectToSupervisor } from "../ipc/socket.ts";
import { DisplayFilter } from "./display_filter.ts";
import type { ScreenState } from "../../terminal/screen_state.ts";
import { loadScreenState } from "../recording/screen_file.ts";
import type { ControlKey } from "../../terminal/control_key.ts";
import { addSignalListeners, forwardKeys, forwardResizes, getTerminalSize } from "./process_terminal.ts";

/** Options of {@linkcode openView}. */
export interface ViewOptions {
  readOnly: boolean;
  detachKey?: ControlKey;
  /** The viewer is the supervisor itself, which must not load the emulator and installs its own signal handlers. */
  inMultiplexerPane?: boolean;
}

/** The reason that a view closed. */
export type ViewCloseReason = "detached" | "ended" | Deno.Signal;

/** A viewer that lags by more than this skips to the end of the log. */
const MAX_LAG_BYTES = 1 << 20;

/** The replay limit for drawing a screen, and the log suffix that is displayed when no emulator is used. */
const MAX_REPLAY_BYTES = 2 << 20, TAIL_BYTES = 64 << 10;

/** Push and pop the terminal's title, which the run may change. */
const SAVE_TITLE = "\x1b[22;0t", RESTORE_TITLE = "\x1b[23;0t";

/** Mirrors the run's terminal on this process's stdout. */
class TerminalMirror implements Disposable {
  readonly display = new DisplayFilter();
  readonly #runDirectory: string;
  readonly #run: Run;
  readonly #usesEmulator: boolean;
  readonly log: LogFileReader;

  constructor(runDirectory: string, run: Run, usesEmulator: boolean) {
    this.#runDirectory = runDirectory;
    this.#run = run;
    this.#usesEmulator = usesEmulator;
    this.log = new LogFileReader(runDirectory);
    this.display.offset = run.logStart;
  }

  /** Draws the screen at log `offset`. The terminal's previous content moves into its scrollback. */
  async drawScreen(screen: ScreenState, offset: number): Promise<void> {
    const { Emulator } = await import("../../terminal/emulator.ts");
    const emulator = new Emulator(screen);
    await emulator.replayLog(this.log, screen, offset, MAX_REPLAY_BYTES);
    const size = getTerminalSize();
    emulator.fitToViewer(size);
    const reset = this.display.skipTo(emulator.offset, "");
    const serializedScreen = toBytes(`${"\r\n".repeat(size.rows)}\x1b[H${emulator.serializeScreen()}`);
    await writeToSharedDescriptor(
      1,
      concatBytes([reset, this.display.filterOutput(concatBytes([serializedScreen, emulator.incompleteBytes]))]),
    );
  }

  /** Writes the log up to `offset`. */
  async replayLog(offset: number): Promise<void> {
    if (offset - this.display.offset > MAX_LAG_BYTES) {
      const screen = loadScreenState(this.#runDirectory, this.#run);
      if (this.#usesEmulator) return this.drawScreen(screen, this.log.getEndOffset());
      await writeToSharedDescriptor(1, this.display.skipTo(offset - TAIL_BYTES, screen.modes));
    }
    for (const chunk of this.log.readRange(this.display.offset, offset)) {
      await writeToSharedDescriptor(1, this.display.filterLogChunk(chunk));
    }
  }

  [Symbol.dispose](): void {
    this.log[Symbol.dispose]();
  }
}

/**
 * Displays a live run in this process's terminal. Resolves once the supervisor has accepted the viewer, or to undefined
 * if there is no supervisor. The terminal's modes are restored for every close reason.
 */
export async function openView(
  runDirectory: string,
  run: Run,
  options: ViewOptions,
): Promise<{ closed: Promise<ViewCloseReason> } | undefined> {
  const { readOnly } = options;
  const channel = await connectToSupervisor(runDirectory, {
    op: "attach",
    readOnly,
    output: true,
    size: readOnly ? undefined : getTerminalSize(),
  });
  const attached = await channel?.receiveMessage("attached");
  return attached && { closed: runView(channel!, attached, runDirectory, run, options) };
}

async function runView(
  channel: IpcChannel,
  { screen, offset }: { screen: ScreenState | null; offset: number },
  runDirectory: string,
  run: Run,
  { readOnly, detachKey, inMultiplexerPane }: ViewOptions,
): Promise<ViewCloseReason> {
  let closeReason: ViewCloseReason | undefined;
  const closeView = (reason: ViewCloseReason): void => {
    closeReason ??= reason;
    channel[Symbol.dispose]();
  };
  using _signals = addSignalListeners(inMultiplexerPane ? [] : ["SIGHUP", "SIGINT", "SIGTERM", "SIGQUIT"], closeView);
  using _resizes = readOnly ? undefined : forwardResizes(channel);
  using _rawMode = enableRawMode(0, run.terminal === null);
  using mirror = new TerminalMirror(runDirectory, run, screen !== null && !inMultiplexerPane);
  // Ctrl-C also detaches when it cannot be delivered to the command.
  const detachKeys = detachKey ? readOnly || !run.terminal ? [detachKey, "c"] : [detachKey] : [];
  forwardKeys(readOnly ? undefined : channel, detachKeys).then(() => closeView("detached"));
  try {
    await writeToSharedDescriptor(1, toBytes(SAVE_TITLE));
    await (screen && !inMultiplexerPane ? mirror.drawScreen(screen, offset) : mirror.replayLog(offset));
    for (let frame; (frame = await channel.receive()) && !closeReason;) {
      if (frame.op !== "data") continue;
      if (frame.offset > mirror.display.offset) await mirror.replayLog(frame.offset);
      await writeToSharedDescriptor(1, mirror.display.filterFrame(frame));
    }
    if (!closeReason) await mirror.replayLog(mirror.log.getEndOffset());
    return closeReason ?? "ended";
  } finally {
    await writeToSharedDescriptor(1, concatBytes([mirror.display.resetModes(), toBytes(`${RESTORE_TITLE}\r\n\x1b[J`)]));
  }
}
