import { retryRequest } from "../../client/retry.ts";
import type { RunInfo } from "../../client/run_info.ts";
import { isLive } from "../../model/run.ts";
import { createElement, setText } from "../dom.ts";
import { type LogSource, readLineRange } from "../log/log_source.ts";
import { LogView, type SelectedLineRange } from "../log/log_view.ts";
import { SearchBar } from "../log/search_bar.ts";
import { ScreenView } from "../terminal/screen_view.ts";
import type { TaskContext } from "../throttled_task.ts";
import { createLogControls } from "./log_controls.ts";
import type { RunViewApi } from "./run_view_api.ts";

/** Copy takes at most this many lines. */
const MAX_COPIED_LINES = 20_000;

type OutputMode = "log" | "screen";

/** A run's output, as its log or as its screen. Until the user chooses, the more informative one is shown. */
export class OutputPanel {
  readonly element: HTMLElement;
  /** The row of controls above the output. */
  readonly controls: HTMLElement;
  readonly log: LogView;
  /** Undefined until the screen is first shown. */
  screen: ScreenView | undefined;
  readonly #root: ShadowRoot;
  readonly #api: RunViewApi;
  readonly #source: LogSource;
  readonly #context: TaskContext;
  readonly #search: SearchBar;
  readonly #tabs = { log: this.#createTab("log", "Log"), screen: this.#createTab("screen", "Screen") };
  readonly #tabList = createElement("div.tabs", { role: "tablist" }, this.#tabs.log, this.#tabs.screen);
  readonly #summary = createElement("span.summary");
  #chosenMode: OutputMode | undefined;
  #mode: OutputMode = "log";
  #isFullScreen = false;
  #run: RunInfo | undefined;
  #onInput: ((text: string) => void) | undefined;

