import { getCharacterWidth } from "../character_width.ts";
import type { LineWriter } from "./line_writer.ts";
import { CONTINUATION, Row } from "./row.ts";
import type { TextStyle } from "./text_style.ts";

const TAB_WIDTH = 8;

/** Each frame of a spinner overwrites its whole line. A long line is dropped if it equals one of the latest frames. */
const MAX_SPINNER_FRAMES = 64, LONG_LINE_BYTES = 128;

/**
 * The rows of a terminal screen and its cursor. A row that scrolls off the main screen or is cleared from it can no
 * longer change, and goes to `writer`. Rows and columns count from 0.
 */
export class RowGrid {
  /** The rows from the top of the screen to the lowest that has been used. */
  rows: Row[] = [];
  /** The cursor. `column` equals `width` after a character in the last column, until the next one wraps. */
  row = 0;
  column = 0;
  style: TextStyle | undefined;
  /** The log offset after the byte that is being processed. */
  offset = 0;
  /** The `offset` at which the cursor last moved up, or -1. */
  redrawOffset = -1;
  isAlternate = false;
  wrapsLines = true;
  insertsCharacters = false;
  /** The first and last rows that scroll, if they are not the whole screen. */
  region?: [top: number, bottom: number];
  /** Receives each line before it is overwritten or erased. */
  overwriteWriter?: LineWriter;
  writer: LineWriter;
  width: number;
  height: number;
  /** The row to which the cursor last moved up, which is probably the top of a frame that will be drawn again. */
  redrawRow = Infinity;
  /** The cursor has moved or cells were erased since the last write, so the next write may replace a whole frame. */
  hasMoved = false;
  /** The last cursor movement was to an absolute position. */
  isAddressed = false;
  /** The alternate screen before its last clear, for a program that clears it on exit. */
  lastFrame: Row[] = [];

  constructor(writer: LineWriter, width: number, height: number) {
    [this.writer, this.width, this.height] = [writer, width, height];
  }

  /** True if the cursor is at the start of an empty last line, so that simple lines can only scroll the screen. */
  get isAtNewLine(): boolean {
    return this.column === 0 && this.row === this.rows.length - 1 && this.rows[this.row].length === 0 &&
      this.row > 0 && !this.rows[this.row - 1].isWrapped && !this.isAlternate && !this.region && this.wrapsLines;
  }

  /** Returns an independent copy that emits to `writer`. */
  clone(writer: LineWriter): RowGrid {
    const [rows, lastFrame] = [this.rows, this.lastFrame].map((rows) => rows.map((row) => row.clone()));
    return Object.assign(new RowGrid(writer, 0, 0), this, { writer, rows, lastFrame });
  }

  /** Returns the row at `index`, adding rows up to it. */
  getRow(index: number = this.row): Row {
    while (this.rows.length <= index) this.rows.push(new Row().reset(this.offset));
    return this.rows[index];
  }

  /** Writes the printable ASCII bytes from `start` to `end`. `offset` is the log offset of the first. */
  writeAscii(bytes: Uint8Array, start: number, end: number, offset: number): void {
    while (start < end) {
      this.offset = offset;
      this.#wrapBefore(1);
      this.getRow();
      const count = Math.min(end - start, this.width - this.column);
      this.offset = offset += count;
      const { cells } = this.#prepareCells(count);
      for (let { column } = this, last = (this.column += count); column < last;) cells[column++] = bytes[start++];
    }
  }

  /** Writes one printable character. */
  writeCharacter(codePoint: number): void {
    const width = getCharacterWidth(codePoint);
    if (width === 0 && this.column > 0 && this.column <= this.getRow().length) {
      return this.#changeRow(this.row, Infinity).addCombiningMark(this.column, codePoint);
    }
    this.#wrapBefore(width || 1);
    this.#fillCells(codePoint, width || 1);
  }

  /** Moves to the next tab stop. At the end of the text the tab is kept as a character. */
  writeTab(): void {
    if (this.column >= this.width) this.#wrapBefore(1);
    const width = Math.min(TAB_WIDTH - this.column % TAB_WIDTH, this.width - this.column);
    if (this.column === this.getRow().length && !this.isAlternate) this.#fillCells(9, width);
    else this.moveCursor(this.row, this.column + width);
  }

  /** Moves down a row. A new row of the main screen starts at column 0, as output without carriage returns expects. */
  feedLine(returnsCarriage: boolean): void {
    const row = this.getRow();
    if (!row.isTerminated) [row.isTerminated, row.endOffset] = [true, this.offset];
    const isLastRow = this.row === this.rows.length - 1 && !this.isAlternate;
    this.column = returnsCarriage || isLastRow ? 0 : Math.min(this.column, this.width - 1);
    this.#moveDown();
  }

