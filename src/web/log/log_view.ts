import { createChildController } from "../../client/child_controller.ts";
import type { WireLine, WireStep } from "../../model/text_wire.ts";
import { createElement, createIconButton, setText } from "../dom.ts";
import type { TaskContext } from "../throttled_task.ts";
import { COLLAPSED_LENGTH, createLineElement, type OutputColors } from "./line_element.ts";
import { type LineRange, LineStore } from "./line_store.ts";
import type { LogSource } from "./log_source.ts";
import { VirtualScroller } from "./virtual_scroller.ts";

/** Of more consecutive steps than this, only the last are shown between two lines. */
const MAX_INLINE_STEPS = 20;

/** The lines that a link refers to. */
export interface SelectedLineRange {
  first: number;
  last: number;
}

/** How the page's address refers to lines. */
export interface LineLinks {
  /** The selection in the address when the view opened. */
  initialSelection: SelectedLineRange | undefined;
  getUrl(selection: SelectedLineRange | undefined): string;
}

/** The lines that a search has found. */
export interface SearchHighlight {
  pattern: RegExp;
  lines: ReadonlySet<number>;
  currentLine: number | undefined;
}

interface RenderedRow {
  element: HTMLElement;
  /** It changes whenever the row's content does. */
  key: string;
}

export interface LogViewOptions {
  /** Undefined if lines cannot be linked to. */
  links: LineLinks | undefined;
  /** Called after the store has changed. */
  onChange(): void;
  /** Called when discarded output has changed the line numbers. */
  onRenumber(): void;
}

/** Displays a log of any size as numbered lines, of which only those near the viewport are loaded. */
export class LogView {
  readonly element: HTMLElement;
  readonly store: LineStore;
  /** The lines that the user has selected by their numbers. */
  selection: SelectedLineRange | undefined;
  readonly #scroller: VirtualScroller;
  readonly #links: LineLinks | undefined;
  readonly #context: TaskContext;
  readonly #placeholder = createElement("p.placeholder");
  readonly #latestButton = createIconButton("down", "Latest output", () => this.#followOutput());
  #rows = new Map<number, RenderedRow>();
  readonly #expandedOffsets = new Set<number>();
  #steps: readonly WireStep[] = [];
  #highlight: SearchHighlight | undefined;
  #seekController: AbortController | undefined;

