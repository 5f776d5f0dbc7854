import { toText } from "../bytes.ts";
import type { StyleSpan } from "./text_style.ts";

/** One line of rendered text. */
export interface RenderedLine {
  /** The text without its line feed. */
  text: string;
  /** The log offset at which the line began. */
  offset: number;
  /** The log offset after the last byte that changed or terminated the line. */
  endOffset: number;
  /** False for the unfinished last line, and for each part but the last of a line over {@linkcode MAX_LINE_BYTES}. */
  isTerminated: boolean;
  /** Present if the renderer emits styles and the line has any. */
  styles?: StyleSpan[];
}

/** A longer line is emitted in parts of about this size, which bounds the renderer's memory. */
export const MAX_LINE_BYTES = 1 << 20;

/**
 * Rendered lines as UTF-8, with no object for each line, so that bulk readers allocate nothing. A batch is valid
 * until the next call to its renderer.
 */
export class LineBatch {
  /** The number of lines. */
  count = 0;
  /** Holds the lines and then the unterminated part of the next, `length` bytes in all. */
  buffer: Uint8Array<ArrayBuffer> = new Uint8Array(1024);
  length = 0;
  /** Three numbers for each line: its end in `buffer`, its `offset` and its `endOffset`. */
  #positions = new Float64Array(3 * 64);
  readonly #styles = new Map<number, StyleSpan[]>();

  /** The plain text of all the lines, with their line feeds. */
  get bytes(): Uint8Array {
    return this.buffer.subarray(0, this.getLineStart(this.count));
  }

  /** Returns the index in {@linkcode bytes} at which line `index` starts. `index` may equal `count`. */
  getLineStart(index: number): number {
    return index === 0 ? 0 : this.#positions[3 * index - 3];
  }

  /** Returns the `offset` of line `index` without decoding the line. */
  getOffset(index: number): number {
    return this.#positions[3 * index + 1];
  }

  /** Returns the `endOffset` of line `index` without decoding the line. */
  getEndOffset(index: number): number {
    return this.#positions[3 * index + 2];
  }

  /** Returns whether line `index` ends with a line feed. */
  isTerminated(index: number): boolean {
    return this.buffer[this.#positions[3 * index] - 1] === 10;
  }

  /** Decodes line `index`. */
  getLine(index: number): RenderedLine {
    const start = this.getLineStart(index), end = this.getLineStart(index + 1);
    const isTerminated = this.isTerminated(index), styles = this.#styles.get(index);
    const text = toText(this.buffer.subarray(start, isTerminated ? end - 1 : end));
    const line = { text, offset: this.getOffset(index), endOffset: this.getEndOffset(index), isTerminated };
    return styles ? { ...line, styles } : line;
  }

  /** Decodes all the lines. */
  toLines(): RenderedLine[] {
    return Array.from({ length: this.count }, (_, index) => this.getLine(index));
  }

  /** Makes room in `buffer` for `byteCount` more bytes. */
  reserveBytes(byteCount: number): void {
    if (this.length + byteCount <= this.buffer.length) return;
    const buffer = new Uint8Array(Math.max(this.length + byteCount, 2 * this.buffer.length));
    buffer.set(this.buffer.subarray(0, this.length));
    this.buffer = buffer;
  }

  /** Records that a line ends at index `end` of `buffer`. */
  addLine(end: number, offset: number, endOffset: number, styles?: StyleSpan[]): void {
    const index = 3 * this.count;
    if (index === this.#positions.length) {
      this.#positions = new Float64Array(this.#positions.buffer.transfer(16 * index));
    }
    this.#positions[index] = end;
    this.#positions[index + 1] = offset;
    this.#positions[index + 2] = endOffset;
    if (styles) this.#styles.set(this.count, styles);
    this.count++;
  }

  /** Removes the last line if it equals one of the `maxDistance` lines before it. No bytes may follow it. */
  removeRepeatedLine(maxDistance: number): void {
    const { buffer, count } = this, start = this.getLineStart(count - 1), length = this.length - start;
    for (let index = count - 2; index >= Math.max(0, count - 1 - maxDistance); index--) {
      const otherStart = this.getLineStart(index);
      if (this.getLineStart(index + 1) - otherStart !== length) continue;
      let remaining = length;
      while (remaining > 0 && buffer[start + remaining - 1] === buffer[otherStart + remaining - 1]) remaining--;
      if (remaining === 0) return void ([this.count, this.length] = [count - 1, start]);
    }
  }

  /** Removes the lines for which `isKept` is false. It is called once for each line, in order. */
  filterLines(isKept: (index: number) => boolean): void {
    const positions = this.#positions;
    let keptCount = 0, start = 0, removedBytes = 0;
    for (let index = 0; index < this.count; index++) {
      const end = positions[3 * index], styles = this.#styles.get(index);
      if (!isKept(index)) removedBytes += end - start;
      else if (keptCount++ < index) {
        this.buffer.copyWithin(start - removedBytes, start, end);
        positions.copyWithin(3 * keptCount - 3, 3 * index, 3 * index + 3);
        positions[3 * keptCount - 3] -= removedBytes;
        if (styles) this.#styles.set(keptCount - 1, styles);
        else this.#styles.delete(keptCount - 1);
      }
      start = end;
    }
    this.buffer.copyWithin(start - removedBytes, start, this.length);
    this.length -= removedBytes;
    this.count = keptCount;
  }

  /** Removes the lines, and keeps the unterminated bytes after them. */
  clear(): void {
    const end = this.getLineStart(this.count);
    this.buffer.copyWithin(0, end, this.length);
    this.length -= end;
    this.count = 0;
    this.#styles.clear();
  }
}
