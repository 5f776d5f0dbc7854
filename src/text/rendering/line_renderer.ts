import { concatBytes, EMPTY_BYTES, ESC, toText } from "../bytes.ts";
import { formatGapMarker } from "../escapes.ts";
import type { OutputChunk } from "../output_chunk.ts";
import { applyControlSequence, setPrivateModes } from "./control_sequences.ts";
import { LineBatch, type RenderedLine } from "./line_batch.ts";
import { LineWriter } from "./line_writer.ts";
import { RowGrid } from "./row_grid.ts";
import { copySimpleLines } from "./simple_lines.ts";
import { applyGraphicRendition, applyHyperlink } from "./text_style.ts";
import { decodeSequence, measureSequence } from "./utf8.ts";

/** The options of a {@linkcode LineRenderer}. */
export interface LineRendererOptions {
  /** The size of the terminal that the output was written to. Null or absent for pipes. */
  terminal?: { cols: number; rows: number } | null;
  /** The log offset of the first byte. Default: 0. */
  offset?: number;
  /** `emit` adds styles to the lines, and disables the fast path. `track` only keeps them for a later `clone`. */
  styles?: "track" | "emit";
  /** Receives each line before it is overwritten or erased. The caller clears its batch. */
  overwriteWriter?: LineWriter;
}

/** The lines that are on the screen, and the cursor's position among them. */
export interface ScreenLines {
  lines: RenderedLine[];
  /** The text of the cursor's row, up to the cursor. */
  textBeforeCursor: string;
  /** There is no text below the cursor's row. */
  isCursorOnLastLine: boolean;
  isFullScreen: boolean;
}

/** The screen that is assumed for output on pipes. */
export const PIPE_SCREEN: { cols: number; rows: number } = { cols: 16_384, rows: 100 };

/** A longer control sequence is treated as ended. */
const MAX_SEQUENCE_BYTES = 256;

/** A longer OSC 8 sequence only ends the previous hyperlink. */
const MAX_HYPERLINK_BYTES = 2048;

/** After the fast path, the current style is recovered from this much of the preceding output. */
const STYLE_LOOKBEHIND_BYTES = 4096;

/** The DEC line-drawing characters for the bytes from 0x60 on. */
const LINE_DRAWING = "◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

/** Receives the lines of a probe, which are discarded. */
const probeBatch = new LineBatch();

const REPLACEMENT_CHARACTER = 0xfffd;

/**
 * Renders a command's output to the lines that a person saw, in bounded memory and independently of chunk boundaries.
 * Overwritten text reads as its final frame, text before a clear is kept, a full-screen program contributes its last
 * screen, and a line that the terminal wrapped stays one line.
 *
 * A line is emitted once it has left the screen. Each method's result is valid until the next call.
 *
 * @example
 * ```ts
 * import { LineRenderer } from "./line_renderer.ts";
 *
 * const renderer = new LineRenderer();
 * const lines = renderer.push(new TextEncoder().encode("10%\r99%\n")).toLines();
 * lines.push(...renderer.end().toLines()); // one line, "99%"
 * ```
 */
export class LineRenderer {
  readonly #options: LineRendererOptions;
  #grid: RowGrid;
  #state: ParserState;

  constructor(options: LineRendererOptions = {}) {
    this.#options = options;
    this.#state = createParserState(options.offset ?? 0);
    const { cols, rows } = options.terminal ?? PIPE_SCREEN;
    this.#grid = this.#createGrid(new LineWriter(options.styles === "emit"), Math.max(2, cols), Math.max(1, rows));
  }

  /** The log offset after the last chunk. */
  get offset(): number {
    return this.#state.offset;
  }

  /** The log offset at which the cursor last moved up to redraw, or -1. */
  get redrawOffset(): number {
    return this.#grid.redrawOffset;
  }

  /** True while a full-screen program has the alternate screen. */
  get isFullScreen(): boolean {
    return this.#grid.isAlternate;
  }

  /** The number of rows, and so the most lines that later output can change. */
  get height(): number {
    return this.#grid.height;
  }

