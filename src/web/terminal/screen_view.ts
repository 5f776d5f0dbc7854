import type { Terminal } from "@xterm/xterm";
import type { ScreenReply } from "../../model/text_wire.ts";
import { createElement } from "../dom.ts";
import type { TaskContext } from "../throttled_task.ts";
import { applyTheme, openTerminal } from "./open_terminal.ts";
import { ScreenFollower } from "./screen_follower.ts";

/** A screen that is too wide at this font size scrolls sideways. */
const MIN_FONT_PIXELS = 7;

/** The width of a monospace character, as a fraction of the font size. */
const CHARACTER_WIDTH = 0.61;

/** Displays a run's screen at the size of its terminal, with the font scaled down to fit the view's width. */
export class ScreenView {
  readonly element = createElement("div.screen-view", {
    tabIndex: 0,
    role: "region",
    ariaLabel: "Screen",
    hidden: true,
  });
  readonly follower: ScreenFollower;
  readonly #terminal: Terminal;
  #onInput: ((text: string) => void) | undefined;
  #revealedScrollTop = 0;

  constructor(root: ShadowRoot, getScreen: () => Promise<ScreenReply>, context: TaskContext) {
    const { terminal, screen } = openTerminal(root);
    this.#terminal = terminal;
    this.follower = new ScreenFollower(terminal, getScreen, context);
    this.element.append(screen);
    this.element.onclick = () => this.#onInput && !terminal.hasSelection() && terminal.focus();
    terminal.attachCustomKeyEventHandler((event) => this.#shouldSendKey(event));
    terminal.attachCustomWheelEventHandler(() => !!this.#onInput || terminal.buffer.active.type === "normal");
    // A sequence that sets several modes at once can still enable focus reports.
    terminal.onData((text) => text !== "\x1b[I" && text !== "\x1b[O" && this.#onInput?.(text));
    const scheduleLayout = () => requestAnimationFrame(() => context.signal.aborted || this.updateLayout());
    terminal.onResize(scheduleLayout);
    terminal.onCursorMove(() => this.#revealCursor());
    const observer = new ResizeObserver(scheduleLayout);
    observer.observe(this.element);
    context.signal.addEventListener("abort", () => observer.disconnect());
    this.setInputHandler(undefined);
  }

  /** Sends what the user types to `onInput`, or makes the terminal read-only if that is undefined. */
  setInputHandler(onInput: ((text: string) => void) | undefined): void {
    const terminal = this.#terminal, canType = onInput !== undefined;
    this.#onInput = onInput;
    terminal.options = { disableStdin: !canType, cursorInactiveStyle: canType ? "outline" : "none" };
    this.element.tabIndex = canType ? -1 : 0;
    Object.assign(terminal.textarea!, {
      tabIndex: canType ? 0 : -1,
      inputMode: canType ? "text" : "none",
      ariaLabel: canType ? "Terminal input" : "Selected output",
    });
  }

  setVisible(isVisible: boolean): void {
    this.element.hidden = !isVisible;
    this.follower.setActive(isVisible);
    this.updateLayout();
  }

  focus(): void {
    (this.#onInput ? this.#terminal : this.element).focus();
  }

  dispose(): void {
    this.#terminal.dispose();
  }

  /** Returns the selection, or else the screen's text. */
  getText(): string {
    const terminal = this.#terminal, { active } = terminal.buffer;
    if (terminal.hasSelection()) return terminal.getSelection();
    const getRowText = (_: unknown, row: number) => active.getLine(active.baseY + row)!.translateToString(true);
    return `${Array.from({ length: terminal.rows }, getRowText).join("\n").trimEnd()}\n`;
  }

  /** Applies the view's width and theme. */
  updateLayout(): void {
    if (!this.element.checkVisibility()) return;
    applyTheme(this.#terminal, this.element);
    const { fontSize, paddingLeft } = getComputedStyle(this.element);
    const width = this.element.clientWidth - 2 * parseFloat(paddingLeft);
    const fittingSize = Math.floor(10 * width / this.#terminal.cols / CHARACTER_WIDTH) / 10;
    this.#terminal.options.fontSize = Math.min(parseFloat(fontSize), Math.max(MIN_FONT_PIXELS, fittingSize));
    this.#revealCursor();
  }

  /** Scrolls a screen that is taller than the view to the cursor's row, unless the user is reading another part. */
  #revealCursor(): void {
    const { element } = this, { rows, buffer } = this.#terminal;
    if (!this.#onInput && element.scrollTop !== this.#revealedScrollTop) return;
    const rowHeight = element.scrollHeight / rows, top = (buffer.active.cursorY - 1) * rowHeight;
    element.scrollTop = Math.max(top + 3 * rowHeight - element.clientHeight, Math.min(element.scrollTop, top));
    this.#revealedScrollTop = element.scrollTop;
  }

  /** Returns false for the keys that are left to the browser. */
  #shouldSendKey(event: KeyboardEvent): boolean {
    if (!this.#onInput) return false;
    if (!event.ctrlKey || event.altKey) return true;
    // The terminal takes Tab, so this is how a keyboard user leaves it.
    if (event.key === "]") this.element.focus();
    const key = event.key.toLowerCase();
    return !(key === "]" || (key === "c" && this.#terminal.hasSelection()) || (key === "v" && event.shiftKey));
  }
}
