import { createElement } from "../dom.ts";
import type { LineRange } from "./line_store.ts";

/** The rows that are rendered beyond each edge of the viewport, and above it while following. */
const OVERSCAN_ROWS = 40, FOLLOWING_OVERSCAN_ROWS = 30;

/** The limit on the scroll range. Firefox ignores a height above 17 million pixels. */
const MAX_TRACK_PIXELS = 8_000_000;

/** A scroll that ends further than this from the rendered rows is a jump, as by the scrollbar. */
const MAX_RELATIVE_SCROLL_PIXELS = 4000;

/** Scrolling has ended once no scroll event has arrived for this long. */
const SCROLL_END_MS = 200;

/** Supplies the rows of a {@linkcode VirtualScroller}, which are numbered from 1. */
export interface RowProvider {
  getRowCount(): number;
  /** Returns one element for each row of `range`. `tailCount` is the length of a range at the end. */
  renderRows(range: LineRange, tailCount: number): HTMLElement[];
  onLayout(isAtEnd: boolean): void;
}

/**
 * A native scroll container for any number of rows of any height. It follows the last row until the user scrolls up.
 *
 * Its position is an anchor row, not `scrollTop`. The rows near the anchor are laid out normally, so scrolling among
 * them is exact. The others only contribute an estimated height, which is scaled down to `MAX_TRACK_PIXELS`.
 */
