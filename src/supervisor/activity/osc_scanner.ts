import { concatBytes, EMPTY_BYTES, ESC, toText } from "../../text/bytes.ts";
import { type FfiBuffer, libc } from "../../os/libc.ts";

const BEL = 7, BACKSLASH = 0x5c;

const INTRODUCER = new Uint8Array([ESC, 0x5d]);

/** The limit of the Program Status Protocol. A longer sequence is skipped. */
const MAX_SEQUENCE_BYTES = 4096;

/** Up to this length, a search in JavaScript costs less than a call of libc. */
const MAX_SHORT_BYTES = 2048;

/** Returns the index of the next `ESC ]` from `startIndex`, or -1. `memmem` skips coloured text without a call per ESC. */
function findIntroducer(data: Uint8Array, startIndex: number): number {
  if (startIndex >= data.length) return -1;
  const rest = data.subarray(startIndex) as FfiBuffer;
  const match = libc.memmem(rest, BigInt(rest.length), INTRODUCER, 2n);
  if (!match) return -1;
  return startIndex + Number(Deno.UnsafePointer.value(match) - Deno.UnsafePointer.value(Deno.UnsafePointer.of(rest)));
}

/** Returns the index of a command that `data` ends in, or else `data.length`. No other control character follows it. */
function findTrailingCommand(data: Uint8Array): number {
  const minIndex = Math.max(0, data.length - MAX_SEQUENCE_BYTES);
  let index = data.length - 2;
  while (index > minIndex && data[index] >= 0x20) index--;
  return index >= 0 && data[index] === ESC && data[index + 1] === INTRODUCER[1] ? index : data.length;
}

/** Returns whether `data` has a BEL or a backslash, which can end a command. */
function hasTerminator(data: Uint8Array): boolean {
  if (data.length <= MAX_SHORT_BYTES) return data.includes(BEL) || data.includes(BACKSLASH);
  return [BEL, BACKSLASH].some((byte) => libc.memchr(data as FfiBuffer, byte, BigInt(data.length)));
}

/** Extracts operating system commands (OSC) from terminal output, across any chunk boundaries. */
export class OscScanner {
  #incomplete: Uint8Array = EMPTY_BYTES;

  /** Calls `onCommand` with the text and the terminator of each command that ends in `chunk`. */
  push(chunk: Uint8Array, onCommand: (text: string, terminator: string) => void): void {
    const data = this.#incomplete.length > 0 ? concatBytes([this.#incomplete, chunk]) : chunk;
    this.#incomplete = data.at(-1) === ESC ? INTRODUCER.subarray(0, 1) : EMPTY_BYTES;
    // `memchr` is many times faster than `memmem`. Without a terminator, only a command at the end can matter.
    const scanStart = hasTerminator(data) ? 0 : findTrailingCommand(data);
    for (let start = findIntroducer(data, scanStart), end = 0; start !== -1; start = findIntroducer(data, end)) {
      const limit = Math.min(data.length, start + MAX_SEQUENCE_BYTES);
      for (end = start + 2; end < limit && data[end] >= 0x20;) end++;
      if (end === data.length || (end === data.length - 1 && data[end] === ESC)) {
        if (end - start < MAX_SEQUENCE_BYTES) this.#incomplete = data.slice(start);
        return;
      }
      if (end === limit || (data[end] !== BEL && (data[end] !== ESC || data[end + 1] !== BACKSLASH))) continue;
      onCommand(toText(data.subarray(start + 2, end)), data[end] === BEL ? "\x07" : "\x1b\\");
    }
  }
}
