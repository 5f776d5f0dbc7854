/**
 * Returns the length of the UTF-8 sequence whose lead byte is `bytes[index]`, 0 if the sequence is invalid, or -1 if
 * `bytes` ends inside it. The renderer has its own decoder because it needs the byte offset of each character.
 */
export function measureSequence(bytes: Uint8Array, index: number): number {
  const lead = bytes[index];
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  let min = lead === 0xe0 ? 0xa0 : lead === 0xf0 ? 0x90 : 0x80,
    max = lead === 0xed ? 0x9f : lead === 0xf4 ? 0x8f : 0xbf;
  for (let count = 1; count < length; count++, min = 0x80, max = 0xbf) {
    if (index + count >= bytes.length) return -1;
    if (bytes[index + count] < min || bytes[index + count] > max) return 0;
  }
  return length;
}

/** Decodes the valid sequence of `length` bytes at `index`. */
export function decodeSequence(bytes: Uint8Array, index: number, length: number): number {
  let codePoint = bytes[index] & 0xff >> length + 1;
  for (let count = 1; count < length; count++) codePoint = codePoint << 6 | bytes[index + count] & 0x3f;
  return codePoint;
}

/** Encodes `codePoint` into `bytes` at `index`, and returns the index after it. */
export function encodeCodePoint(codePoint: number, bytes: Uint8Array, index: number): number {
  const length = codePoint < 0x80 ? 1 : codePoint < 0x800 ? 2 : codePoint < 0x10000 ? 3 : 4;
  for (let count = length - 1; count > 0; count--, codePoint >>= 6) bytes[index + count] = 0x80 | codePoint & 0x3f;
  bytes[index] = length === 1 ? codePoint : 0xff00 >> length | codePoint;
  return index + length;
}
