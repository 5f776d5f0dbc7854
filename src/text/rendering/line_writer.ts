import { toBytes } from "../bytes.ts";
import { LineBatch, MAX_LINE_BYTES } from "./line_batch.ts";
import { CONTINUATION, FIRST_CLUSTER, type Row } from "./row.ts";
import type { StyleSpan } from "./text_style.ts";
import { encodeCodePoint } from "./utf8.ts";

/** Joins screen rows into lines, and encodes those into a {@linkcode LineBatch}. */
export class LineWriter {
  readonly batch: LineBatch = new LineBatch();
  readonly #emitsStyles: boolean;
  /** The line whose rows so far have all wrapped. `textLength` counts UTF-16 code units, for `styles` only. */
  #openLine?: { offset: number; endOffset: number; textLength: number; styles: StyleSpan[] };

  constructor(emitsStyles: boolean) {
    this.#emitsStyles = emitsStyles;
  }

  /** Returns a writer with no lines that continues this one's open line. */
  clone(emitsStyles: boolean = this.#emitsStyles): LineWriter {
    const writer = new LineWriter(emitsStyles), { batch } = this;
    writer.#appendBytes(batch.buffer.subarray(batch.getLineStart(batch.count), batch.length));
    writer.#openLine = structuredClone(this.#openLine);
    return writer;
  }

  /** Appends the first `length` cells of `row`. Unless the row wraps, the line ends, with a line feed if `terminate`. */
  writeRow(row: Row, length: number, terminate: boolean): void {
    const { batch } = this, { cells } = row;
    const line = this.#openLine ??= { offset: row.offset, endOffset: 0, textLength: 0, styles: [] };
    line.endOffset = Math.max(line.endOffset, row.endOffset);
    batch.reserveBytes(4 * length);
    let { buffer, length: end } = batch;
    for (let column = 0; column < length; column++) {
      const cell = cells[column];
      if (cell === CONTINUATION) continue;
      if (cell < 0x80) buffer[end++] = cell;
      else if (cell < FIRST_CLUSTER) end = encodeCodePoint(cell, buffer, end);
      else {
        batch.length = end;
        this.#appendBytes(toBytes(row.clusters[cell - FIRST_CLUSTER]));
        batch.reserveBytes(4 * length);
        ({ buffer, length: end } = batch);
      }
    }
    batch.length = end;
    if (this.#emitsStyles) this.#addStyles(row, length);
    if (!row.isWrapped) this.closeLine(terminate);
    else if (end - batch.getLineStart(batch.count) >= MAX_LINE_BYTES) this.closeLine(false);
  }

  /** Ends the open line, if there is one. */
  closeLine(terminate: boolean): void {
    const { batch } = this, line = this.#openLine;
    if (!line) return;
    this.#openLine = undefined;
    batch.reserveBytes(1);
    if (terminate) batch.buffer[batch.length++] = 10;
    if (batch.length === batch.getLineStart(batch.count)) return;
    batch.addLine(batch.length, line.offset, line.endOffset, line.styles.length > 0 ? line.styles : undefined);
  }

  /** Appends `text`, which is not part of the output, as a line of its own. */
  writeMarker(text: string, offset: number, endOffset: number): void {
    this.closeLine(true);
    this.#appendBytes(toBytes(`${text}\n`));
    this.batch.addLine(this.batch.length, offset, endOffset);
  }

  #appendBytes(bytes: Uint8Array): void {
    this.batch.reserveBytes(bytes.length);
    this.batch.buffer.set(bytes, this.batch.length);
    this.batch.length += bytes.length;
  }

  #addStyles({ cells, clusters, styles }: Row, length: number): void {
    const line = this.#openLine!;
    for (let column = 0; column < length; column++) {
      const cell = cells[column], style = styles[column], start = line.textLength, lastSpan = line.styles.at(-1);
      if (cell === CONTINUATION) continue;
      line.textLength += cell >= FIRST_CLUSTER ? clusters[cell - FIRST_CLUSTER].length : cell > 0xffff ? 2 : 1;
      if (style && lastSpan?.style === style && lastSpan.end === start) lastSpan.end = line.textLength;
      else if (style) line.styles.push({ start, end: line.textLength, style });
    }
  }
}
