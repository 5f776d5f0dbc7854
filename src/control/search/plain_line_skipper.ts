import type { OutputLayout } from "../../model/output_layout.ts";
import { EMPTY_BYTES, LINE_FEED } from "../../text/bytes.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import type { LineBatch } from "../../text/rendering/line_batch.ts";
import type { LineRenderer } from "../../text/rendering/line_renderer.ts";
import { renderChunk } from "../text/log_renderer.ts";
import { countPlainLines, loadText, mayContain } from "./byte_scanner.ts";

/**
 * Feeds a renderer, except for lines that have no control characters and lack `literal`: those render to their own
 * bytes, so they cannot match and only need counting. The last of them are held back and rendered if other output
 * follows, because that may overwrite them or need them as context.
 */
export class PlainLineSkipper {
  readonly #renderer: LineRenderer;
  readonly #layout: OutputLayout;
  readonly #literal: Uint8Array;
  readonly #contextLines: number;
  /** The output from the renderer's offset on, which starts a line. */
  #heldBytes = EMPTY_BYTES;

  constructor(renderer: LineRenderer, layout: OutputLayout, literal: Uint8Array, contextLines: number) {
    [this.#renderer, this.#layout, this.#literal, this.#contextLines] = [renderer, layout, literal, contextLines];
  }

  /** Yields rendered lines, and the number of lines wherever some were skipped. */
  *push(chunk: OutputChunk): Generator<LineBatch | number> {
    if (chunk instanceof Uint8Array && this.#heldBytes.length === 0) {
      const lineEnd = chunk.indexOf(LINE_FEED) + 1;
      if (lineEnd > 0) yield* renderChunk(this.#renderer, this.#layout, chunk.subarray(0, lineEnd));
      if ((chunk = chunk.subarray(lineEnd)).length === 0) return;
    }
    if (chunk instanceof Uint8Array && (yield* this.#skipLines(chunk))) return;
    yield* this.flush();
    yield* renderChunk(this.#renderer, this.#layout, chunk);
  }

  /** Renders the held lines. */
  *flush(): Generator<LineBatch> {
    if (this.#heldBytes.length > 0) yield* renderChunk(this.#renderer, this.#layout, this.#heldBytes);
    this.#heldBytes = EMPTY_BYTES;
  }

  /** Skips or holds all of `chunk` and returns true, or does nothing. */
  *#skipLines(chunk: Uint8Array): Generator<LineBatch | number, boolean> {
    const renderer = this.#renderer, isSkipping = this.#heldBytes.length > 0;
    if ((!isSkipping && !renderer.isAtNewLine) || chunk.subarray(0, 256).includes(0x1b)) return false;
    const text = loadText(this.#heldBytes, chunk), endOffset = renderer.offset + text.length;
    const isInText = (offset: number): boolean => offset > 0 && offset >= renderer.offset && offset < endOffset;
    if (this.#layout.attempts.some(({ logStart }) => isInText(logStart))) return false;
    if (this.#layout.earlierSizes.some(({ endOffset }) => isInText(endOffset))) return false;
    // A final CR may start a CRLF, so it is checked with the next chunk.
    if (chunk.at(-1) === 13) text[text.length - 1] = 0x20;
    const lineCount = countPlainLines(text);
    const heldLineCount = renderer.height + this.#contextLines;
    if (lineCount <= heldLineCount + 2 * this.#contextLines || mayContain(text, this.#literal)) return false;

    let heldStart = text.length, skippedStart = 0;
    for (let count = 0; count <= heldLineCount; count++) heldStart = text.lastIndexOf(LINE_FEED, heldStart - 1);
    const heldBytes = text.slice(++heldStart);
    heldBytes[heldBytes.length - 1] = chunk.at(-1)!;
    // The first lines may be the context of an earlier match.
    const renderedLineCount = isSkipping ? 0 : this.#contextLines;
    for (let count = 0; count < renderedLineCount; count++) skippedStart = text.indexOf(LINE_FEED, skippedStart) + 1;
    if (skippedStart > 0) yield renderer.push(chunk.subarray(0, skippedStart));
    yield renderer.skipLines(heldStart - skippedStart);
    yield lineCount - heldLineCount - renderedLineCount;
    this.#heldBytes = heldBytes;
    return true;
  }
}
