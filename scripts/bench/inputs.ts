import { toBytes } from "../../src/text/bytes.ts";

const WORDS = "compiling linking warning unused variable src/store/local index test passed module target release".split(
  " ",
);

function getWord(index: number): string {
  return WORDS[(Math.imul(index, 2654435761) >>> 8) % WORDS.length];
}

/** For each kind of output, a function that returns the chunk at `index`. */
export const OUTPUT_GENERATORS = {
  plain: (index: number): string =>
    `[${index}] ${Array.from({ length: 8 }, (_, i) => getWord(index * 8 + i)).join(" ")}\n`,
  coloured: (index: number): string =>
    `${
      Array.from({ length: 8 }, (_, i) => `\x1b[38;5;${(index + i) % 256}m${getWord(index * 8 + i)}\x1b[0m`).join(" ")
    }\n`,
  "one long line": (index: number): string => `${getWord(index)} `,
  "full-screen": (index: number): string =>
    `${index ? "" : "\x1b[?1049h"}\x1b[${index % 24 + 1};${index % 60 + 1}H\x1b[3${index % 8}m${getWord(index)}\x1b[K`,
  binary: (index: number): Uint8Array =>
    new Uint8Array(
      Uint32Array.from({ length: 16 }, (_, i) => Math.imul(index * 16 + i, 2654435761) ^ index << 7).buffer,
    ),
};

/** Writes about `megabytes` of `kind` output to `path`, and returns the byte count and the line count. */
export function writeInputFile(
  path: string,
  kind: keyof typeof OUTPUT_GENERATORS,
  megabytes: number,
): { bytes: number; lines: number } {
  const block = new Uint8Array(1.1e6);
  let length = 0;
  for (let index = 0; length < 1e6; index++) {
    const chunk = OUTPUT_GENERATORS[kind](index), bytes = typeof chunk === "string" ? toBytes(chunk) : chunk;
    block.set(bytes, length);
    length += bytes.length;
  }
  const filledBlock = block.subarray(0, length);
  Deno.writeTextFileSync(path, "");
  for (let i = 0; i < megabytes; i++) Deno.writeFileSync(path, filledBlock, { append: true });
  return { bytes: length * megabytes, lines: filledBlock.filter((byte) => byte === 10).length * megabytes };
}