  /** True if lines without control characters would now render to their own bytes. */
  get isAtNewLine(): boolean {
    const { incomplete, isInControlString, drawsLines } = this.#state;
    return this.#grid.isAtNewLine && incomplete.length === 0 && !isInControlString && !drawsLines;
  }

  /**
   * Emits the screen, and advances over `byteCount` bytes of lines without control characters. It requires
   * {@linkcode isAtNewLine} or a previous skip, and {@linkcode height} more such lines must be pushed next.
   */
  skipLines(byteCount: number): LineBatch {
    const grid = this.#grid;
    grid.writer.batch.clear();
    grid.emitRows(grid.row);
    grid.resetRows(this.#state.offset += byteCount);
    return grid.writer.batch;
  }

  /** Renders `chunk`, and returns the lines that have become final. A gap becomes a marker line. */
  push(chunk: OutputChunk): LineBatch {
    if (!(chunk instanceof Uint8Array)) return this.#restartScreen(formatGapMarker(chunk.gap).trim(), chunk.gap);
    const state = this.#state, { batch } = this.#grid.writer;
    const bytes = state.incomplete.length > 0 ? concatBytes([state.incomplete, chunk]) : chunk;
    batch.clear();
    state.offset += chunk.length;
    state.incomplete = new Uint8Array(bytes.subarray(this.#parseBytes(bytes, state.offset - bytes.length)));
    return batch;
  }

  /**
   * Emits the finished lines that are still on the screen, for a reader that follows the output. One that is changed
   * later is emitted again. Lines that the program is redrawing are held back, unless `includesRedrawn` is set.
   */
  flush(includesRedrawn = false): LineBatch {
    this.#grid.writer.batch.clear();
    this.#grid.emitFinishedRows(!includesRedrawn);
    return this.#grid.writer.batch;
  }

  /** Returns what {@linkcode end} would, without emitting it. */
  peek(): LineBatch {
    const grid = this.#grid.clone(this.#grid.writer.clone());
    grid.emitScreen(false);
    return grid.writer.batch;
  }

  /** Returns the current screen. It requires that {@linkcode flush} has not been called. */
  getScreenLines(): ScreenLines {
    const { rows, row, column, isAlternate } = this.#grid, writer = new LineWriter(false);
    if (rows[row]) writer.writeRow(rows[row], Math.min(column, rows[row].length), false);
    writer.closeLine(false);
    return {
      lines: this.peek().toLines(),
      textBeforeCursor: toText(writer.batch.bytes),
      isCursorOnLastLine: rows.slice(row + 1).every((row) => row.isBlank),
      isFullScreen: isAlternate,
    };
  }

  /** Emits the remaining lines at the end of the output. */
  end(): LineBatch {
    this.#grid.writer.batch.clear();
    if (this.#state.incomplete[0] >= 0x80) this.#grid.writeCharacter(REPLACEMENT_CHARACTER);
    this.#grid.emitScreen(false);
    return this.#grid.writer.batch;
  }

  /** Emits the remaining lines and then `marker`, and continues with a new terminal, as a new attempt does. */
  restart(marker: string): LineBatch {
    return this.#restartScreen(marker, 0);
  }

  /** Applies a change of the terminal's size at the current offset. */
  resize({ cols, rows }: { cols: number; rows: number }): LineBatch {
    this.#grid.writer.batch.clear();
    this.#grid.resize(Math.max(2, cols), Math.max(1, rows));
    return this.#grid.writer.batch;
  }

  /** Returns an independent renderer in the same state, such as a checkpoint of a line index. */
  clone(styles: LineRendererOptions["styles"] = this.#options.styles): LineRenderer {
    const renderer = new LineRenderer({ ...this.#options, styles });
    renderer.#grid = this.#grid.clone(this.#grid.writer.clone(styles === "emit"));
    renderer.#state = { ...this.#state };
    return renderer;
  }

  #createGrid(writer: LineWriter, width: number, height: number): RowGrid {
    const grid = new RowGrid(writer, width, height);
    [grid.offset, grid.overwriteWriter] = [this.offset, this.#options.overwriteWriter];
    grid.getRow();
    return grid;
  }

  #restartScreen(marker: string, gapBytes: number): LineBatch {
    const { writer, width, height, isAlternate } = this.#grid, { offset } = this;
    writer.batch.clear();
    this.#grid.emitScreen(true);
    // A marker belongs to the byte after it, so a read that ended at `offset` has not returned it.
    writer.writeMarker(marker, offset, offset + (gapBytes || 1));
    this.#state = createParserState(offset + gapBytes);
    this.#grid = this.#createGrid(writer, width, height);
    this.#grid.isAlternate = isAlternate && gapBytes > 0;
    return writer.batch;
  }

  /** Processes `bytes`, which start at the log offset `baseOffset`, and returns the index of an incomplete ending. */
  #parseBytes(bytes: Uint8Array, baseOffset: number): number {
    const grid = this.#grid, state = this.#state, { length } = bytes;
    let index = 0, scannedEnd = this.#options.styles === "emit" ? Infinity : 0;
    while (index < length) {
      const byte = bytes[index], start = index++;
      grid.offset = baseOffset + index;
      if (state.isInControlString) {
        // A control string that lacks its terminator hides only the rest of its line.
        state.isInControlString = byte !== 7 && byte !== ESC && byte !== 10;
        if (byte === ESC || byte === 10) index = start;
      } else if (byte >= 0x20 && byte < 0x7f) {
        if (state.drawsLines) {
          grid.writeCharacter(state.lastCharacter = byte < 0x60 ? byte : LINE_DRAWING.charCodeAt(byte - 0x60));
          continue;
        }
        while (index < length && bytes[index] >= 0x20 && bytes[index] < 0x7f) index++;
        grid.writeAscii(bytes, start, index, baseOffset + start);
        state.lastCharacter = bytes[index - 1];
      } else if (byte === 10) {
        grid.feedLine(!this.#options.terminal);
        if (index < scannedEnd || state.drawsLines || !grid.isAtNewLine) continue;
        ({ copiedEnd: index, scannedEnd } = this.#skipSimpleLines(bytes, index, baseOffset));
      } else if (byte === 13) grid.moveCursor(grid.row, 0);
      else if (byte === 8) grid.moveCursor(grid.row, grid.column - 1);
      else if (byte === 9) grid.writeTab();
      else if (byte === ESC) {
        index = this.#parseEscape(bytes, start, baseOffset);
        if (index < 0) return start;
      } else if (byte >= 0x80) {
        const sequenceLength = measureSequence(bytes, start);
        if (sequenceLength < 0) return start;
        const codePoint = sequenceLength > 0 ? decodeSequence(bytes, start, sequenceLength) : REPLACEMENT_CHARACTER;
        grid.offset = baseOffset + (index = start + (sequenceLength || 1));
        if (codePoint >= 0xa0) grid.writeCharacter(state.lastCharacter = codePoint);
      }
    }
    return length;
  }

  /** Emits the screen and the simple lines from `start` on, if enough of those follow to scroll it all away. */
  #skipSimpleLines(bytes: Uint8Array, start: number, baseOffset: number): ReturnType<typeof copySimpleLines> {
    const grid = this.#grid, { batch } = grid.writer;
    // A probe of the next lines spares mixed output the cost of emitting and restoring the screen.
    probeBatch.count = probeBatch.length = 0;
    const probe = copySimpleLines(bytes, start, baseOffset, grid.height, probeBatch, grid.height + 1);
    if (probe.copiedEnd === start) return probe;
    grid.emitRows(grid.row);
    const result = copySimpleLines(bytes, start, baseOffset, grid.height, batch);
    grid.resetRows(baseOffset + result.copiedEnd);
    if (!this.#options.styles) return result;
    const skipped = toText(
      bytes.subarray(Math.max(start, result.copiedEnd - STYLE_LOOKBEHIND_BYTES), result.copiedEnd),
    );
    // deno-lint-ignore no-control-regex
    for (const [, codes] of skipped.matchAll(/\x1b\[([\d:;]*)m/g)) {
      grid.style = applyGraphicRendition(grid.style, codes);
    }
    return result;
  }

  /** Processes the escape at `start`, and returns the index after it, or -1 if it is incomplete. */
  #parseEscape(bytes: Uint8Array, start: number, baseOffset: number): number {
    const grid = this.#grid, state = this.#state, isControlSequence = bytes[start + 1] === 0x5b;
    let index = start + (isControlSequence ? 2 : 1);
    const minFinal = isControlSequence ? 0x40 : 0x30, limit = start + MAX_SEQUENCE_BYTES;
    while (index < limit && bytes[index] >= 0x20 && bytes[index] < minFinal) index++;
    if (index >= bytes.length) return -1;
    if (bytes[index] < minFinal || bytes[index] > 0x7e) return index;
    const final = String.fromCharCode(bytes[index]);
    if (this.#options.styles && bytes[start + 1] === 0x5d && !this.#parseHyperlink(bytes, start + 2)) return -1;
    grid.offset = baseOffset + index + 1;
    if (isControlSequence) this.#applyControlSequence(bytes, start + 2, index, final);
    else if (bytes[start + 1] === 0x28) state.drawsLines = final === "0";
    else if (index === start + 1) this.#applyShortEscape(final);
    return index + 1;
  }

  /** Applies the OSC string at `start` if it is a hyperlink. Returns false if that needs more bytes. */
  #parseHyperlink(bytes: Uint8Array, start: number): boolean {
    if (start < bytes.length && bytes[start] !== 0x38) return true;
    const prefix = bytes.subarray(start, start + MAX_HYPERLINK_BYTES);
    const length = prefix.findIndex((byte) => byte === 7 || byte === ESC || byte === 10);
    if (length < 0 && prefix.length < MAX_HYPERLINK_BYTES) return false;
    const url = length < 0 ? "" : /^8;[^;]*;(.*)$/s.exec(toText(prefix.subarray(0, length)))?.[1];
    if (url !== undefined) this.#grid.style = applyHyperlink(this.#grid.style, url);
    return true;
  }

  #applyShortEscape(final: string): void {
    const grid = this.#grid, state = this.#state;
    if ("]PX^_".includes(final)) state.isInControlString = true;
    else if (final === "7") state.savedCursor = [grid.row, grid.column];
    else if (final === "8" && state.savedCursor) grid.moveCursor(...state.savedCursor);
    else if (final === "D" || final === "E") grid.feedLine(final === "E");
    else if (final === "M") grid.feedLineBack();
    else if (final === "c") {
      grid.switchScreen(false);
      [grid.style, grid.wrapsLines, grid.insertsCharacters, state.drawsLines] = [undefined, true, false, false];
    }
  }

  #applyControlSequence(bytes: Uint8Array, start: number, end: number, final: string): void {
    const grid = this.#grid, isPrivate = bytes[start] === 0x3f;
    if (end > start && (bytes[end - 1] < 0x30 || (bytes[start] > 0x3b && !isPrivate))) return;
    if (final === "m") {
      if (!this.#options.styles || isPrivate) return;
      return void (grid.style = applyGraphicRendition(grid.style, toText(bytes.subarray(start, end))));
    }
    const parameters = [0];
    for (let index = isPrivate ? start + 1 : start; index < end; index++) {
      if (bytes[index] > 0x39) parameters.push(0);
      else parameters.push(Math.min(10 * parameters.pop()! + (bytes[index] & 15), 65_535));
    }
    if (isPrivate) {
      if (final === "h" || final === "l") setPrivateModes(grid, parameters, final === "h");
    } else if (final === "s" || final === "u") this.#applyShortEscape(final === "s" ? "7" : "8");
    else if (final === "b") {
      const count = Math.min(parameters[0] || 1, grid.width);
      for (let index = 0; index < count; index++) grid.writeCharacter(this.#state.lastCharacter);
    } else applyControlSequence(grid, final, parameters);
  }
}

interface ParserState {
  offset: number;
  /** The start of the escape or character in which the last chunk ended. */
  incomplete: Uint8Array;
  isInControlString: boolean;
  drawsLines: boolean;
  lastCharacter: number;
  savedCursor?: [row: number, column: number];
}

function createParserState(offset: number): ParserState {
  return { offset, incomplete: EMPTY_BYTES, isInControlString: false, drawsLines: false, lastCharacter: 0x20 };
}
