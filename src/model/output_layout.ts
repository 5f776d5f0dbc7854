import type { EarlierTerminalSize, Run, TerminalSize } from "./run.ts";

/** What a reader needs besides the bytes to render a log as text. */
export interface OutputLayout {
  /** The latest size, or null for pipes. */
  terminal: TerminalSize | null;
  /** Ordered by `endOffset`. */
  earlierSizes: readonly EarlierTerminalSize[];
  /** The log offset at which each attempt starts, in order. */
  attempts: readonly { attempt: number; logStart: number }[];
}

/** Bounds the size of a run record. Older output is rendered at the oldest size that is kept. */
const MAX_EARLIER_SIZES = 32;

/** Returns the layout of a stored run, or of a registry's `run` object. */
export function getOutputLayout(
  run: Pick<Run, "terminal" | "earlierSizes" | "attempt" | "logStart"> & { history: OutputLayout["attempts"] },
): OutputLayout {
  return { terminal: run.terminal, earlierSizes: run.earlierSizes ?? [], attempts: [...run.history, run] };
}

/** Returns `run` with its terminal changed to `size` at the log offset `offset`. */
export function applyResize<T extends Run>(run: T, size: TerminalSize, offset: number): T {
  const { terminal, earlierSizes = [] } = run;
  const isSameSize = terminal?.cols === size.cols && terminal.rows === size.rows;
  if (!terminal || isSameSize || offset <= (earlierSizes.at(-1)?.endOffset ?? 0)) return { ...run, terminal: size };
  const earlierSize = { cols: terminal.cols, rows: terminal.rows, endOffset: offset };
  return { ...run, terminal: size, earlierSizes: [...earlierSizes, earlierSize].slice(-MAX_EARLIER_SIZES) };
}
