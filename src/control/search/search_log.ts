import { toText } from "../../text/bytes.ts";
import type { AbortOptions } from "../control_context.ts";
import { createLogRenderer, renderChunk } from "../text/log_renderer.ts";
import { readCooperatively, type TextSource } from "../text/text_source.ts";
import { findMatchingLines, type LinePattern } from "./line_pattern.ts";
import { LongLineJoiner, type SearchBatch } from "./long_line_joiner.ts";
import { PlainLineSkipper } from "./plain_line_skipper.ts";

/** A line that matched, or is the context of one. */
export interface FoundLine {
  /** Its number in the output of `logs --plain`, from 1. */
  line: number;
  /** The log offset at which it starts. */
  offset: number;
  text: string;
  isMatch: boolean;
}

/** Options of {@linkcode searchLog}. */
export interface SearchLogOptions extends AbortOptions {
  /** The number of lines to include before and after each match. Default: 0. */
  contextLines?: number;
  /** The numbers of lines before and after each match, if they differ. Default: `contextLines`. */
  beforeLines?: number;
  afterLines?: number;
}

/** Yields the lines of `source`, or the number of consecutive lines that cannot match `pattern` or be context. */
async function* renderCandidates(
  source: TextSource,
  pattern: LinePattern,
  contextLines: number,
  signal?: AbortSignal,
): AsyncGenerator<SearchBatch | number> {
  const { layout } = source, renderer = createLogRenderer(layout, {});
  const skipper = pattern.literal && new PlainLineSkipper(renderer, layout, pattern.literal, contextLines);
  const joiner = new LongLineJoiner(pattern);
  for await (const chunk of readCooperatively(source, { signal })) {
    for (const batch of skipper ? skipper.push(chunk) : renderChunk(renderer, layout, chunk)) {
      if (typeof batch === "number") yield batch;
      else yield* joiner.push(batch);
    }
  }
  for (const batch of skipper?.flush() ?? []) yield* joiner.push(batch);
  yield* joiner.push(renderer.end());
  yield* joiner.end();
}

/** Yields the lines of `source` that match `pattern`, with their context, in order and in bounded memory. */
export async function* searchLog(
  source: TextSource,
  pattern: LinePattern,
  options: SearchLogOptions = {},
): AsyncGenerator<FoundLine[]> {
  const { contextLines = 0, beforeLines = contextLines, afterLines = contextLines, signal } = options;
  let lineNumber = 1, lastMatchNumber = -Infinity, precedingLines: FoundLine[] = [];
  for await (const candidates of renderCandidates(source, pattern, Math.max(beforeLines, afterLines), signal)) {
    if (typeof candidates === "number") {
      lineNumber += candidates;
      precedingLines = [];
      continue;
    }
    const { batch } = candidates;
    const matchIndexes = await findMatchingLines(batch, candidates.pattern, signal), foundLines: FoundLine[] = [];
    // If many lines match, decoding them together is several times faster.
    const texts = matchIndexes.length > batch.count / 8 ? toText(batch.bytes).split("\n") : undefined;
    for (let index = 0, matchCount = 0; index < batch.count; lineNumber += Number(batch.isTerminated(index++))) {
      const distance = (matchIndexes[matchCount] ?? batch.count) - index, isMatch = distance === 0;
      const followsMatch = lineNumber <= lastMatchNumber + afterLines && afterLines > 0;
      if (distance > beforeLines && !followsMatch) continue;
      // A later window of a line that has already matched.
      if (lineNumber === lastMatchNumber) {
        matchCount += Number(isMatch);
        continue;
      }
      const offset = batch.getOffset(index), text = texts?.[index] ?? batch.getLine(index).text;
      if (precedingLines.at(-1)?.line === lineNumber) precedingLines.pop();
      precedingLines.push({ line: lineNumber, offset, text, isMatch });
      if (isMatch) [lastMatchNumber, matchCount] = [lineNumber, matchCount + 1];
      if (!isMatch && !followsMatch) continue;
      for (let count = Math.min(precedingLines.length, 1 + beforeLines); count > 0; count--) {
        foundLines.push(precedingLines[precedingLines.length - count]);
      }
      precedingLines = [];
    }
    precedingLines = precedingLines.slice(-beforeLines);
    if (foundLines.length > 0) yield foundLines;
  }
}
