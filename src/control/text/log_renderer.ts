import type { OutputLayout } from "../../model/output_layout.ts";
import type { TerminalSize } from "../../model/run.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import type { LineBatch } from "../../text/rendering/line_batch.ts";
import { LineRenderer, type LineRendererOptions } from "../../text/rendering/line_renderer.ts";

/** Returns the terminal size for the byte at `offset`, or null for pipes. */
export function getSizeAt({ terminal, earlierSizes }: OutputLayout, offset: number): TerminalSize | null {
  return terminal && (earlierSizes.find(({ endOffset }) => endOffset > offset) ?? terminal);
}

/** Returns a renderer for a log with `layout`, from `options.offset` on. Feed it with {@linkcode renderChunk}. */
export function createLogRenderer(layout: OutputLayout, options: Omit<LineRendererOptions, "terminal">): LineRenderer {
  return new LineRenderer({ ...options, terminal: getSizeAt(layout, options.offset ?? 0) });
}

/**
 * Pushes `chunk` to `renderer`, with the resizes and attempt starts of `layout` that it spans. Each attempt but the
 * first starts with a marker line. A batch is valid until the next one is requested.
 */
export function* renderChunk(renderer: LineRenderer, layout: OutputLayout, chunk: OutputChunk): Generator<LineBatch> {
  for (let remaining: OutputChunk | undefined = chunk; remaining;) {
    const { offset } = renderer;
    let length = Infinity;
    for (const { endOffset } of layout.earlierSizes) {
      if (endOffset > offset) length = Math.min(length, endOffset - offset);
      else if (endOffset === offset && layout.terminal) yield renderer.resize(getSizeAt(layout, offset)!);
    }
    for (const { attempt, logStart } of layout.attempts) {
      if (logStart > offset) length = Math.min(length, logStart - offset);
      else if (logStart === offset && attempt > 1) yield renderer.restart(`[runwatch: attempt ${attempt}]`);
    }
    const [head, tail] = splitChunk(remaining, length);
    yield renderer.push(head);
    remaining = tail;
  }
}

function splitChunk(chunk: OutputChunk, length: number): [head: OutputChunk, tail?: OutputChunk] {
  if (!(chunk instanceof Uint8Array)) {
    return chunk.gap > length ? [{ gap: length }, { gap: chunk.gap - length }] : [chunk];
  }
  return chunk.length > length ? [chunk.subarray(0, length), chunk.subarray(length)] : [chunk];
}
