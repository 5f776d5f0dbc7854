import { type LineBatch, MAX_LINE_BYTES } from "./line_batch.ts";
import { measureSequence } from "./utf8.ts";

/** The result of {@linkcode copySimpleLines}, as indexes into its input. */
export interface SimpleLinesResult {
  /** The end of the lines that were added to the batch. */
  copiedEnd: number;
  /** The first byte that is not part of a simple line, or the length. */
  scannedEnd: number;
}

/**
 * The renderer's fast path. A simple line has only printable characters, tabs, SGR sequences and `EL 0`, so it renders
 * to its bytes without the escapes, whatever the state of the screen.
 *
 * Adds the simple lines from `bytes[start]` on to `batch`, except the last `heldLineCount`, which are still on the
 * screen and may yet be overwritten. `baseOffset` is the log offset of `bytes[0]`. The scan stops once `batch`
 * has `maxLineCount` lines.
 */
export function copySimpleLines(
  bytes: Uint8Array,
  start: number,
  baseOffset: number,
  heldLineCount: number,
  batch: LineBatch,
  maxLineCount: number = 2 ** 30,
): SimpleLinesResult {
  const end = Math.min(bytes.length, start + MAX_LINE_BYTES), firstLineIndex = batch.count;
  batch.reserveBytes(end - start);
  const { buffer } = batch, input = new DataView(bytes.buffer, bytes.byteOffset), output = new DataView(buffer.buffer);
  let index = start, length = batch.length, lineStart = start;
  while (index < end) {
    for (; index + 4 <= end; index += 4, length += 4) {
      const word = input.getInt32(index, true);
      output.setInt32(length, word, true);
      // The high bit of each byte that is below 0x20 or above 0x7e. The lowest set bit is exact.
      const mask = (word - 0x20202020 | word + 0x01010101 | word) & 0x80808080;
      if (mask === 0) continue;
      const printableCount = 31 - Math.clz32(mask & -mask) >> 3;
      index += printableCount;
      length += printableCount;
      break;
    }
    if (index >= end) break;
    const byte = bytes[index];
    if (byte === 10) {
      buffer[length++] = 10;
      batch.addLine(length, baseOffset + lineStart, baseOffset + (lineStart = ++index));
      if (batch.count >= maxLineCount) break;
    } else if (byte === 0x1b) {
      let final = index + 2;
      while (final < end && final < index + 64 && bytes[final] >= 0x30 && bytes[final] <= 0x3b) final++;
      if (final >= end || bytes[index + 1] !== 0x5b) break;
      if (bytes[final] !== 0x6d && !(bytes[final] === 0x4b && final === index + 2)) break;
      index = final + 1;
    } else if (byte === 13) {
      if (++index >= end || (bytes[index] !== 10 && bytes[index] !== 13)) break;
    } else if (byte >= 0x80) {
      const last = index + measureSequence(bytes, index);
      if (last <= index || last > end || (byte === 0xc2 && bytes[index + 1] < 0xa0)) break;
      while (index < last) buffer[length++] = bytes[index++];
    } else if (byte === 9 || (byte >= 0x20 && byte < 0x7f)) buffer[length++] = bytes[index++];
    else break;
  }
  batch.count = Math.max(firstLineIndex, batch.count - heldLineCount);
  if (batch.count === firstLineIndex) return { copiedEnd: start, scannedEnd: index };
  batch.length = batch.getLineStart(batch.count);
  return { copiedEnd: batch.getEndOffset(batch.count - 1) - baseOffset, scannedEnd: index };
}
