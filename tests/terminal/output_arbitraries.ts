// Generators of terminal output and chunk boundaries for property tests.
import * as fc from "fast-check";
import { toBytes } from "../../src/text/bytes.ts";

export const QUERIES = ["\x1b[6n", "\x1b[c", "\x1b]11;?\x07", "\x1b[?2026$p"];
// deno-fmt-ignore
const NON_QUERIES = [
  "text ", "é漢", "\r\n", "\x1b[31m", "\x1b[0m", "\x1b[3;4H", "\x1b[K", "\x1b]0;title\x07", "\x1b[?1049h", "\x1b[?1049l",
  "\x1b[?25l", "\x1b[?1000h", "\x1b[>1u", "\x1b[2;5r",
];

export const tokensArbitrary = fc.array(fc.constantFrom(...QUERIES, ...NON_QUERIES), { maxLength: 40, size: "max" });
export const offsetsArbitrary = fc.array(fc.nat(400));
export const PROPERTY_OPTIONS = { seed: 20270104, numRuns: 200 };

/** Splits the UTF-8 encoding of `text` at the byte `offsets`. */
export function splitAtOffsets(text: string, offsets: number[]) {
  const boundaries = [0, ...offsets.toSorted((a, b) => a - b), Infinity];
  return boundaries.slice(1).map((end, index) => toBytes(text).subarray(boundaries[index], end));
}