  /** Moves up a row, scrolling at the top of the region. */
  feedLineBack(): void {
    if (this.row === (this.region?.[0] ?? 0)) this.scrollRows(this.row, -1);
    else this.moveCursor(this.row - 1, this.column);
  }

  /** Moves the cursor, within the screen. */
  moveCursor(row: number, column: number, isAddressed = false): void {
    this.isAddressed = isAddressed;
    row = Math.max(0, Math.min(row, this.height - 1));
    if (row < this.row) [this.redrawRow, this.redrawOffset] = [row, this.offset];
    this.row = row;
    this.column = Math.max(0, Math.min(column, this.width - 1));
    this.hasMoved = true;
  }

  /** Erases the cells from `start` to `end` of the row at `index`. */
  eraseCells(index: number, start: number, end: number): void {
    if (start >= (this.rows[index]?.length ?? 0)) return;
    this.hasMoved = true;
    const row = this.#changeRow(index, start);
    if (start === 0 && end >= row.length) this.rows[index - 1]?.endLineBefore(row);
    row.eraseCells(start, end);
    // A frame that is erased from the bottom up leaves no rows, so that what replaces it counts as new lines.
    while (this.rows.length > this.row + 1 && this.rows.at(-1)!.length === 0) this.rows.pop();
    if (start === 0 && index === this.rows.length - 1 && this.rows[index].length === 0) {
      this.rows[index].reset(this.offset);
    }
  }

