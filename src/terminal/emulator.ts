import { concatBytes, EMPTY_BYTES, toBytes } from "../text/bytes.ts";
import type { TerminalSize } from "../model/run.ts";
import { getCompleteCharactersLength } from "../text/escapes.ts";
import type { OutputChunk } from "../text/output_chunk.ts";
import { EscapeScanner } from "./escape_scanner.ts";
import { createHyperlinkView } from "./hyperlinks.ts";
import { limitRepeatCounts } from "./repeat_limit.ts";
import type { ScreenState } from "./screen_state.ts";
import { useCharacterWidths } from "./unicode_provider.ts";
import { SerializeAddon, Terminal } from "./xterm.ts";

/** Random access to the log that an {@linkcode Emulator} replays. */
export interface ReplaySource {
  /** Reads one chunk at `offset` into `buffer`. */
  read(offset: number, buffer: Uint8Array): OutputChunk;
  /** Yields the chunks from `startOffset` up to `endOffset`. */
  readRange(startOffset: number, endOffset: number): Iterable<OutputChunk>;
}

/** Scrollback lines that a viewer receives when it attaches. */
const SCROLLBACK_LINES = 1000;

/** The number of the OSC that starts or ends a hyperlink. */
const HYPERLINK_COMMAND = 8;

/** The memory of one cell in xterm.js. */
const CELL_BYTES = 12;

/** Returns the offset of the first ESC or line feed from `offset`, so that no partial sequence is rendered as text. */
function findNextBoundary(log: ReplaySource, offset: number): number {
  const bytes = log.read(offset, new Uint8Array(256));
  return offset +
    (bytes instanceof Uint8Array ? Math.max(0, bytes.findIndex((byte) => byte === 0x1b || byte === 10)) : 0);
}

/** A terminal emulator that rebuilds a run's screen from a checkpoint and the log after it. */
export class Emulator {
  /** The log offset of the next byte to replay. */
  offset: number;
  readonly #terminal: Terminal;
  readonly #scanner = new EscapeScanner();
  /** The incomplete UTF-8 character at the end of the previous chunk. */
  #incompleteCharacter: Uint8Array = EMPTY_BYTES;
  /** Serializing with hyperlinks takes twice as long, so it waits until the output has one. */
  #hasHyperlinks = false;

  /** With `isPipeOutput`, LF is rendered as CRLF, as a terminal driver would have translated it. */
  constructor(screen: ScreenState, isPipeOutput = false) {
    const options = {
      scrollback: SCROLLBACK_LINES,
      allowProposedApi: true,
      convertEol: isPipeOutput,
      logLevel: "off",
    } as const;
    this.#terminal = new Terminal({ ...screen.size, ...options });
    useCharacterWidths(this.#terminal);
    limitRepeatCounts(this.#terminal.parser);
    this.#terminal.parser.registerOscHandler(HYPERLINK_COMMAND, () => {
      this.#hasHyperlinks = true;
      return false;
    });
    this.offset = screen.offset;
    this.write(toBytes(screen.paint));
  }