export class VirtualScroller {
  readonly #rows = createElement("div.rows");
  readonly #track = createElement("div.track", {}, this.#rows);
  readonly element = createElement("div.scroller", { tabIndex: 0, role: "region", ariaLabel: "Output" }, this.#track);
  readonly #provider: RowProvider;
  /** A row and its distance from the top of the viewport, or undefined while following. */
  #anchor: { row: number; top: number } | undefined;
  #firstRow = 1;
  /** The `scrollTop` last set or observed, or undefined if the container has been hidden since. */
  #knownScrollTop: number | undefined;
  #scrollEndTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(provider: RowProvider, signal: AbortSignal) {
    this.#provider = provider;
    this.element.addEventListener("scroll", () => this.#readUserScroll() && this.updateLayout());
    this.element.addEventListener("keydown", (event) => this.#scrollByKey(event));
    const scheduleLayout = () => requestAnimationFrame(() => signal.aborted || this.updateLayout());
    // Opening a `<details>` ancestor changes the intersection, but not always the size.
    for (const observer of [new ResizeObserver(scheduleLayout), new IntersectionObserver(scheduleLayout)]) {
      for (const target of [this.element, this.#rows]) observer.observe(target);
      signal.addEventListener("abort", () => observer.disconnect());
    }
  }

  get isFollowing(): boolean {
    return !this.#anchor;
  }

  followEnd(): void {
    this.#moveTo(undefined);
  }

  /** Stops following, and shows `row` in the upper part of the viewport unless it is already visible. */
  scrollToRow(row: number): void {
    const element = this.#getRowElement(row), { clientHeight } = this.element;
    const top = element ? this.#getViewportTop(element) : -1;
    const isVisible = top >= 0 && top + element!.offsetHeight <= clientHeight;
    this.#moveTo({ row, top: isVisible ? top : Math.round(clientHeight / 3) });
  }

  /** Scrolls `element`, which is inside a row, into the viewport. Unlike `scrollIntoView`, it moves no ancestor. */
  revealElement(element: Element): void {
    const container = this.element, frame = container.getBoundingClientRect(), box = element.getBoundingClientRect();
    if (box.left < frame.left + frame.width / 5 || box.right > frame.right) {
      container.scrollLeft += box.left - frame.left - frame.width / 2;
    }
    if (box.top >= frame.top && box.bottom <= frame.bottom) return;
    container.scrollTop += box.top - frame.top - frame.height / 3;
    this.updateLayout();
  }

  /** Gives the anchor the number `row`, after the rows have been renumbered. */
  renumberAnchor(row: number): void {
    if (this.#anchor) this.#anchor.row = row;
  }

  /** Renders the rows around the anchor, and positions them. */
  updateLayout(): void {
    const container = this.element;
    if (!container.checkVisibility()) return void (this.#knownScrollTop = undefined);
    // A scroll event may be pending. Moving the container in the DOM resets `scrollTop` to 0 without one.
    if (container.scrollTop > 0) this.#readUserScroll();
    const rowCount = this.#provider.getRowCount(), rowHeight = this.#getRowHeight(), anchor = this.#anchor;
    const visibleCount = Math.ceil(container.clientHeight / rowHeight);
    const tailCount = visibleCount + FOLLOWING_OVERSCAN_ROWS;
    if (anchor) anchor.row = Math.max(1, Math.min(anchor.row, rowCount));
    const margin = Math.max(OVERSCAN_ROWS, visibleCount);
    const first = this.#firstRow = Math.max(1, anchor ? anchor.row - margin : rowCount - tailCount + 1);
    const last = Math.min(rowCount, anchor ? anchor.row + visibleCount + margin : rowCount);
    this.#replaceRows(this.#provider.renderRows({ first, last, anchor: anchor?.row }, tailCount));

    const rowsHeight = this.#rows.offsetHeight, anchorElement = anchor && this.#getRowElement(anchor.row);
    const viewportTop = anchorElement ? anchorElement.offsetTop - anchor.top : Infinity;
    const driftedTop = container.scrollTop - viewportTop;
    // Setting `scrollTop` would interrupt a scroll in progress, so the rows move instead while there is room.
    const canDrift = this.#scrollEndTimer !== undefined && first > 1 && last < rowCount && driftedTop > 0 &&
      driftedTop + rowsHeight < this.#track.offsetHeight;
    if (canDrift) this.#rows.style.top = `${driftedTop}px`;
    else {
      const estimatedHeight = Math.min(rowHeight, MAX_TRACK_PIXELS / rowCount);
      const rowsTop = Math.round((first - 1) * estimatedHeight);
      const trackHeight = rowsTop + rowsHeight + Math.round((rowCount - last) * estimatedHeight);
      this.#rows.style.top = `${rowsTop}px`;
      this.#track.style.height = `${trackHeight}px`;
      const scrollTop = Math.min(rowsTop + viewportTop, trackHeight);
      if (Math.abs(container.scrollTop - scrollTop) >= 1) container.scrollTop = scrollTop;
      if (anchorElement) anchor.top = this.#getViewportTop(anchorElement);
    }
    this.#knownScrollTop = container.scrollTop;
    this.#provider.onLayout(this.#isAtEnd());
  }

  #moveTo(anchor: { row: number; top: number } | undefined): void {
    clearTimeout(this.#scrollEndTimer);
    [this.#anchor, this.#knownScrollTop, this.#scrollEndTimer] = [anchor, undefined, undefined];
    this.updateLayout();
  }

  #isAtEnd(): boolean {
    const { scrollHeight, clientHeight, scrollTop } = this.element;
    return scrollHeight - clientHeight - scrollTop < 2;
  }

  #getRowHeight(): number {
    return parseFloat(getComputedStyle(this.#rows).lineHeight);
  }

  #getRowElement(row: number): HTMLElement | undefined {
    return this.#rows.children[row - this.#firstRow] as HTMLElement | undefined;
  }

  #getViewportTop(row: HTMLElement): number {
    return this.#rows.offsetTop + row.offsetTop - this.element.scrollTop;
  }

  /** Leaves the rows that remain in place, which preserves a selection in them. */
  #replaceRows(rows: HTMLElement[]): void {
    const retainedRows = new Set<Element>(rows);
    for (const row of [...this.#rows.children]) if (!retainedRows.has(row)) row.remove();
    let nextRow = this.#rows.firstElementChild;
    for (const row of rows) {
      if (row === nextRow) nextRow = row.nextElementSibling;
      else this.#rows.insertBefore(row, nextRow);
    }
  }

  /** Moves the anchor if the user has scrolled, and returns whether that is so. */
  #readUserScroll(): boolean {
    const { scrollTop } = this.element;
    if (this.#knownScrollTop === undefined || scrollTop === this.#knownScrollTop) return false;
    if (!this.element.checkVisibility()) return false;
    this.#knownScrollTop = scrollTop;
    this.#anchor = this.#isAtEnd() ? undefined : this.#findTopRow();
    clearTimeout(this.#scrollEndTimer);
    this.#scrollEndTimer = setTimeout(() => {
      this.#scrollEndTimer = undefined;
      this.updateLayout();
    }, SCROLL_END_MS);
    return true;
  }

  #findTopRow(): { row: number; top: number } {
    const { scrollTop, scrollHeight, clientHeight } = this.element, rows = [...this.#rows.children] as HTMLElement[];
    const offset = scrollTop - this.#rows.offsetTop, excess = offset - this.#rows.offsetHeight;
    if (scrollTop <= 0) return { row: 1, top: this.#firstRow === 1 ? -offset + (rows[0]?.offsetTop ?? 0) : 0 };
    if (offset >= 0 && excess < 0) {
      const index = Math.max(0, rows.findLastIndex((row) => row.offsetTop <= offset));
      return { row: this.#firstRow + index, top: this.#getViewportTop(rows[index]) };
    }
    const distance = offset < 0 ? offset : excess, rowHeight = this.#getRowHeight();
    const row = Math.abs(distance) <= MAX_RELATIVE_SCROLL_PIXELS
      ? this.#firstRow + (offset < 0 ? 0 : rows.length) + distance / rowHeight
      : 1 + scrollTop / (scrollHeight - clientHeight) * (this.#provider.getRowCount() - clientHeight / rowHeight);
    return { row: Math.round(row), top: 0 };
  }

  /** Handles the scroll keys explicitly, because new output interrupts native smooth scrolling. */
  #scrollByKey(event: KeyboardEvent): void {
    const rowHeight = this.#getRowHeight(), pageHeight = this.element.clientHeight - rowHeight;
    const distance =
      { ArrowUp: -rowHeight, ArrowDown: rowHeight, PageUp: -pageHeight, PageDown: pageHeight }[event.key];
    if (!distance || event.shiftKey) return;
    event.preventDefault();
    this.element.scrollTop += distance;
    if (this.#readUserScroll()) this.updateLayout();
  }
}
