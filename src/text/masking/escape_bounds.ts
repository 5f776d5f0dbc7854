import { ESC, LINE_FEED } from "../bytes.ts";

/** The other control characters that masking interprets. */
export const BELL = 7, BACKSPACE = 8, TAB = 9, CARRIAGE_RETURN = 13, SPACE = 0x20;

/** Some line editors end a wrapped row with a backslash. */
export const BACKSLASH = 0x5c;

/** The content of a longer escape is treated as text. */
export const MAX_ESCAPE_BYTES = 2048;

/** Returns whether `byte` is a control character other than a tab. */
export function isControlByte(byte: number): boolean {
  return (byte < SPACE && byte !== TAB) || byte === 0x7f;
}

/** The most spaces that precede the text of a wrapped row, as indentation or around a line number. */
export const MAX_GUTTER_SPACES = 16;

/** Returns whether `byte` is a decimal digit. */
export function isDigit(byte: number): boolean {
  return byte >= 0x30 && byte <= 0x39;
}

/** Returns whether ESC and `byte` start a control string, such as a title or a hyperlink. */
export function isStringIntroducer(byte: number): boolean {
  return byte === 0x5d || byte === 0x50 || byte === 0x58 || byte === 0x5e || byte === 0x5f;
}

/**
 * Returns the index after the escape at `start`, or -1 if it continues at `limit`. It ends where the line renderer ends
 * it, so a string terminator is an escape of its own.
 */
export function findEscapeEnd(data: Uint8Array, start: number, limit: number): number {
  if (start + 1 >= limit) return -1;
  const maxEnd = Math.min(limit, start + MAX_ESCAPE_BYTES);
  const isControlSequence = data[start + 1] === 0x5b;
  if (!isControlSequence && isStringIntroducer(data[start + 1])) {
    for (let index = start + 2; index < maxEnd; index++) {
      if (data[index] === BELL) return index + 1;
      if (data[index] === ESC || data[index] === LINE_FEED) return index;
    }
  } else {
    const minFinal = isControlSequence ? 0x40 : 0x30;
    for (let index = start + (isControlSequence ? 2 : 1); index < maxEnd; index++) {
      const byte = data[index];
      if (byte < SPACE || byte > 0x7e) return index;
      if (byte >= minFinal) return index + 1;
    }
  }
  return maxEnd - start < MAX_ESCAPE_BYTES ? -1 : start + 2;
}

/** Returns the final character of the escape from `start` to `end` if it is a control sequence, or else `""`. */
export function getSequenceFinal(data: Uint8Array, start: number, end: number): string {
  return data[start + 1] === 0x5b && end > start + 2 ? String.fromCharCode(data[end - 1]) : "";
}

/** Returns the first parameter of the control sequence at `start`, which is at least 1. */
export function getSequenceCount(data: Uint8Array, start: number): number {
  let count = 0;
  for (let index = start + 2; isDigit(data[index]); index++) {
    count = 10 * count + data[index] - 0x30;
  }
  return count || 1;
}