  /** The bytes before {@linkcode offset} that are not rendered yet: an incomplete character or escape sequence. */
  get incompleteBytes(): Uint8Array {
    return concatBytes([this.#scanner.incompleteEscape, this.#incompleteCharacter]);
  }

  /** Whether a full-screen program has the alternate screen. */
  get isAlternateScreen(): boolean {
    return this.#scanner.modes.isAlternateScreen;
  }

  /** The 1-based cursor position. */
  get cursor(): { row: number; col: number } {
    const { cursorY, cursorX } = this.#terminal.buffer.active;
    const top = this.#scanner.modes.isEnabled(6) ? this.#scanner.modes.scrollRegion?.[0] ?? 1 : 1;
    return { row: cursorY + 2 - top, col: Math.min(cursorX + 1, this.#terminal.cols) };
  }

  /** Writes `bytes` to the terminal. Resolves when they are rendered. */
  write(bytes: Uint8Array): Promise<void> {
    const data = concatBytes([this.#incompleteCharacter, bytes]);
    const completeLength = getCompleteCharactersLength(data);
    this.#incompleteCharacter = data.slice(completeLength);
    return new Promise((resolve) =>
      this.#terminal.write(this.#scanner.push(data.subarray(0, completeLength), () => true), resolve)
    );
  }

  /**
   * Replays `log` up to `endOffset`. If the range exceeds `maxBytes`, replays a quarter of `maxBytes` from its start,
   * where a program draws its static layout, and three quarters from its end.
   */
  async replayLog(log: ReplaySource, screen: ScreenState, endOffset: number, maxBytes: number): Promise<void> {
    if (endOffset - this.offset > maxBytes) {
      await this.#replayRange(log, screen, this.offset + Math.floor(maxBytes / 4));
      this.#skipTo(screen, findNextBoundary(log, endOffset - Math.ceil(maxBytes * 3 / 4)));
    }
    await this.#replayRange(log, screen, endOffset);
  }

  /** Resizes the terminal, which reflows the main screen and resets the scroll region. */
  resize({ cols, rows }: TerminalSize): void {
    if (cols !== this.#terminal.cols || rows !== this.#terminal.rows) this.#scanner.modes.resetScrollRegion();
    this.#terminal.resize(cols, rows);
  }

  /** Fits the screen to a viewer of `size`. The program is not resized, so it still relies on its scroll region. */
  fitToViewer({ cols, rows }: TerminalSize): void {
    this.#terminal.resize(cols, rows);
  }

  /** Returns the bytes that bring a new {@linkcode EscapeScanner} to the state at {@linkcode offset}. */
  serializeScannerState(): Uint8Array {
    return concatBytes([toBytes(this.#scanner.modes.serializeModes()), this.incompleteBytes]);
  }

  /** Returns the approximate memory of the screens and the scrollback. */
  estimateBytes(): number {
    const { cols, rows, buffer } = this.#terminal;
    return (buffer.normal.length + rows) * cols * CELL_BYTES;
  }

  /** Returns sequences that draw the screen, scrollback, cursor and modes in a blank terminal of the same size. */
  serializeScreen(): string {
    const { before, after } = this.#scanner.modes.serializeParts();
    const { row, col } = this.cursor;
    // The add-on restores the cursor, even past the last column, but setting a scroll region or origin mode moves it.
    const isCursorMoved = this.#scanner.modes.scrollRegion || this.#scanner.modes.isEnabled(6);
    const serializer = new SerializeAddon();
    serializer.activate((this.#hasHyperlinks ? createHyperlinkView(this.#terminal) : this.#terminal) as never);
    // The add-on leaks the main screen's SGR attributes into the alternate screen, for which it assumes the defaults.
    const cells = serializer.serialize({ excludeModes: true }).replace("\x1b[?1049h", "\x1b[0m$&");
    const isPastLastColumn = this.#terminal.buffer.active.cursorX >= this.#terminal.cols;
    return before + cells + after + (isCursorMoved || !isPastLastColumn ? `\x1b[${row};${col}H` : "");
  }

  /** Returns a checkpoint from which replay can continue. */
  createSnapshot(): ScreenState {
    const size = { cols: this.#terminal.cols, rows: this.#terminal.rows };
    return {
      offset: this.offset - this.incompleteBytes.length,
      size,
      paint: this.serializeScreen(),
      resizes: [],
      modes: "",
    };
  }

  /** Returns the visible screen as text, without trailing blank lines. */
  getText(): string {
    const { active } = this.#terminal.buffer;
    const getLineText = (_: unknown, row: number): string =>
      active.getLine(active.baseY + row)!.translateToString(true).trimEnd();
    return Array.from({ length: this.#terminal.rows }, getLineText).join("\n").trimEnd();
  }

  async #replayRange(log: ReplaySource, screen: ScreenState, endOffset: number): Promise<void> {
    const resizes = screen.resizes.filter(({ offset }) => offset >= this.offset && offset <= endOffset);
    for (const { offset, size } of [...resizes, { offset: endOffset, size: undefined }]) {
      for (const chunk of log.readRange(this.offset, offset)) {
        if (chunk instanceof Uint8Array) await this.write(chunk);
        else this.#restoreModes(screen);
      }
      await this.write(EMPTY_BYTES);
      this.offset = Math.max(this.offset, offset);
      if (size) this.resize(size);
    }
  }

  #skipTo(screen: ScreenState, endOffset: number): void {
    const size = screen.resizes.findLast(({ offset }) => offset < endOffset)?.size;
    if (size) this.resize(size);
    this.#restoreModes(screen);
    this.offset = endOffset;
  }

  #restoreModes({ modes }: ScreenState): void {
    [this.#scanner.incompleteEscape, this.#incompleteCharacter] = [EMPTY_BYTES, EMPTY_BYTES];
    this.write(toBytes(this.#scanner.modes.getTransitionSequence(modes)));
  }
}
