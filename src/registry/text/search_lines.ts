import { compilePattern, findMatchingLines, type LinePattern } from "../../control/search/line_pattern.ts";
import { LongLineJoiner, type SearchBatch } from "../../control/search/long_line_joiner.ts";
import { runMatcher } from "../../control/text/run_matcher.ts";
import type { LineSearchQuery, SearchMatch, SearchReply } from "../../model/text_wire.ts";
import type { LineIndex } from "./line_index.ts";

const DEFAULT_MATCH_COUNT = 100, MAX_MATCH_COUNT = 1000;

/** A page ends after the first timeout if it has a match, and otherwise after the second. */
const MATCH_TIMEOUT_MS = 500, EMPTY_TIMEOUT_MS = 3000;

/** A longer line is cut to this length, in UTF-16 code units, of which the lead precedes the match. */
const MAX_TEXT_LENGTH = 1000, LEAD_LENGTH = 200;

/** Returns the range of the first match in each line of `text`. */
function locateMatches(pattern: RegExp, text: string): [start: number, end: number][] {
  return text.split("\n").map((line) => {
    const match = pattern.exec(line)!;
    return [match.index, match.index + match[0].length];
  });
}

function createExcerpt(text: string, start: number, end: number): Pick<SearchMatch, "text" | "start" | "end"> {
  const cutLength = text.length > MAX_TEXT_LENGTH ? Math.max(0, start - LEAD_LENGTH) : 0;
  return {
    text: text.slice(cutLength, cutLength + MAX_TEXT_LENGTH).toWellFormed(),
    start: start - cutLength,
    end: Math.min(end - cutLength, MAX_TEXT_LENGTH),
  };
}

/** Yields the lines to the end of the log, starting at or before line `from`, with each batch's first line number. */
async function* readSearchBatches(
  lineIndex: LineIndex,
  pattern: LinePattern,
  from: number,
  signal: AbortSignal,
): AsyncGenerator<SearchBatch & { firstLine: number }> {
  const joiner = new LongLineJoiner(pattern);
  let lineNumber = 1;
  for await (const rendered of lineIndex.readBatches(({ lineCount }) => lineCount + 1 >= from, { signal })) {
    lineNumber = rendered.firstLine;
    for (const searchBatch of joiner.push(rendered.batch)) {
      yield { ...searchBatch, firstLine: lineNumber };
      const { batch } = searchBatch;
      if (batch.count > 0) lineNumber += batch.count - Number(!batch.isTerminated(batch.count - 1));
    }
  }
  for (const searchBatch of joiner.end()) yield { ...searchBatch, firstLine: lineNumber };
}

/**
 * Returns one page of the lines that match `query`.
 *
 * @throws An error that maps to HTTP 400, if the pattern is invalid or too slow.
 */
export async function searchLines(
  lineIndex: LineIndex,
  query: LineSearchQuery,
  signal: AbortSignal,
): Promise<SearchReply> {
  const linePattern = compilePattern({ pattern: query.q, isLiteral: !query.regex, ignoresCase: query.ignoreCase });
  const startTime = performance.now();
  const from = Math.max(query.from ?? 1, 1), limit = Math.min(query.limit || DEFAULT_MATCH_COUNT, MAX_MATCH_COUNT);
  const matches: SearchMatch[] = [];
  for await (const { batch, pattern, firstLine } of readSearchBatches(lineIndex, linePattern, from, signal)) {
    const timeoutMs = matches.length > 0 ? MATCH_TIMEOUT_MS : EMPTY_TIMEOUT_MS;
    if (firstLine > from && performance.now() - startTime > timeoutMs) {
      return { matches, next: Math.max(firstLine, (matches.at(-1)?.line ?? 0) + 1) };
    }
    const matchingIndexes = new Set(await findMatchingLines(batch, pattern, signal));
    if (matchingIndexes.size === 0) continue;
    const found: Pick<SearchMatch, "line" | "offset" | "text">[] = [];
    let next: number | undefined;
    for (let index = 0, line = firstLine; index < batch.count && !next; line += Number(batch.isTerminated(index++))) {
      if (!matchingIndexes.has(index) || line < from || line === (found.at(-1) ?? matches.at(-1))?.line) continue;
      if (matches.length + found.length === limit) next = line;
      else found.push({ ...batch.getLine(index), line });
    }
    const texts = found.map(({ text }) => text).join("\n");
    const ranges = found.length > 0 ? await runMatcher(locateMatches, pattern.regex, texts, signal) : [];
    matches.push(
      ...found.map(({ line, offset, text }, index) => ({ line, offset, ...createExcerpt(text, ...ranges[index]) })),
    );
    if (next) return { matches, next };
  }
  return { matches, next: null };
}
