import { concatBytes, LINE_FEED, toText } from "./bytes.ts";
import { getCompleteCharactersLength } from "./escapes.ts";

function formatOmissionMarker(byteCount: number): string {
  return `[runwatch: ${byteCount} bytes omitted]\n`;
}

/** Collects UTF-8 text in bounded memory. Above `maxBytes` it keeps the start and the end, around a marker line. */
export class TruncatingBuffer {
  readonly #maxBytes: number;
  readonly #headParts: Uint8Array[] = [];
  #headLength = 0;
  readonly #tailParts: Uint8Array[] = [];
  #tailLength = 0;
  #totalLength = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** True once more than `maxBytes` were appended. */
  get isTruncated(): boolean {
    return this.#totalLength > this.#maxBytes;
  }

  /** Appends a copy of `bytes`. */
  append(bytes: Uint8Array): void {
    this.#totalLength += bytes.length;
    const headPart = bytes.slice(0, this.#maxBytes - this.#headLength);
    if (headPart.length > 0) this.#headParts.push(headPart);
    this.#headLength += headPart.length;
    if (!this.isTruncated) return;
    const tailPart = bytes.slice(Math.max(headPart.length, bytes.length - this.#maxBytes));
    this.#tailParts.push(tailPart);
    this.#tailLength += tailPart.length;
    while (this.#tailParts.length > 1 && this.#tailLength - this.#tailParts[0].length >= this.#maxBytes) {
      this.#tailLength -= this.#tailParts.shift()!.length;
    }
  }

  /** Counts `byteCount` bytes as omitted. The caller then appends at least `maxBytes`. */
  skip(byteCount: number): void {
    this.#totalLength += byteCount;
  }

  /** Returns at most `maxBytes` of text, cut at line boundaries where that keeps half of each part. */
  toResult(): { text: string; omittedBytes: number } {
    const bytes = concatBytes([...this.#headParts, ...this.#tailParts]);
    if (!this.isTruncated) return { text: toText(bytes), omittedBytes: 0 };
    const markerLength = formatOmissionMarker(this.#totalLength).length + 1;
    const hasMarker = this.#maxBytes >= 2 * markerLength;
    const capacity = this.#maxBytes - (hasMarker ? markerLength : 0);

    let head = bytes.subarray(0, hasMarker ? capacity >> 1 : 0);
    const headLinesLength = head.lastIndexOf(LINE_FEED) + 1;
    head = head.subarray(0, 2 * headLinesLength > head.length ? headLinesLength : getCompleteCharactersLength(head));

    let tailStart = bytes.length - (capacity - head.length);
    const lineStart = bytes.indexOf(LINE_FEED, tailStart - 1) + 1;
    if (lineStart > 0 && lineStart - tailStart < bytes.length - lineStart) tailStart = lineStart;
    while ((bytes[tailStart] & 0xc0) === 0x80) tailStart++;

    const omittedBytes = this.#totalLength - head.length - (bytes.length - tailStart);
    const marker = (head.at(-1) === LINE_FEED ? "" : "\n") + formatOmissionMarker(omittedBytes);
    return { text: toText(head) + (hasMarker ? marker : "") + toText(bytes.subarray(tailStart)), omittedBytes };
  }
}
