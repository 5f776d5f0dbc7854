const encoder = new TextEncoder();
// A leading U+FEFF is part of the output, so it is not stripped as a byte order mark.
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** The byte that ends a line. */
export const LINE_FEED = 10;

/** The byte that starts an escape. */
export const ESC = 0x1b;

/** An empty byte array. */
export const EMPTY_BYTES: Uint8Array = new Uint8Array(0);

/** Encodes text as UTF-8. */
export function toBytes(text: string): Uint8Array {
  return encoder.encode(text);
}

/** Decodes UTF-8, replacing invalid sequences with U+FFFD. */
export function toText(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

/** Joins byte arrays into a new one, or into the one that `allocateBytes` returns for their total length. */
export function concatBytes(parts: readonly Uint8Array[], allocateBytes?: (length: number) => Uint8Array): Uint8Array {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const joined = allocateBytes?.(length) ?? new Uint8Array(length);
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}
