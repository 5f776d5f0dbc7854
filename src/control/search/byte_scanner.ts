/**
 * Scans bytes with WebAssembly SIMD, several times as fast as a JavaScript loop.
 *
 * @module
 */
import { BYTE_SCANNER_WASM } from "./byte_scanner_wasm.ts";

/** Memory holds a prefix of the literal, the scanner's constants, the text, and padding that loads may read. */
const LITERAL_BYTES = 64, TEXT_START = 128, PADDING_BYTES = 96, PAGE_BYTES = 65_536;

const scanner = new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.fromBase64(BYTE_SCANNER_WASM))).exports as {
  memory: WebAssembly.Memory;
  countPlainLines(start: number, end: number): number;
  contains(start: number, end: number, literalLength: number): number;
};

/** Copies `parts` to the scanner's memory. The result is valid until the next call. */
export function loadText(...parts: Uint8Array[]): Uint8Array {
  let end = TEXT_START;
  const missingBytes = parts.reduce((sum, part) => sum + part.length, end + PADDING_BYTES) -
    scanner.memory.buffer.byteLength;
  if (missingBytes > 0) scanner.memory.grow(Math.ceil(missingBytes / PAGE_BYTES));
  const memory = new Uint8Array(scanner.memory.buffer);
  for (const part of parts) {
    memory.set(part, end);
    end += part.length;
  }
  return memory.fill(0x20, end, end + PADDING_BYTES).subarray(TEXT_START, end);
}

/** Returns the number of line feeds in the loaded `text`, or -1 if it has a control but tab, LF and CR before LF. */
export function countPlainLines(text: Uint8Array): number {
  return scanner.countPlainLines(TEXT_START, TEXT_START + text.length);
}

/** Returns false only if the loaded `text` does not contain the non-empty `literal`. */
export function mayContain(text: Uint8Array, literal: Uint8Array): boolean {
  const prefix = literal.subarray(0, LITERAL_BYTES);
  new Uint8Array(scanner.memory.buffer).set(prefix);
  return scanner.contains(TEXT_START, TEXT_START + text.length, prefix.length) === 1;
}
