import { renderChunk } from "../../control/text/log_renderer.ts";
import type { OutputLayout } from "../../model/output_layout.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import type { LineBatch } from "../../text/rendering/line_batch.ts";
import type { LineRenderer } from "../../text/rendering/line_renderer.ts";

/** Rendered lines with the number of the first. The parts of a very long line share one number. */
export interface NumberedBatch {
  batch: LineBatch;
  firstLine: number;
}

/** The estimated memory of a renderer: for itself, for each row, and for each byte of text on its screen. */
const RENDERER_BYTES = 4096, ROW_BYTES = 500, CELL_BYTES = 6;

/** Returns the number of lines in `batch` that end with a line feed. */
function countTerminatedLines(batch: LineBatch): number {
  let count = 0;
  for (let index = 0; index < batch.count; index++) if (batch.isTerminated(index)) count++;
  return count;
}

/** A position in a log's rendered lines. */
export class LineCursor {
  readonly renderer: LineRenderer;
  /** The number of whole lines that `renderer` has emitted. */
  lineCount = 0;
  /** Like `lineCount`, but each part of a very long line counts. */
  partCount = 0;

  constructor(renderer: LineRenderer) {
    this.renderer = renderer;
  }

  /** Returns an independent cursor at the same position. */
  clone(styles: "track" | "emit" = "track"): LineCursor {
    const { lineCount, partCount } = this;
    return Object.assign(new LineCursor(this.renderer.clone(styles)), { lineCount, partCount });
  }

  /** Renders `chunk` and yields the lines that become final. A batch is valid until the next one is requested. */
  *renderChunk(layout: OutputLayout, chunk: OutputChunk): Generator<NumberedBatch> {
    for (const batch of renderChunk(this.renderer, layout, chunk)) {
      const firstLine = this.lineCount + 1;
      this.lineCount += countTerminatedLines(batch);
      this.partCount += batch.count;
      if (batch.count > 0) yield { batch, firstLine };
    }
  }

  /** Renders `chunk` and discards the lines. */
  skipChunk(layout: OutputLayout, chunk: OutputChunk): this {
    for (const _batch of this.renderChunk(layout, chunk));
    return this;
  }

  /** Returns the lines that are still on the screen. */
  peekLines(): NumberedBatch {
    return { batch: this.renderer.peek(), firstLine: this.lineCount + 1 };
  }

  /** Returns the number of lines if the log ended here. */
  countAllLines(): number {
    const batch = this.renderer.peek();
    return this.lineCount + countTerminatedLines(batch) +
      Number(batch.count > 0 && !batch.isTerminated(batch.count - 1));
  }

  /** Returns the approximate memory that this cursor retains. */
  estimateBytes(): number {
    const { count, length } = this.renderer.peek();
    return RENDERER_BYTES + count * ROW_BYTES + length * CELL_BYTES;
  }
}
