// deno-lint-ignore-file no-control-regex -- escapes are this module's subject
import type { TerminalSize } from "../model/run.ts";
import type { TerminalModes } from "./terminal_modes.ts";

/** Sequences that move the cursor to another row or switch screens. */
const VERTICAL_MOVEMENT = /\x1b(?:[78Mc]|\[[\d;?]*[ABEFHLMSTdfru]|\[\?(?:104[79]|47)[hl])/;

/**
 * Returns whether the output that `readText` returns scrolls everything before it off a screen of `size` with `modes`,
 * so that a replay can start there on a blank screen.
 */
export function isScreenScrolledOut(modes: TerminalModes, size: TerminalSize, readText: () => string): boolean {
  const [top, bottom] = modes.scrollRegion ?? [1, 0];
  if (modes.isAlternateScreen || top > 1 || (bottom > 0 && bottom < size.rows)) return false;
  const text = readText();
  const fillsScreenByWrapping = text.length > 2 * size.rows * size.cols &&
    !/[\0-\t\v\f\x0e-\x1f]|\r(?!\n|$)/.test(text);
  return fillsScreenByWrapping ||
    (text.split("\n", size.rows + 2).length > size.rows + 1 && !VERTICAL_MOVEMENT.test(text));
}
