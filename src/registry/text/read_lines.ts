import { createLogRenderer } from "../../control/text/log_renderer.ts";
import type { LinesQuery, LinesReply, WireLine } from "../../model/text_wire.ts";
import { formatGapMarker } from "../../text/escapes.ts";
import type { RenderedLine } from "../../text/rendering/line_batch.ts";
import { LineCursor, type NumberedBatch } from "./line_cursor.ts";
import type { LineIndex } from "./line_index.ts";
import type { StoredLog } from "./stored_log.ts";
import { readSlices } from "./read_slices.ts";

const DEFAULT_LINE_COUNT = 200, MAX_LINE_COUNT = 5000;

/** The limits of one line's text and of one reply, in UTF-16 code units. */
const MAX_LINE_LENGTH = 64 << 10, MAX_REPLY_LENGTH = 2 << 20;

/** The approximate JSON length of a style span. */
const SPAN_LENGTH = 64;

/** A request waits for the index to reach the end of the log if at most this much output remains. */
const MAX_AWAITED_BYTES = 4 << 20;

/** The suffixes that are rendered for the `tail` of a log that is not indexed, until one has enough lines. */
const TAIL_SIZES = [64 << 10, 512 << 10];

/** A page ends at a very long line once it has taken this long. */
const PAGE_TIMEOUT_MS = 200;

function toWireLine({ text, offset, endOffset, styles }: RenderedLine, line: number, log: StoredLog): WireLine {
  const wireLine: WireLine = { line, offset, endOffset, text, styles, at: null };
  if (text.length > MAX_LINE_LENGTH) {
    const { length } = wireLine.text = text.slice(0, MAX_LINE_LENGTH).replace(/[\ud800-\udbff]$/, "");
    wireLine.styles = styles?.filter(({ start }) => start < length)
      .map((span) => ({ ...span, end: Math.min(span.end, length) }));
    wireLine.truncated = true;
  } else if (text.startsWith("[runwatch")) {
    if (text === formatGapMarker(endOffset - offset).trim()) wireLine.gap = endOffset - offset;
    // Only a marker is shorter in the log than its text.
    else if (endOffset === offset + 1) {
      wireLine.attempt = log.layout.attempts.find(({ attempt }) => text.endsWith(` ${attempt}]`))?.attempt;
    }
  }
  // One long URL can apply to thousands of spans.
  if (styles && measureLine(wireLine) > MAX_REPLY_LENGTH) {
    wireLine.styles = wireLine.styles!.map((span) => ({ ...span, style: { ...span.style, link: undefined } }));
  }
  return wireLine;
}

function measureLine({ text, styles = [] }: WireLine): number {
  return styles.reduce((length, { style }) => length + SPAN_LENGTH + (style.link?.length ?? 0), text.length);
}

/** Returns up to `limit` lines from number `from` on. If they are too large, it keeps the first, or with `isTail` the last. */
async function collectLines(
  batches: AsyncIterable<NumberedBatch>,
  log: StoredLog,
  { from, limit, isTail }: { from: number; limit: number; isTail: boolean },
): Promise<WireLine[]> {
  const lines: WireLine[] = [];
  let replyLength = 0, deadline: number | undefined;
  for await (const { batch, firstLine } of batches) {
    deadline ??= performance.now() + PAGE_TIMEOUT_MS;
    for (let index = 0, line = firstLine; index < batch.count; line += Number(batch.isTerminated(index++))) {
      if (line < from) continue;
      if (line === lines.at(-1)?.line) {
        if (performance.now() > deadline && !batch.isTerminated(index)) return lines;
        continue;
      }
      lines.push(toWireLine(batch.getLine(index), line, log));
      replyLength += measureLine(lines.at(-1)!);
      if (!isTail && (lines.length >= limit || replyLength > MAX_REPLY_LENGTH)) return lines;
      while (isTail && lines.length > 1 && (lines.length > limit || replyLength > MAX_REPLY_LENGTH)) {
        replyLength -= measureLine(lines.shift()!);
      }
    }
  }
  return lines;
}

async function* renderSuffix(log: StoredLog, byteCount: number, signal: AbortSignal): AsyncGenerator<NumberedBatch> {
  const from = Math.max(0, log.report.logBytes - byteCount);
  const cursor = new LineCursor(createLogRenderer(log.layout, { offset: from, styles: "emit" }));
  for await (const slice of readSlices(log, { from, signal })) yield* cursor.renderChunk(log.layout, slice);
  yield cursor.peekLines();
}

/** Returns the number of the first line with output after log `offset`, or the number after the last line. */
async function findLineAtOffset(lineIndex: LineIndex, offset: number, signal: AbortSignal): Promise<number> {
  let line = 1;
  for await (
    const { batch, firstLine } of lineIndex.readBatches(({ renderer }) => renderer.offset > offset, { signal })
  ) {
    line = firstLine;
    for (let index = 0; index < batch.count; line += Number(batch.isTerminated(index++))) {
      if (batch.getEndOffset(index) > offset) return line;
    }
  }
  return line;
}

async function selectLines(
  lineIndex: LineIndex,
  log: StoredLog,
  query: LinesQuery,
  signal: AbortSignal,
): Promise<WireLine[]> {
  const isTail = query.tail !== undefined,
    limit = Math.min(query.tail ?? query.limit ?? DEFAULT_LINE_COUNT, MAX_LINE_COUNT);
  if (limit === 0) return [];
  if (isTail && lineIndex.frontier.renderer.offset < log.report.logBytes) {
    let lines: WireLine[] = [];
    for (const byteCount of TAIL_SIZES) {
      lines = await collectLines(renderSuffix(log, byteCount, signal), log, { from: 1, limit, isTail });
      if ((lines[0]?.line ?? 0) > 1) break;
    }
    // The suffix can start inside its first line.
    return lines.filter(({ line }) => line! > 1 || lines.length === 1).map((line) => ({ ...line, line: null }));
  }
  const from = isTail
    ? lineIndex.frontier.countAllLines() - limit + 1
    : query.offset === undefined
    ? query.from ?? 1
    : await findLineAtOffset(lineIndex, query.offset, signal);
  // A cursor's next line may have begun without styles, so the read starts a line early.
  const batches = lineIndex.readBatches(({ lineCount }) => lineCount + 1 >= from, { hasStyles: true, signal });
  return await collectLines(batches, log, { from, limit, isTail });
}

/** Returns the lines that `query` selects, without their times. `lineIndex` must have been updated with `log`. */
export async function readLines(
  lineIndex: LineIndex,
  log: StoredLog,
  query: LinesQuery,
  signal: AbortSignal,
): Promise<LinesReply> {
  if (log.report.logBytes - lineIndex.frontier.renderer.offset <= MAX_AWAITED_BYTES) {
    await lineIndex.waitUntil(log, () => false, signal);
  }
  // A line that was final before the read is final in the reply.
  const finalCount = lineIndex.frontier.lineCount;
  const lines = await selectLines(lineIndex, log, query, signal);
  const { frontier } = lineIndex, indexedBytes = frontier.renderer.offset;
  const isIndexed = indexedBytes >= log.report.logBytes;
  return {
    lines,
    total: isIndexed ? frontier.countAllLines() : null,
    final: finalCount,
    indexedBytes,
    logBytes: Math.max(log.report.logBytes, indexedBytes),
    discardedBytes: log.discardedRanges.reduce((sum, { start, end }) => sum + end - start, 0),
    fullScreen: isIndexed ? frontier.renderer.isFullScreen : null,
  };
}