  /** Inserts `count` cells at the cursor, or deletes them if `count` is negative. */
  shiftCells(count: number): void {
    this.hasMoved = true;
    this.#changeRow(this.row, this.column).shiftCells(
      this.column,
      Math.min(count, this.width - this.column),
      this.width,
    );
  }

  /** Scrolls the rows from `top` to the bottom of the region up by `count`, or down if it is negative. */
  scrollRows(top: number, count: number, keepsHistory = false): void {
    const bottom = this.region?.[1] ?? this.height - 1;
    for (let remaining = Math.min(Math.abs(count), bottom - top + 1); remaining > 0; remaining--) {
      const [from, to] = count > 0 ? [top, bottom] : [bottom, top];
      if (keepsHistory && top === 0 && !this.isAlternate) this.#emitRow(this.getRow(0), 0, true);
      else if (from < this.rows.length) this.#reportOverwrite(from);
      const row = (from === 0 ? this.rows.shift() : this.rows.splice(from, 1)[0]) ?? new Row();
      if (to === this.rows.length) this.rows.push(row.reset(this.offset));
      else if (to < this.rows.length) this.rows.splice(to, 0, row.reset(this.offset));
      if (count > 0 && this.redrawRow >= top) this.redrawRow = this.redrawRow > 0 ? this.redrawRow - 1 : Infinity;
    }
  }

  /** Clears the screen. The text of the main screen is emitted first. */
  clearScreen(): void {
    if (!this.isAlternate) this.emitRows(this.#countTextRows());
    else if (this.#countTextRows() > 0) {
      this.rows.forEach((_, index) => this.#reportOverwrite(index));
      this.lastFrame = this.rows;
    }
    [this.rows, this.redrawRow] = [[], Infinity];
  }

  /** Emits the current screen, and continues on an empty main or alternate screen. */
  switchScreen(isAlternate: boolean): void {
    this.emitScreen(true);
    [this.rows, this.lastFrame, this.row, this.column] = [[], [], 0, 0];
    [this.isAlternate, this.region, this.redrawRow] = [isAlternate, undefined, Infinity];
  }

  /** Emits every row. The cursor's line gets a line feed only if `terminate` is set or there is text below it. */
  emitScreen(terminate: boolean): void {
    if (this.isAlternate && this.#countTextRows() === 0) this.rows = this.lastFrame;
    const textRowCount = this.#countTextRows();
    if (this.isAlternate || textRowCount !== this.row + 1) {
      return this.emitRows(
        this.isAlternate ? textRowCount : Math.max(textRowCount, Math.min(this.row, this.rows.length)),
      );
    }
    for (let index = 0; index < this.row; index++) this.#emitRow(this.rows[index], 0, true);
    this.#emitRow(this.rows[this.row], this.column, terminate);
    this.writer.closeLine(terminate);
  }

  /** Emits the whole lines above the cursor's line. With `skipsRedrawn`, it stops at the first that may be redrawn. */
  emitFinishedRows(skipsRedrawn: boolean): void {
    if (this.isAlternate) return;
    let count = Math.min(this.row, this.rows.length, skipsRedrawn ? this.redrawRow : Infinity);
    const redrawnIndex = skipsRedrawn ? this.rows.findIndex((row) => row.isRedrawn && !row.isEmitted) : -1;
    if (redrawnIndex >= 0) count = Math.min(count, redrawnIndex);
    while (count > 0 && this.rows[count - 1].isWrapped) count--;
    if (count > 0) this.emitRows(count);
  }

  /** Emits the first `count` rows, and terminates the last line. */
  emitRows(count: number): void {
    for (let index = 0; index < count; index++) this.#emitRow(this.rows[index], 0, true);
    this.writer.closeLine(true);
  }

  /** Continues at the log offset `offset` on the first row of an empty screen. */
  resetRows(offset: number): void {
    [this.rows, this.row, this.redrawRow, this.offset] = [[], 0, Infinity, offset];
    this.getRow();
  }

  /** Changes the size. Existing rows are not wrapped again. */
  resize(width: number, height: number): void {
    const excessRowCount = Math.max(0, this.row + 1 - height);
    this.region = undefined;
    this.scrollRows(0, excessRowCount, true);
    this.rows.length = Math.min(this.rows.length, height);
    [this.width, this.height, this.column] = [width, height, Math.min(this.column, width)];
    this.row -= excessRowCount;
  }

  #emitRow(row: Row, minLength: number, terminate: boolean): void {
    if (row.isEmitted) return;
    row.isEdited ||= this.isAlternate;
    row.isWrapped &&= !this.isAlternate;
    this.writer.writeRow(row, row.getVisibleLength(minLength), terminate);
    row.isEmitted = true;
  }

  #countTextRows(): number {
    // A line editor reserves rows below the cursor by writing a space in the last one.
    return this.rows.findLastIndex((row, index) => index > this.row ? !row.isBlank : row.getVisibleLength(0) > 0) + 1;
  }

  #moveDown(): void {
    if (this.row === (this.region?.[1] ?? this.height - 1)) this.scrollRows(this.region?.[0] ?? 0, 1, true);
    else if (this.row < this.height - 1) this.row++;
    const row = this.getRow();
    if (row.length === 0 && this.row === this.rows.length - 1) row.reset(this.offset);
    this.hasMoved = true;
  }

  #wrapBefore(cellCount: number): void {
    if (this.column + cellCount <= this.width) return;
    if (!this.wrapsLines) return void (this.column = this.width - cellCount);
    this.getRow().isWrapped = true;
    this.column = 0;
    this.#moveDown();
  }

  #fillCells(codePoint: number, width: number): void {
    const { cells } = this.#prepareCells(width);
    cells[this.column++] = codePoint;
    while (--width > 0) cells[this.column++] = CONTINUATION;
  }

  #prepareCells(count: number): Row {
    const row = this.#changeRow(this.row, this.column);
    if (this.insertsCharacters) row.shiftCells(this.column, count, this.width);
    row.prepareCells(this.column, this.column + count, this.style);
    return row;
  }

  /** Returns the row at `index`, marked as changed from `column` on. */
  #changeRow(index: number, column: number): Row {
    const row = this.getRow(index);
    if (this.hasMoved) {
      if (column < row.length) this.#reportOverwrite(index);
      row.isRedrawn ||= (this.rows[index + 1]?.length ?? 0) > 0 || index < this.rows.length - 2;
      if (row.isEmitted) { for (const lineRow of this.#getLineRows(index)) lineRow.isEmitted = false; }
      this.hasMoved = false;
    }
    row.endOffset = this.offset;
    return row;
  }

  /** Returns the rows of the line that includes the row at `index`. */
  #getLineRows(index: number): Row[] {
    let start = index, end = index;
    while (this.rows[start - 1]?.isWrapped) start--;
    while (this.rows[end].isWrapped && end < this.rows.length - 1) end++;
    return this.rows.slice(start, end + 1);
  }

  #reportOverwrite(index: number): void {
    const writer = this.overwriteWriter;
    if (!writer || this.rows[index].length === 0) return;
    const { batch } = writer, start = batch.length;
    for (const row of this.#getLineRows(index)) writer.writeRow(row, row.length, true);
    writer.closeLine(true);
    if (batch.length - start > LONG_LINE_BYTES) batch.removeRepeatedLine(MAX_SPINNER_FRAMES);
  }
}
