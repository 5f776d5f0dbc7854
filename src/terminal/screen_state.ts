import type { TerminalSize } from "../model/run.ts";

/**
 * A screen checkpoint at a log offset, with the data needed to replay the log from there. The keys are stored in
 * `screen.json` and sent on the control socket.
 */
export interface ScreenState {
  offset: number;
  size: TerminalSize;
  /** Escape sequences that draw the screen at `offset` in a reset terminal. */
  paint: string;
  /** The resizes after `offset`, in order. */
  resizes: { offset: number; size: TerminalSize }[];
  /** Escape sequences that restore the latest modes, for a reader that skips output. */
  modes: string;
}

/** The terminal size used when none is set. */
export const DEFAULT_TERMINAL_SIZE: TerminalSize = { cols: 80, rows: 24 };

/** The most columns or rows of a size that is requested, which bounds an emulator's memory. */
export const MAX_TERMINAL_CELLS = 1000;

/** Returns an empty screen of `size` at log `offset`. */
export function createBlankScreen(offset: number, size: TerminalSize): ScreenState {
  return { offset, size, paint: "", resizes: [], modes: "" };
}
