import type { IUnicodeHandling } from "@xterm/headless";
import { getCharacterWidth } from "../text/character_width.ts";

const VERSION = "runwatch";

/** Makes an xterm.js terminal measure characters as the line renderer does. By default it gives emoji one column. */
export function useCharacterWidths({ unicode }: { unicode: IUnicodeHandling }): void {
  const wcwidth = (codePoint: number): 0 | 1 | 2 => getCharacterWidth(codePoint) as 0 | 1 | 2;
  unicode.register({
    version: VERSION,
    wcwidth,
    // In xterm.js's properties, bits 1 and 2 are the cell's width, and bit 0 joins the character to the previous one.
    charProperties: (codePoint, preceding) =>
      wcwidth(codePoint) === 0 && (preceding & 6) > 0 ? preceding & 6 | 1 : wcwidth(codePoint) << 1,
  });
  unicode.activeVersion = VERSION;
}
