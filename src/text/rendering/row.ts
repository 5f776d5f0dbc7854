import type { TextStyle } from "./text_style.ts";

/** The cell after a double-width character or a tab, which that character also occupies. */
export const CONTINUATION = 0;

/** A cell value from here on is an index into `Row.clusters`. */
export const FIRST_CLUSTER = 0x110000;

const SPACE = 0x20;

/** One row of a terminal screen. Cells from `length` on were never written or have been erased. */
export class Row {
  /** A code point, {@linkcode CONTINUATION} or a cluster for each cell. */
  cells: Uint32Array<ArrayBuffer> = new Uint32Array(128);
  length = 0;
  /** Characters with combining marks. */
  clusters: string[] = [];
  /** The style of each cell. Empty while every cell has the default style. */
  styles: (TextStyle | undefined)[] = [];
  offset = 0;
  endOffset = 0;
  /** The line continues on the next row. */
  isWrapped = false;
  /** A line feed has left this row. */
  isTerminated = false;
  /** Cells were overwritten or skipped, so trailing spaces are padding. */
  isEdited = false;
  /** The row was changed while there was text below it, as in a multi-line progress display. */
  isRedrawn = false;
  /** The row's current content has been emitted. */
  isEmitted = false;

  /** Makes this an empty row that begins at the log offset `offset`. */
  reset(offset: number): this {
    this.length = 0;
    if (this.clusters.length > 0) this.clusters = [];
    if (this.styles.length > 0) this.styles = [];
    this.offset = this.endOffset = offset;
    this.isWrapped =
      this.isTerminated =
      this.isEdited =
      this.isRedrawn =
      this.isEmitted =
        false;
    return this;
  }

  /** True if the row has only spaces. */
  get isBlank(): boolean {
    return this.cells.subarray(0, this.length).every((cell) => cell === SPACE);
  }

  clone(): Row {
    const copies = { cells: this.cells.slice(0, this.length), clusters: [...this.clusters], styles: [...this.styles] };
    return Object.assign(new Row(), this, copies);
  }

  /** Prepares the cells from `start` to `end` to be assigned, and gives them `style`. */
  prepareCells(start: number, end: number, style: TextStyle | undefined): void {
    if (end > this.cells.length) this.cells = new Uint32Array(this.cells.buffer.transfer(8 * end));
    if (start > this.length) this.cells.fill(SPACE, this.length, start);
    else if (start < this.length) {
      this.isEdited = true;
      this.#splitCharacter(start);
      this.#splitCharacter(end);
    }
    this.length = Math.max(this.length, end);
    if (!style && this.styles.length <= start) return;
    while (this.styles.length < end) this.styles.push(undefined);
    this.styles.fill(style, start, end);
  }

  /** Appends the zero-width `codePoint` to the character that ends before `column`. */
  addCombiningMark(column: number, codePoint: number): void {
    while (this.cells[--column] === CONTINUATION);
    const cell = this.cells[column], mark = String.fromCodePoint(codePoint);
    if (cell >= FIRST_CLUSTER) this.clusters[cell - FIRST_CLUSTER] += mark;
    else {
      // Overwritten clusters are unreferenced, so their slots are reused.
      let index = this.clusters.length;
      if (index > this.length) {
        const usedCells = new Set(this.cells.subarray(0, this.length));
        index = this.clusters.findIndex((_, slot) => !usedCells.has(FIRST_CLUSTER + slot));
      }
      this.clusters[index] = String.fromCodePoint(cell) + mark;
      this.cells[column] = FIRST_CLUSTER + index;
    }
  }

  /** Erases the cells from `start` to `end`. */
  eraseCells(start: number, end: number): void {
    if (end >= this.length) {
      this.#splitCharacter(start);
      this.length = Math.min(this.length, start);
      this.styles.length = Math.min(this.styles.length, start);
      this.isWrapped = false;
    } else {
      this.prepareCells(start, end, undefined);
      this.cells.fill(SPACE, start, end);
    }
  }

  /**
   * Ends the line at this row, because `nextRow` is being erased. The exception is a line editor that forces a wrap
   * after its text by writing a space and erasing it.
   */
  endLineBefore(nextRow: Row): void {
    const endsWithPadding = this.cells[this.length - 1] === SPACE && this.cells[this.length - 2] === SPACE;
    if (!this.isWrapped || (nextRow.length === 1 && nextRow.cells[0] === SPACE && !endsWithPadding)) return;
    [this.isWrapped, this.isEdited, this.endOffset] = [false, true, nextRow.endOffset];
  }

  /** Inserts `count` spaces at `column`, or deletes cells there if `count` is negative. */
  shiftCells(column: number, count: number, maxLength: number): void {
    if (column >= this.length) return;
    const source = column + Math.max(0, -count), target = column + Math.max(0, count);
    this.#splitCharacter(column);
    this.#splitCharacter(source);
    const cells = this.cells.slice(source, Math.min(this.length, maxLength - count)),
      styles = this.styles.slice(source);
    const { isWrapped } = this;
    this.eraseCells(column, Infinity);
    [this.isWrapped, this.isEdited] = [isWrapped, true];
    if (cells.length === 0) return;
    this.prepareCells(target, target + cells.length, undefined);
    this.cells.set(cells, target);
    styles.slice(0, cells.length).forEach((style, index) => this.styles[target + index] = style);
  }

  /** Returns the number of cells to emit: all but the trailing padding from `minLength` on. */
  getVisibleLength(minLength: number): number {
    let length = this.length;
    if (this.isEdited && !this.isWrapped) { while (length > minLength && this.cells[length - 1] === SPACE) length--; }
    return length;
  }

  /** Replaces a multi-cell character that spans the boundary before `column` with spaces. */
  #splitCharacter(column: number): void {
    if (column >= this.length || this.cells[column] !== CONTINUATION) return;
    let start = column, end = column;
    while (this.cells[start] === CONTINUATION) start--;
    while (end < this.length && this.cells[end] === CONTINUATION) end++;
    this.cells.fill(SPACE, start, end);
  }
}
