import { toText } from "../../text/bytes.ts";
import type { LineBatch } from "../../text/rendering/line_batch.ts";
import { LineWriter } from "../../text/rendering/line_writer.ts";
import type { AbortOptions } from "../control_context.ts";
import type { RunController, WaitOptions } from "../run_controller.ts";
import { EchoFilter } from "./echo_filter.ts";
import { createLogRenderer, renderChunk } from "./log_renderer.ts";
import { OutputFollower } from "./output_follower.ts";
import { runMatcher } from "./run_matcher.ts";

/** The text that matched, and the log offset after the line in which it ends. */
export interface PatternMatch {
  match: string;
  nextOffset: number;
}

/** Options of {@linkcode waitForPattern}. */
export interface WaitForPatternOptions extends AbortOptions {
  /** Only text written after this log offset is matched. Default: the start of the attempt. */
  afterOffset?: number;
  /** Aborts only a match that is slow. Default: `signal`. */
  matchSignal?: AbortSignal;
  echo?: WaitOptions["echo"];
}

/** The longest match over several lines that is guaranteed to be found, in UTF-16 code units. */
const MAX_MATCH_LENGTH = 64 << 10;

/** After this long without output, an unfinished line counts as complete. */
const PAUSE_MS = 500;

/** The assertions whose result at the end of the text can change with the next character. */
const END_ASSERTION = /(?<!\\)(?:\\\\)*(?:\$|\\[bB]|\(\?[!=])/;

function findFirstMatch(pattern: RegExp, text: string): [start: number, end: number] | null {
  const match = pattern.exec(text);
  return match && [match.index, match.index + match[0].length];
}

/** Consecutive lines as one string, with the log offset after each line. */
class MatchWindow {
  text = "";
  /** For each line feed in `text`, and then for an unfinished last line. */
  endOffsets: number[] = [];

  addBatch(batch: LineBatch, filterText: (text: string) => string): this {
    if (batch.count > 0 && this.text && !this.text.endsWith("\n")) this.endOffsets.pop();
    this.text += filterText(toText(batch.bytes));
    for (let index = 0; index < batch.count; index++) {
      if (batch.isTerminated(index) || index === batch.count - 1) this.endOffsets.push(batch.getEndOffset(index));
    }
    return this;
  }

  clone(): MatchWindow {
    return Object.assign(new MatchWindow(), { text: this.text, endOffsets: [...this.endOffsets] });
  }

  /** Drops old text, at a line start if there is one, so that `^` does not match in the middle of a line. */
  trimText(): void {
    const excessLength = this.text.length - MAX_MATCH_LENGTH;
    if (excessLength <= MAX_MATCH_LENGTH) return;
    this.text = this.text.slice(this.text.lastIndexOf("\n", excessLength) + 1 || excessLength)
      .slice(-2 * MAX_MATCH_LENGTH);
    this.endOffsets = this.endOffsets.slice(-countLines(this.text));
  }

  async findMatch(pattern: RegExp, signal?: AbortSignal): Promise<PatternMatch & { isAtEnd: boolean } | undefined> {
    const range = this.text ? await runMatcher(findFirstMatch, pattern, this.text, signal) : null;
    // The position after the last line feed is not a line yet.
    if (!range || (range[0] === this.text.length && this.text.endsWith("\n"))) return undefined;
    const lineIndex = countLines(this.text.slice(0, Math.max(range[1], range[0] + 1))) - 1;
    const isAtEnd = range[1] === this.text.length && !this.text.endsWith("\n");
    return { match: this.text.slice(...range), nextOffset: this.endOffsets[lineIndex], isAtEnd };
  }
}

function countLines(text: string): number {
  let count = 1;
  for (let index = 0; (index = text.indexOf("\n", index) + 1) > 0 && index < text.length;) count++;
  return count;
}

/**
 * Resolves to the first match of `pattern` in the text that the attempt shows, including text that is later
 * overwritten, or to undefined if the attempt ends without one.
 */
export async function waitForPattern(
  run: RunController,
  pattern: RegExp,
  { afterOffset = 0, echo = { text: "" }, signal, matchSignal = signal }: WaitForPatternOptions = {},
): Promise<PatternMatch | undefined> {
  pattern = new RegExp(pattern, pattern.flags.replace(/[gy]/g, ""));
  const offset = Math.max(afterOffset, run.logStart), layout = { ...run.layout, attempts: [] };
  const finishedLines = new MatchWindow(), echoFilter = new EchoFilter(echo);
  const consumeLines = (text: string): string => echoFilter.consumeLines(text);
  const previewLines = (text: string): string => echoFilter.previewLines(text);
  const overwriteWriter = new LineWriter(false), renderer = createLogRenderer(layout, { offset, overwriteWriter });
  let pauseTimeoutMs = Infinity;
  await using follower = new OutputFollower(run, offset, signal);
  while (true) {
    const chunk = await follower.readChunk(pauseTimeoutMs), overwrittenLines = new MatchWindow();
    const batches = chunk === "timeout"
      ? []
      : chunk === "end"
      ? [renderer.end()]
      : renderChunk(renderer, layout, chunk);
    for (const batch of batches) {
      overwrittenLines.addBatch(overwriteWriter.batch, (text) => echoFilter.previewEachLine(text));
      overwriteWriter.batch.clear();
      finishedLines.addBatch(batch, consumeLines);
    }

    const shownLines = chunk === "end" ? finishedLines : finishedLines.clone().addBatch(renderer.peek(), previewLines);
    const shownMatch = await shownLines.findMatch(pattern, matchSignal);
    const isPending = shownMatch?.isAtEnd && typeof chunk !== "string" && END_ASSERTION.test(pattern.source);
    const [first] = [isPending ? undefined : shownMatch, await overwrittenLines.findMatch(pattern, matchSignal)]
      .filter((match) => match !== undefined).sort((a, b) => a.nextOffset - b.nextOffset);
    if (first) return { match: first.match, nextOffset: first.nextOffset };
    if (chunk === "end") return undefined;

    pauseTimeoutMs = isPending && renderer.offset >= run.report.logBytes ? PAUSE_MS : Infinity;
    finishedLines.trimText();
  }
}
