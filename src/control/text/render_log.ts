import { concatBytes, LINE_FEED, toText } from "../../text/bytes.ts";
import type { LineBatch } from "../../text/rendering/line_batch.ts";
import { type LineRenderer, PIPE_SCREEN } from "../../text/rendering/line_renderer.ts";
import type { AbortOptions } from "../control_context.ts";
import { createLogRenderer, getSizeAt, renderChunk } from "./log_renderer.ts";
import { getAttemptRange, type ReadRange } from "./offset_range.ts";
import { OutputFollower } from "./output_follower.ts";
import { readCooperatively, type TextSource } from "./text_source.ts";

/** Selects lines of a log. The conditions combine with AND. */
export interface LineSelection extends AbortOptions {
  /** Only the lines that were written, finished or changed after this log offset. Each is whole. */
  after?: number;
  /** Only this many last lines. */
  tail?: number;
  /** Only the lines of this attempt. */
  attempt?: number | "last";
}

/** Output before the first selected line that is rendered to restore the screen: usually, and at most. */
const MIN_LOOKBEHIND_BYTES = 32 << 10, MAX_LOOKBEHIND_BYTES = 4 << 20;

/** A sequence that moves the cursor to an earlier row, whose text may be older than `MIN_LOOKBEHIND_BYTES`. */
// deno-lint-ignore no-control-regex
const CURSOR_MOVEMENT = /\x1b\[[\d;]*[AFHdf]/;

/** An escape other than a style or an erasure in the line, or a shift to another character set. */
// deno-lint-ignore no-control-regex
const STATE_CHANGE = /\x1b(?!\[[\d;:]*[mK])|\x0e/;

/** While following, a finished line is emitted after this delay, and a redrawn one once redraws pause this long. */
const FLUSH_DELAY_MS = 20, REDRAW_PAUSE_MS = 1000;

/** Returns an offset of at least `minOffset` from which rendering yields the right lines after `offset`. */
async function findRenderStart(
  source: TextSource,
  offset: number,
  minOffset: number,
  signal?: AbortSignal,
): Promise<number> {
  minOffset = Math.max(minOffset, source.layout.attempts.findLast(({ logStart }) => logStart < offset)?.logStart ?? 0);
  const from = offset - MIN_LOOKBEHIND_BYTES;
  if (from <= minOffset) return minOffset;
  const parts: Uint8Array[] = [];
  for await (const chunk of source.readOutput({ from, to: offset, signal })) {
    parts.push(chunk instanceof Uint8Array ? chunk.slice() : Uint8Array.of(LINE_FEED));
  }
  const bytes = concatBytes(parts), text = toText(bytes);
  if (!text.includes("\n") || CURSOR_MOVEMENT.test(text)) return Math.max(minOffset, offset - MAX_LOOKBEHIND_BYTES);
  if (bytes.length !== MIN_LOOKBEHIND_BYTES || STATE_CHANGE.test(text)) return from;
  // Of text with only styles, the lines that have left the screen have no effect.
  let index = bytes.length;
  for (let count = (getSizeAt(source.layout, offset) ?? PIPE_SCREEN).rows; count >= 0 && index > 0; count--) {
    index = bytes.lastIndexOf(LINE_FEED, index - 1);
  }
  return from + index + 1;
}

async function* renderRange(
  source: TextSource,
  { from, to }: ReadRange,
  { after = -1, follow, signal }: { after?: number; follow?: boolean } & AbortOptions,
): AsyncGenerator<LineBatch> {
  const renderer = createLogRenderer(source.layout, { offset: from });
  const batches = follow
    ? renderLiveOutput(source, renderer, signal)
    : renderStoredOutput(source, renderer, to, signal);
  for await (const batch of batches) {
    if (after > 0) batch.filterLines((index) => batch.getEndOffset(index) > after);
    if (batch.count > 0) yield batch;
  }
}

async function* renderStoredOutput(
  source: TextSource,
  renderer: LineRenderer,
  to: number,
  signal?: AbortSignal,
): AsyncGenerator<LineBatch> {
  for await (const chunk of readCooperatively(source, { from: renderer.offset, to, signal })) {
    yield* renderChunk(renderer, source.layout, chunk);
  }
  yield renderer.end();
}

async function* renderLiveOutput(
  source: TextSource,
  renderer: LineRenderer,
  signal?: AbortSignal,
): AsyncGenerator<LineBatch> {
  await using follower = new OutputFollower(source, renderer.offset, signal);
  let flushTime = Infinity, redrawEndTime = 0;
  for (let chunk; (chunk = await follower.readChunk(flushTime - performance.now())) !== "end";) {
    if (chunk !== "timeout") {
      const { redrawOffset } = renderer;
      yield* renderChunk(renderer, source.layout, chunk);
      if (renderer.redrawOffset !== redrawOffset) redrawEndTime = performance.now() + REDRAW_PAUSE_MS;
      // Lines of the stored output may be overwritten by its next chunk.
      if (renderer.offset >= source.report.logBytes) {
        flushTime = Math.min(flushTime, performance.now() + FLUSH_DELAY_MS);
      }
      if (performance.now() < flushTime) continue;
    }
    const hasRedrawEnded = performance.now() >= redrawEndTime;
    flushTime = hasRedrawEnded ? Infinity : redrawEndTime;
    yield renderer.flush(hasRedrawEnded);
  }
  yield renderer.end();
}

/** Returns the size of the text in `batches`. The parts of a very long line count as one. */
async function measureText(batches: AsyncIterable<LineBatch>): Promise<{ lineCount: number; byteCount: number }> {
  let terminatedCount = 0, byteCount = 0, hasOpenLine = false;
  for await (const batch of batches) {
    for (let index = 0; index < batch.count; index++) if (batch.isTerminated(index)) terminatedCount++;
    byteCount += batch.bytes.length;
    hasOpenLine = !batch.isTerminated(batch.count - 1);
  }
  return { lineCount: terminatedCount + Number(hasOpenLine), byteCount };
}

/**
 * Yields the selected lines of `source`, up to `report.logBytes`, or with `follow` until the attempt ends. The cost
 * depends on the size of those lines, not of the log. A batch is valid until the next one is requested.
 */
export async function* renderLog(
  source: TextSource,
  { after = 0, tail, attempt, follow, signal }: LineSelection & { follow?: boolean } = {},
): AsyncGenerator<LineBatch> {
  const range = getAttemptRange(source.layout, attempt), to = Math.min(range.to, source.report.logBytes);
  follow &&= range.to === Infinity;
  if (attempt !== undefined) {
    source = {
      layout: { ...source.layout, attempts: [] },
      report: source.report,
      readOutput: source.readOutput.bind(source),
    };
  }
  const minOffset = Math.max(range.from, Math.min(after, to));
  let from = range.from, skippedCount = 0;
  if (tail === undefined) from = await findRenderStart(source, minOffset, range.from, signal);
  else {
    for (let suffixBytes = 128 * tail;; suffixBytes *= 8) {
      const suffixStart = Math.max(minOffset, to - suffixBytes);
      from = await findRenderStart(source, suffixStart, range.from, signal);
      const { lineCount, byteCount } = await measureText(renderRange(source, { from, to }, { after, signal }));
      skippedCount = lineCount - tail;
      // The first line of a suffix may lack its start, unless it was overwritten throughout the lookbehind.
      const isOverwritten = to - from >= MAX_LOOKBEHIND_BYTES && byteCount < MIN_LOOKBEHIND_BYTES;
      if (skippedCount >= (isOverwritten ? 0 : 1) || tail === 0 || suffixStart === minOffset || from === range.from) {
        break;
      }
    }
    if (tail === 0) [after, skippedCount] = [Math.max(after, to), 0];
  }
  for await (const batch of renderRange(source, { from, to }, { after, follow, signal })) {
    if (skippedCount > 0) {
      batch.filterLines((index) => skippedCount <= 0 || (skippedCount -= Number(batch.isTerminated(index)), false));
    }
    if (batch.count > 0) yield batch;
  }
}
