// deno-lint-ignore-file no-control-regex -- this module matches control characters
import { toText } from "./bytes.ts";

/** A control sequence, a control string up to its terminator or line end, a short escape, or a lone control. */
const NON_PRINTING = /\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*\x07?|[ -/]*[0-~])?|[\0-\x08\v\f\x0e-\x1f\x7f]/g;

/** The start of an escape that runs to the end of the text. */
const INCOMPLETE_ESCAPE = /^\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*|[ -/]*)$/;

/** The number of bytes that {@linkcode getCompletePrefixLength} examines. A longer escape may be split. */
export const LOOKBEHIND_BYTES = 1024;

/** Removes escapes, and all control characters but tab, line feed and carriage return. */
export function stripEscapes(text: string): string {
  return text.replace(NON_PRINTING, "");
}

/** Returns the length of the longest prefix of `bytes` that does not end inside a UTF-8 character. */
export function getCompleteCharactersLength(bytes: Uint8Array): number {
  for (let distance = 1; distance <= Math.min(3, bytes.length); distance++) {
    const byte = bytes[bytes.length - distance];
    if (byte < 0x80 || byte > 0xf4) break;
    if (byte >= 0xc2) {
      return distance < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2) ? bytes.length - distance : bytes.length;
    }
  }
  return bytes.length;
}

/**
 * Returns the length of the longest prefix of `bytes` that ends neither inside a character nor inside an escape.
 * It depends only on the last {@linkcode LOOKBEHIND_BYTES} bytes.
 */
export function getCompletePrefixLength(bytes: Uint8Array): number {
  const from = Math.max(0, bytes.length - LOOKBEHIND_BYTES);
  const tail = bytes.subarray(from);
  const escape = tail.lastIndexOf(0x1b);
  return escape !== -1 && INCOMPLETE_ESCAPE.test(toText(tail.subarray(escape)))
    ? from + escape
    : getCompleteCharactersLength(bytes);
}

/** Escapes control characters and direction overrides, so that printing `text` cannot control a terminal. */
export function escapeControlCharacters(text: string): string {
  return text.replace(/[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (char) => {
    const code = char.charCodeAt(0);
    return { 9: "\\t", 10: "\\n", 13: "\\r", 27: "\\e" }[code] ??
      (code < 0x100 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`);
  });
}

/** Returns the line that replaces a gap of `bytes` bytes. */
export function formatGapMarker(bytes: number): string {
  return `\r\n[runwatch: ${bytes} bytes dropped]\r\n`;
}
