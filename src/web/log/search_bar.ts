import { createChildController } from "../../client/child_controller.ts";
import { RegistryError } from "../../client/registry_error.ts";
import { getErrorMessage } from "../../model/errors.ts";
import type { LineSearchQuery } from "../../model/text_wire.ts";
import { sleep } from "../../os/timers.ts";
import { createElement, createIconButton, createSwitch, setText } from "../dom.ts";
import { ThrottledTask } from "../throttled_task.ts";
import { compileSearchPattern, type LogSource } from "./log_source.ts";
import type { LogView } from "./log_view.ts";

const TYPING_DELAY_MS = 150, RESCAN_PAUSE_MS = 500;

/** A search pauses once it is this many matches ahead of the current one. */
const MAX_MATCHES_AHEAD = 5000, PAGE_MATCH_COUNT = 1000;

/** One query, and its results so far. */
interface Search {
  query: LineSearchQuery;
  pattern: RegExp;
  signal: AbortSignal;
  scanTask: ThrottledTask;
  /** The numbers of the matching lines, in order. */
  lines: number[];
  /** The index in `lines` of the current match, or -1. */
  index: number;
  /** The first line that has not been searched, or that can still change. */
  nextLine: number;
  state: "scanning" | "paused" | "complete";
}

/** Searches the whole log, and shows each match in a {@linkcode LogView}. It is hidden until it is opened. */
export class SearchBar {
  readonly element: HTMLElement;
  readonly #source: LogSource;
  readonly #log: LogView;
  readonly #signal: AbortSignal;
  readonly #input = createElement("input", {
    type: "search",
    placeholder: "Find in the whole log",
    ariaLabel: "Find in output",
    autocapitalize: "off",
    spellcheck: false,
  });
  readonly #countLabel = createElement("span.count", { role: "status" });
  readonly #caseSwitch = createSwitch("Match case", "Aa", () => this.#startSearch(0));
  readonly #regexSwitch = createSwitch("Regular expression", ".*", () => this.#startSearch(0));
  #controller: AbortController | undefined;
  #search: Search | undefined;

  constructor(source: LogSource, log: LogView, signal: AbortSignal) {
    this.#source = source;
    this.#log = log;
    this.#signal = signal;
    this.#input.oninput = () => this.#startSearch(TYPING_DELAY_MS);
    this.#input.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      if (this.#search) this.#moveToMatch(event.shiftKey ? -1 : 1);
      else this.#startSearch(0);
    };
    this.element = createElement(
      "div.search",
      { hidden: true, role: "search", onkeydown: ({ key }) => void (key === "Escape" && this.#closeSearch()) },
      this.#input,
      this.#countLabel,
      this.#caseSwitch,
      this.#regexSwitch,
      createIconButton("up", "Previous match", () => this.#moveToMatch(-1)),
      createIconButton("down", "Next match", () => this.#moveToMatch(1)),
      createIconButton("close", "Close search", () => this.#closeSearch()),
    );
  }

  openSearch(): void {
    const wasHidden = this.element.hidden;
    this.element.hidden = false;
    this.#input.focus();
    this.#input.select();
    if (wasHidden) this.#startSearch(0);
  }

  /** Searches the lines that have arrived since the search was complete. */
  scanNewLines(): void {
    if (this.#search?.state === "complete") this.#search.scanTask.requestCall();
  }

  /** Searches again without scrolling, because the lines have new numbers. */
  rescanLog(): void {
    if (this.#search && this.#search.state !== "scanning") this.#startSearch(0, false);
  }

  #closeSearch(): void {
    this.element.hidden = true;
    this.#cancelSearch();
    this.#log.focus();
  }

  #cancelSearch(): void {
    this.#controller?.abort();
    this.#search = undefined;
    this.#log.setHighlight(undefined);
    this.#showStatus("");
  }

  #showStatus(text: string, isError = false): void {
    setText(this.#countLabel, this.#countLabel.title = text);
    this.#countLabel.classList.toggle("invalid", isError);
  }

  async #startSearch(delayMs: number, showsFirstMatch = true): Promise<void> {
    this.#cancelSearch();
    const { signal } = this.#controller = createChildController(this.#signal);
    if (delayMs > 0) await sleep(delayMs, signal);
    if (signal.aborted || !this.#input.value) return;
    const query = {
      q: this.#input.value,
      regex: this.#regexSwitch.ariaChecked === "true",
      ignoreCase: this.#caseSwitch.ariaChecked !== "true",
    };
    let pattern: RegExp;
    try {
      pattern = compileSearchPattern(query);
    } catch {
      return this.#showStatus("Invalid regular expression", true);
    }
    const onError = (error: unknown) => {
      this.#cancelSearch();
      this.#showStatus(
        `Cannot search: ${error instanceof RegistryError && error.reason || getErrorMessage(error)}`,
        true,
      );
    };
    const scanTask = new ThrottledTask(() => this.#scanLog(search, showsFirstMatch), RESCAN_PAUSE_MS, {
      signal,
      onError,
    });
    const search: Search = { query, pattern, signal, scanTask, lines: [], index: -1, nextLine: 1, state: "scanning" };
    this.#renderResults(this.#search = search);
    scanTask.requestCall();
  }

  async #scanLog(search: Search, showsFirstMatch: boolean): Promise<void> {
    const { query, signal } = search, finalCount = this.#log.store.state?.final ?? 0;
    const isRescan = search.state === "complete";
    do {
      const from = search.nextLine;
      const { matches, next } = await this.#source.searchLines({ ...query, from, limit: PAGE_MATCH_COUNT }, signal);
      signal.throwIfAborted();
      search.lines = search.lines.filter((line) => line < from).concat(matches.map(({ line }) => line));
      search.index = Math.min(search.index, search.lines.length - 1);
      search.nextLine = next ?? Math.max(from, finalCount + 1);
      const isFarAhead = search.lines.length - search.index > MAX_MATCHES_AHEAD;
      search.state = next === null ? "complete" : isFarAhead ? "paused" : "scanning";
      if (showsFirstMatch && !isRescan && search.index < 0) this.#moveToMatch(1);
      this.#renderResults(search);
    } while (search.state === "scanning");
  }

  #moveToMatch(step: 1 | -1): void {
    const search = this.#search;
    if (!search || search.lines.length === 0) return;
    const { length } = search.lines, index = search.index < 0 && step < 0 ? -1 : search.index + step;
    // Until the search is complete, the last match is unknown, so it does not wrap around.
    search.index = search.state === "complete" ? (index + length) % length : Math.max(0, Math.min(index, length - 1));
    if (search.state === "paused" && length - search.index < PAGE_MATCH_COUNT) search.scanTask.requestCall();
    this.#renderResults(search);
    this.#log.showLine({ from: search.lines[search.index] });
  }

  #renderResults({ pattern, lines, index, state }: Search): void {
    this.#log.setHighlight({ pattern, lines: new Set(lines), currentLine: lines[index] });
    const count = lines.length.toLocaleString() + (state === "complete" ? "" : "+");
    if (lines.length === 0) this.#showStatus(state === "complete" ? "No matches" : "Searching…");
    else this.#showStatus(index < 0 ? `${count} found` : `${(index + 1).toLocaleString()} of ${count}`);
  }
}