  constructor(root: ShadowRoot, api: RunViewApi, source: LogSource, context: TaskContext) {
    [this.#root, this.#api, this.#source, this.#context] = [root, api, source, context];
    this.log = new LogView(source, {
      links: api.lineLinks,
      onChange: () => this.#handleLogChange(),
      onRenumber: () => this.#search.rescanLog(),
    }, context);
    this.#search = new SearchBar(source, this.log, context.signal);
    this.controls = createElement(
      "div.controls",
      {},
      this.#tabList,
      this.#summary,
      createElement("span.hint"),
      api.lineLinks && createLogControls(this.log, (line) => this.showLines({ first: line, last: line })),
    );
    this.element = createElement("div.output", {}, this.controls, this.#search.element, this.log.element);
    // The colours have a transition only so that a change of theme has an event.
    this.element.addEventListener("transitionend", () => this.updateLayout());
  }

  /** With `onInput`, the screen is a live terminal that sends it what the user types. */
  setRun(run: RunInfo, onInput: ((text: string) => void) | undefined): void {
    [this.#run, this.#onInput] = [run, onInput];
    this.log.setPlaceholder(isLive(run.status) ? "No output yet" : "No output");
    this.screen?.setInputHandler(onInput);
    setText(this.#tabs.screen, onInput ? "Terminal" : "Screen");
    this.#updateMode();
  }

  updateLayout(): void {
    this.log.updateLayout();
    this.screen?.updateLayout();
  }

  focus(): void {
    (this.#mode === "log" ? this.log : this.screen!).focus();
  }

  openSearch(): void {
    this.#chooseMode("log");
    this.#search.openSearch();
  }

  /** Selects the lines of `selection`, and scrolls to them. */
  async showLines({ first, last }: SelectedLineRange): Promise<void> {
    this.#chooseMode("log");
    const line = await this.log.showLine({ from: first });
    if (line === undefined) return;
    this.log.selectLines({ first: line, last: line < first ? line : last });
    this.log.updateLayout();
  }

  /** Scrolls to the first line with output after log `offset`. */
  showOffset(offset: number): void {
    this.#chooseMode("log");
    this.element.scrollIntoView({ block: "nearest" });
    this.log.showLine({ offset });
  }

  /** Returns the text for the Copy button, and a message that describes it. */
  async readCopiedText(): Promise<{ text: string; message: string }> {
    if (this.#mode === "screen") return { text: this.screen!.getText(), message: "Copied" };
    const { store, selection, element } = this.log, { signal } = this.#context;
    // Only Chromium scopes a selection to a shadow root.
    const textSelection = (this.#root as { getSelection?(): Selection }).getSelection?.() ?? getSelection()!;
    const selectedText = element.contains(textSelection.anchorNode) ? textSelection.toString() : "";
    if (selectedText) return { text: selectedText, message: "Copied the selection" };
    if (!store.isNumbered) await store.seekLine({ offset: store.state!.logBytes }, signal);
    const last = Math.min(selection?.last ?? Infinity, store.lineCount), requestedFirst = selection?.first ?? 1;
    const first = Math.max(requestedFirst, last - MAX_COPIED_LINES + 1), count = last - first + 1;
    return {
      text: await readLineRange(this.#source, first, last, signal),
      message: `Copied ${first > requestedFirst ? "the last " : ""}${formatLineCount(count)}`,
    };
  }

  #createTab(mode: OutputMode, label: string): HTMLElement {
    const onclick = () => {
      this.#chooseMode(mode);
      if (this.#onInput) this.focus();
    };
    return createElement("button", { type: "button", role: "tab", onclick }, label);
  }

  #chooseMode(mode: OutputMode): void {
    this.#chosenMode = mode;
    this.#updateMode();
  }

  #handleLogChange(): void {
    const { state, lineCount } = this.log.store;
    if (!state) return;
    const indexedPercent = Math.floor(100 * state.indexedBytes / state.logBytes);
    setText(this.#summary, state.total === null ? `Indexing ${indexedPercent}%` : formatLineCount(lineCount));
    // `fullScreen` describes the previous attempt until this one has output. A user who has scrolled up is reading.
    const isFullScreen = state.fullScreen === null ? this.#isFullScreen : state.fullScreen || this.#isScreenRedrawn();
    this.#isFullScreen = isFullScreen && state.logBytes > this.#run!.logStart && this.log.isFollowing;
    this.#search.scanNewLines();
    this.#updateMode();
  }

  /** Returns whether the first row of a full main screen was rewritten after the last one began, as `top` does. */
  #isScreenRedrawn(): boolean {
    const { store } = this.log, firstNumber = store.state!.final + 1, { terminal, status } = this.#run!;
    const [first, last] = [store.getLine(firstNumber), store.getLine(store.lineCount)];
    if (!terminal || !isLive(status) || !first || !last) return false;
    return store.lineCount - firstNumber >= Math.max(1, terminal.rows - 2) && first.endOffset > last.offset;
  }

  #updateMode(): void {
    const defaultMode = this.#isFullScreen || this.#onInput ? "screen" : "log";
    const mode = this.#run?.terminal ? this.#chosenMode ?? defaultMode : "log";
    this.#tabList.hidden = !this.#run?.terminal;
    this.element.dataset.mode = mode;
    this.element.classList.toggle("full-screen", this.#isFullScreen);
    this.element.classList.toggle("live", this.#onInput !== undefined);
    for (const [name, tab] of Object.entries(this.#tabs)) tab.ariaSelected = String(name === mode);
    if (mode === this.#mode) return;
    const hadFocus = (this.#mode === "log" ? this.log : this.screen!).element.matches(":focus-within");
    this.#mode = mode;
    this.log.element.hidden = mode !== "log";
    this.log.updateLayout();
    (this.screen ??= this.#createScreen()).setVisible(mode === "screen");
    if (hadFocus) this.focus();
  }

  #createScreen(): ScreenView {
    const { text, session } = this.#api, { signal } = this.#context;
    const getScreen = () => retryRequest(() => text.getScreen(session, { signal }), { signal });
    const screen = new ScreenView(this.#root, getScreen, this.#context);
    screen.setInputHandler(this.#onInput);
    this.log.element.after(screen.element);
    return screen;
  }
}

function formatLineCount(count: number): string {
  return `${count.toLocaleString()} ${count === 1 ? "line" : "lines"}`;
}
