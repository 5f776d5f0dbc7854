import type { Update } from "../../client/update.ts";
import type {
  LineSearchQuery,
  LinesQuery,
  LinesReply,
  SearchReply,
  StepsReply,
  WireLine,
  WireStep,
} from "../../model/text_wire.ts";
import { toBytes } from "../../text/bytes.ts";
import type { LineBatch } from "../../text/rendering/line_batch.ts";
import { LineRenderer } from "../../text/rendering/line_renderer.ts";
import { compileSearchPattern, type LogSource } from "./log_source.ts";

/** When the retained lines span more output than this, the older half of them is discarded. */
const MAX_RETAINED_BYTES = 8 << 20;

type UnnumberedLine = Omit<WireLine, "line">;

function toUnnumberedLines(batch: LineBatch): UnnumberedLine[] {
  return batch.toLines().map((line) => ({ ...line, at: null }));
}

/** Renders a run's feed in the browser, for a Hanzo registry, which has no routes for rendered output. */
export class FeedLogSource implements LogSource {
  readonly #renderer = new LineRenderer({ styles: "emit" });
  readonly #steps: WireStep[] = [];
  #finalLines: UnnumberedLine[] = [];
  #discardedBytes = 0;

  /** Records `update` if it is output, a gap or a step. */
  addUpdate(update: Update): void {
    const renderer = this.#renderer;
    if (update.type === "step") {
      const { step, message } = update;
      this.#steps.push({ seq: this.#steps.length + 1, step, message, at: "", offset: renderer.offset });
    } else if (update.type === "output") this.#addLines(renderer.push(update.bytes));
    else if (update.type === "gap") {
      this.#addLines(
        renderer.push(update.size ? { gap: update.size } : toBytes("[runwatch: some output is missing]\n")),
      );
    }
  }

  getLines({ from = 1, offset, tail, limit = 200 }: LinesQuery): Promise<LinesReply> {
    const lines = this.#listLines(), logBytes = this.#renderer.offset;
    let start = from - 1;
    if (tail !== undefined) start = Math.max(0, lines.length - tail);
    else if (offset !== undefined) start = lines.findLastIndex(({ endOffset }) => endOffset <= offset) + 1;
    return Promise.resolve({
      lines: lines.slice(start, start + (tail ?? limit)).map((line, index) => ({ ...line, line: start + index + 1 })),
      total: lines.length,
      final: this.#finalLines.length,
      indexedBytes: logBytes,
      logBytes,
      discardedBytes: this.#discardedBytes,
      fullScreen: false,
    });
  }

  searchLines(query: LineSearchQuery): Promise<SearchReply> {
    const pattern = compileSearchPattern(query), { from = 1 } = query;
    const matches = this.#listLines().slice(from - 1).flatMap(({ text, offset }, index) => {
      const [match] = text.matchAll(pattern);
      return match
        ? [{ line: from + index, offset, text, start: match.index, end: match.index + match[0].length }]
        : [];
    });
    return Promise.resolve({ matches, next: null });
  }

  getSteps(after: number): Promise<StepsReply> {
    return Promise.resolve({ steps: this.#steps.slice(after), next: null });
  }

  #listLines(): UnnumberedLine[] {
    return this.#finalLines.concat(toUnnumberedLines(this.#renderer.peek()));
  }

  #addLines(batch: LineBatch): void {
    for (const line of toUnnumberedLines(batch)) this.#finalLines.push(line);
    const lines = this.#finalLines;
    if (lines.length < 2 || lines.at(-1)!.endOffset - this.#discardedBytes <= MAX_RETAINED_BYTES) return;
    const retainedLines = lines.slice(lines.length >> 1), gap = this.#discardedBytes = retainedLines[0].offset;
    this.#finalLines = [{ text: "", offset: 0, endOffset: gap, at: null, gap }, ...retainedLines];
  }
}