  constructor(source: LogSource, { links, onChange, onRenumber }: LogViewOptions, context: TaskContext) {
    this.#links = links;
    this.#context = context;
    this.store = new LineStore(source, {
      onChange: () => {
        this.updateLayout();
        onChange();
      },
      onAnchorMove: (anchor) => this.#scroller.renumberAnchor(anchor),
      onDiscard: () => {
        if (this.selection) this.selectLines(undefined);
        onRenumber();
      },
    }, context);
    this.#scroller = new VirtualScroller({
      getRowCount: () => this.store.lineCount,
      renderRows: (range, tailCount) => this.#renderRows(range, tailCount),
      onLayout: (isAtEnd) => this.#latestButton.hidden = isAtEnd,
    }, context.signal);
    Object.assign(this.#latestButton, { className: "latest", hidden: true });
    this.element = createElement("div.log", {}, this.#scroller.element, this.#placeholder, this.#latestButton);
    this.#scroller.element.addEventListener("click", (event) => this.#handleClick(event));
    this.#scroller.element.addEventListener("keydown", (event) => this.#handleKey(event));
  }

  get isFollowing(): boolean {
    return this.#scroller.isFollowing;
  }

  focus(): void {
    this.#scroller.element.focus({ preventScroll: true });
  }

  /** Renders the view again. Call it after the view has been shown, moved or restyled. */
  updateLayout(): void {
    this.#placeholder.hidden = !this.store.state || this.store.lineCount > 0;
    this.#scroller.updateLayout();
  }

  /** Sets the text that is displayed while the log is empty. */
  setPlaceholder(text: string): void {
    setText(this.#placeholder, text);
  }

  /** Shows `steps`, which are ordered by offset, between the lines. */
  setSteps(steps: readonly WireStep[]): void {
    this.#steps = steps;
    this.updateLayout();
  }

  setHighlight(highlight: SearchHighlight | undefined): void {
    this.#highlight = highlight;
    this.updateLayout();
  }

  /** Marks the lines of `selection`, and puts them in the page's address. */
  selectLines(selection: SelectedLineRange | undefined): void {
    this.selection = selection;
    if (this.#links) history.replaceState(history.state, "", this.#links.getUrl(selection));
  }

  /** Scrolls to the line that `target` selects and returns its number, or undefined if a later call superseded it. */
  async showLine(target: { from: number } | { offset: number }): Promise<number | undefined> {
    this.#seekController?.abort();
    const { signal } = this.#seekController = createChildController(this.#context.signal);
    try {
      const number = await this.store.seekLine(target, signal);
      this.#scroller.scrollToRow(number);
      const mark = this.#rows.get(number)?.element.querySelector("mark");
      if (mark) this.#scroller.revealElement(mark);
      if (this.store.state?.total === null) this.store.refreshLines();
      return number;
    } catch (error) {
      if (!signal.aborted) this.#context.onError(error);
    }
  }

  #followOutput(): void {
    this.#seekController?.abort();
    this.#scroller.followEnd();
    this.focus();
  }

  #handleKey(event: KeyboardEvent): void {
    if (event.key === "Home") this.showLine({ from: 1 });
    else if (event.key === "End") this.#followOutput();
    else if (event.key === "Escape" && this.selection) {
      this.selectLines(undefined);
      this.updateLayout();
    } else return;
    event.preventDefault();
  }

  #handleClick(event: MouseEvent): void {
    const target = event.target as HTMLElement;
    const number = Number(target.closest<HTMLElement>(".row")?.dataset.line), { selection } = this;
    if (target.matches(".expand")) {
      this.#expandedOffsets.add(this.store.getLine(number)!.offset);
      this.focus();
    } else if (target.matches(".number[href]") && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      const origin = event.shiftKey && selection ? selection.first : number;
      const isDeselected = selection?.first === number && selection.last === number;
      this.selectLines(isDeselected ? undefined : { first: Math.min(origin, number), last: Math.max(origin, number) });
    } else return;
    this.#scroller.scrollToRow(number);
  }

  #renderRows(range: LineRange, tailCount: number): HTMLElement[] {
    const { store, selection } = this, previousRows = this.#rows;
    store.setRange(range, tailCount);
    this.element.style.setProperty("--digits", String(Math.max(3, String(store.lineCount).length)));
    const { color, backgroundColor } = getComputedStyle(this.element), colors = { color, backgroundColor };
    this.#rows = new Map();
    for (let number = range.first; number <= range.last; number++) {
      const row = this.#renderRow(number, colors, previousRows.get(number));
      row.element.classList.toggle("selected", !!selection && number >= selection.first && number <= selection.last);
      row.element.classList.toggle("current", number === this.#highlight?.currentLine);
      this.#rows.set(number, row);
    }
    return Array.from(this.#rows.values(), ({ element }) => element);
  }

  #renderRow(number: number, colors: OutputColors, previousRow: RenderedRow | undefined): RenderedRow {
    const line = this.store.getLine(number), highlight = this.#highlight;
    if (!line) return previousRow?.key === "" ? previousRow : { element: createElement("div.row.loading"), key: "" };
    const pattern = line.line && highlight?.lines.has(number) ? highlight.pattern : undefined;
    const steps = this.#listStepsBefore(line, this.store.getLine(number - 1));
    const isExpanded = this.#expandedOffsets.has(line.offset) ||
      (!!pattern && number === highlight!.currentLine && line.text.search(pattern) > COLLAPSED_LENGTH / 2);
    const key = [line.line, line.offset, line.endOffset, line.text.length, line.at, steps.length, pattern, isExpanded]
      .concat(colors.color, colors.backgroundColor).join();
    if (previousRow?.key === key) return previousRow;
    const url = line.line ? this.#links?.getUrl({ first: number, last: number }) : undefined;
    const element = createLineElement(line, { steps, url, pattern, isExpanded, colors });
    element.dataset.line = String(number);
    return { element, key };
  }

  #listStepsBefore(line: WireLine, previousLine: WireLine | undefined): WireStep[] {
    const start = this.#countStepsBefore(previousLine?.endOffset ?? line.offset);
    const end = this.#countStepsBefore(line.endOffset);
    return this.#steps.slice(Math.max(start, end - MAX_INLINE_STEPS), end);
  }

  #countStepsBefore(offset: number): number {
    let low = 0;
    for (let high = this.#steps.length; low < high;) {
      const middle = low + high >> 1;
      if (this.#steps[middle].offset < offset) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
