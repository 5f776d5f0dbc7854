import type { LinesQuery, LinesReply, WireLine } from "../../model/text_wire.ts";
import { type TaskContext, ThrottledTask } from "../throttled_task.ts";
import type { LogSource } from "./log_source.ts";

/** Lines are prefetched within the first distance of the rendered ones, and evicted beyond the second. */
const PREFETCH_LINES = 100, RETAINED_LINES = 500;

/** A seek loads this many lines on each side of its target, which fills a view of ordinary height. */
const SEEK_LINES = 80;

const REFRESH_PAUSE_MS = 100;

/** The lines that a view displays. */
export interface LineRange {
  first: number;
  last: number;
  /** The line that must keep its position when the numbering changes. Undefined while following the end. */
  anchor?: number;
}

/** Receives the changes of a {@linkcode LineStore}. */
export interface LineStoreListener {
  onChange(): void;
  /** The line that was `LineRange.anchor` now has the number `anchor`. */
  onAnchorMove(anchor: number): void;
  /** Output has been discarded, so the line numbers that were read before are invalid. */
  onDiscard(): void;
}

/** A bounded cache of the lines of a log around those that are displayed. */
export class LineStore {
  /** The number of lines that can be displayed. It is a lower bound until the log is indexed. */
  lineCount = 0;
  /** False while the lines are the tail of a log that is not yet indexed. They then have temporary numbers from 1. */
  isNumbered = true;
  /** The log's state in the latest reply. */
  state: Omit<LinesReply, "lines"> | undefined;
  readonly #source: LogSource;
  readonly #listener: LineStoreListener;
  readonly #signal: AbortSignal;
  readonly #refreshTask: ThrottledTask;
  readonly #loadTask: ThrottledTask;
  /** A line is current while the log has at most `validBytes`. */
  readonly #entries = new Map<number, { line: WireLine; validBytes: number }>();
  #range: LineRange = { first: 1, last: 0 };
  #tailCount = SEEK_LINES;
  #expectedBytes = 0;

  constructor(source: LogSource, listener: LineStoreListener, context: TaskContext) {
    this.#source = source;
    this.#listener = listener;
    this.#signal = context.signal;
    this.#refreshTask = new ThrottledTask(() => this.#refreshEnd(), REFRESH_PAUSE_MS, context);
    this.#loadTask = new ThrottledTask(() => this.#loadMissingLines(), 0, context);
  }

  /** Returns line `number` if it is loaded. */
  getLine(number: number): WireLine | undefined {
    return this.#entries.get(number)?.line;
  }

