// deno-lint-ignore-file no-control-regex -- it searches output for a bell
import { toText } from "../../text/bytes.ts";
import { LineRenderer, type ScreenLines } from "../../text/rendering/line_renderer.ts";
import type { TerminalSize } from "../../model/run.ts";
import { LogFileReader } from "../../store/state/log_file_reader.ts";

/** The most output that one update renders. Earlier output has almost always left the screen. */
const MAX_RENDER_BYTES = 48 << 10;

/** A bell counts as a request for attention within this distance of the end of the output. */
const BELL_WINDOW_BYTES = 512;

/** A sequence that moves the cursor or enables bracketed paste, with no line feed after it. */
const CURSOR_PLACEMENT = /\x1b\[(?:[\d;]*[A-DGH]|\?2004h)[^\n]*$/;

/** The text on a run's screen. */
export interface Screen extends ScreenLines {
  /** The lines, joined by line feeds. */
  text: string;
  /** The latest output includes a bell. */
  hasBell: boolean;
  /** The latest output places the cursor on its last line, as a line editor does at its prompt. */
  hasPlacedCursor: boolean;
}

/** Renders the end of a run's log on demand, so that output which nobody inspects costs nothing. */
export class ScreenReader {
  readonly #runDirectory: string;
  #renderer?: LineRenderer;
  #size: TerminalSize | null = null;
  #offset: number;
  #screen?: Screen;

  constructor(runDirectory: string, startOffset: number) {
    this.#runDirectory = runDirectory;
    this.#offset = startOffset;
  }

  /** Returns the screen at the log offset `endOffset`, on a terminal of `size` or on pipes. */
  readScreen(endOffset: number, size: TerminalSize | null): Screen {
    if (this.#screen && endOffset === this.#offset) return this.#screen;
    const offset = Math.max(this.#offset, endOffset - MAX_RENDER_BYTES);
    if (!this.#renderer || offset > this.#offset) this.#renderer = new LineRenderer({ terminal: size, offset });
    else if (size && size !== this.#size) this.#renderer.resize(size);
    let hasBell = false, hasPlacedCursor = false;
    using log = new LogFileReader(this.#runDirectory);
    for (const chunk of log.readRange(offset, endOffset)) {
      this.#renderer.push(chunk);
      const ending = chunk instanceof Uint8Array ? toText(chunk.subarray(-BELL_WINDOW_BYTES)) : "";
      hasBell = ending.replace(/\x1b\][^\x07\x1b]*\x07/g, "").includes("\x07");
      hasPlacedCursor = CURSOR_PLACEMENT.test(ending);
    }
    [this.#offset, this.#size] = [endOffset, size];
    const screenLines = this.#renderer.getScreenLines();
    return this.#screen = {
      ...screenLines,
      text: screenLines.lines.map(({ text }) => text).join("\n"),
      hasBell,
      hasPlacedCursor,
    };
  }
}