  /** Loads the lines of `range` in the background. `tailCount` is how many lines are displayed while following. */
  setRange(range: LineRange, tailCount: number): void {
    const isOutdated = range.anchor === undefined && this.#range.anchor !== undefined;
    [this.#range, this.#tailCount] = [range, tailCount];
    if (isOutdated) this.refreshLines();
    for (const number of this.#entries.keys()) {
      if (number < range.first - RETAINED_LINES || number > range.last + RETAINED_LINES) this.#entries.delete(number);
    }
    if (this.#findMissingRange(0)) this.#loadTask.requestCall();
  }

  /** Reads the end of the log again, and repeats that until the log has `expectedBytes`. */
  refreshLines(expectedBytes = 0): Promise<void> {
    this.#expectedBytes = Math.max(this.#expectedBytes, expectedBytes);
    return this.#refreshTask.requestCall();
  }

  /** Loads the line that `target` selects, and returns its number, or that of the last line if there is none. */
  async seekLine(target: { from: number } | { offset: number }, signal: AbortSignal): Promise<number> {
    const isLoaded = "from" in target && this.isNumbered && this.#entries.has(target.from);
    if (isLoaded) return target.from;
    const query: LinesQuery = "from" in target
      ? { from: Math.max(1, target.from - SEEK_LINES), limit: 2 * SEEK_LINES + 1 }
      : { ...target, limit: 1 };
    let reply = await this.#source.getLines(query, signal);
    // A reply of large lines can end before the target.
    const lastLine = reply.lines.at(-1)?.line ?? 0;
    if ("from" in target && lastLine < target.from && target.from <= (reply.total ?? Infinity)) {
      reply = await this.#source.getLines(target, signal);
    }
    signal.throwIfAborted();
    if (!this.isNumbered || this.#isRenumbered(reply)) this.#resetNumbering(reply, true);
    this.#storeReply(reply);
    return Math.max(1, Math.min("from" in target ? target.from : reply.lines[0]?.line ?? Infinity, this.lineCount));
  }

  #isRenumbered({ discardedBytes }: LinesReply): boolean {
    return discardedBytes > (this.state?.discardedBytes ?? Infinity);
  }

  #resetNumbering(reply: LinesReply, isNumbered: boolean): void {
    if (this.#isRenumbered(reply)) this.#listener.onDiscard();
    this.#entries.clear();
    [this.isNumbered, this.lineCount, this.state] = [isNumbered, 0, undefined];
  }

  #storeReply({ lines, ...state }: LinesReply): void {
    const { logBytes, final, total } = state;
    for (const [index, line] of lines.entries()) {
      const number = line.line ?? index + 1;
      if ((this.#entries.get(number)?.validBytes ?? 0) > logBytes) continue;
      this.#entries.set(number, { line, validBytes: line.line && line.line <= final ? Infinity : logBytes });
    }
    // Concurrent replies can arrive out of order.
    if (logBytes < (this.state?.logBytes ?? 0)) return;
    this.state = state;
    if (!this.isNumbered) this.lineCount = lines.length;
    else this.lineCount = total ?? Math.max(this.lineCount, final, lines.at(-1)?.line ?? 0);
  }

  async #refreshEnd(): Promise<void> {
    const isFollowing = this.#range.anchor === undefined;
    const reply = await this.#source.getLines({ tail: isFollowing ? this.#tailCount : 0 }, this.#signal);
    const { anchor } = this.#range, isIndexed = reply.total !== null;
    if (anchor === undefined && isFollowing) {
      const isNumbered = reply.lines[0]?.line !== null;
      if (!isNumbered || !this.isNumbered || this.#isRenumbered(reply)) this.#resetNumbering(reply, isNumbered);
      this.#storeReply(reply);
    } else if (anchor !== undefined && (this.isNumbered ? this.#isRenumbered(reply) : isIndexed)) {
      await this.#renumberAround(anchor);
    } else if (!this.isNumbered) this.state = { ...reply, total: null };
    else if (!this.#isRenumbered(reply)) this.#storeReply({ ...reply, lines: [] });
    this.#listener.onChange();
    const isIncomplete = !isIndexed || !this.isNumbered || reply.logBytes < this.#expectedBytes;
    if (isIncomplete) this.#refreshTask.requestCall();
  }

  /** Finds the new number of line `anchor` by its log offset, which does not change. */
  async #renumberAround(anchor: number): Promise<void> {
    const line = this.getLine(anchor);
    const reply = await this.#source.getLines(line ? { offset: line.offset } : { from: anchor }, this.#signal);
    if (this.isNumbered && !this.#isRenumbered(reply)) return;
    this.#resetNumbering(reply, true);
    this.#listener.onAnchorMove(reply.lines[0]?.line ?? Infinity);
    this.#storeReply(reply);
  }

  #findMissingRange(marginLines: number): { from: number; limit: number } | undefined {
    if (!this.isNumbered || !this.state) return undefined;
    let first = Math.max(1, this.#range.first - marginLines);
    let last = Math.min(this.#range.last + marginLines, this.lineCount);
    const isCurrent = (number: number) => (this.#entries.get(number)?.validBytes ?? -1) >= this.state!.logBytes;
    while (first <= last && isCurrent(first)) first++;
    while (first <= last && isCurrent(last)) last--;
    return first <= last ? { from: first, limit: last - first + 1 } : undefined;
  }

  async #loadMissingLines(): Promise<void> {
    const query = this.#findMissingRange(0) && this.#findMissingRange(PREFETCH_LINES);
    if (!query) return;
    const reply = await this.#source.getLines(query, this.#signal);
    if (!this.isNumbered || reply.discardedBytes !== this.state?.discardedBytes) return await this.refreshLines();
    const hasGrown = reply.logBytes > this.state.logBytes;
    // Only a refresh moves the end of the log, since its reply also has the lines there.
    this.#storeReply(hasGrown ? { ...this.state, lines: reply.lines } : reply);
    if (hasGrown) this.refreshLines();
    if (reply.lines.length === 0) await this.refreshLines();
    this.#listener.onChange();
  }
}
