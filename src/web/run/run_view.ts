import xtermCss from "@xterm/xterm/css/xterm.css" with { type: "text" };
import { createChildController } from "../../client/child_controller.ts";
import type { RunInfo } from "../../client/run_info.ts";
import baseCss from "../base.css" with { type: "text" };
import { createElement, createStyleSheet, setChildren } from "../dom.ts";
import { startDurationUpdates } from "../labels.ts";
import { FeedLogSource } from "../log/feed_log_source.ts";
import logCss from "../log/log.css" with { type: "text" };
import { createRemoteLogSource } from "../log/log_source.ts";
import layoutsCss from "./layouts.css" with { type: "text" };
import { RunBody } from "./run_body.ts";
import { RunHeader } from "./run_header.ts";
import { streamRunUpdates, type ViewUpdate } from "./run_updates.ts";
import runCss from "./run_view.css" with { type: "text" };
import type { RunViewApi } from "./run_view_api.ts";

const SHEETS = [xtermCss, baseCss, runCss, logCss, layoutsCss].map(createStyleSheet);

/** How much earlier output the feed of each layout starts with. `<run-watch>` dispatches it as events. */
const TAIL_BYTES = { page: 4096, compact: 128 * 1024 };

type Layout = keyof typeof TAIL_BYTES;

/** The live view of one run, shared by the page and `<run-watch>`. It renders into `root` until `signal` aborts. */
export class RunView {
  readonly #root: ShadowRoot;
  readonly #api: RunViewApi;
  readonly #layout: Layout;
  readonly #signal: AbortSignal;
  /** Aborts with `#signal`, or with the error of a request that cannot be retried. */
  readonly #controller: AbortController;
  readonly #header: RunHeader;
  readonly #view: HTMLElement;
  /** Undefined once the registry is known to render the output itself. */
  #feedSource: FeedLogSource | undefined = new FeedLogSource();
  /** Undefined until the run's first status arrives. */
  #body: RunBody | undefined;

  constructor(root: ShadowRoot, api: RunViewApi, layout: Layout, signal: AbortSignal) {
    [this.#root, this.#api, this.#layout, this.#signal] = [root, api, layout, signal];
    this.#controller = createChildController(signal);
    this.#header = new RunHeader(layout === "page" ? "h1" : "span");
    this.#view = createElement(`div.view.${layout}.unknown`, {}, this.#header.element, this.#header.errorMessage);
    root.adoptedStyleSheets = [...SHEETS];
    setChildren(root, this.#view);
    startDurationUpdates(root, signal);
    const shortcutScope: EventTarget = layout === "page" ? document : this.#view;
    shortcutScope.addEventListener("keydown", (event) => this.#handleShortcut(event as KeyboardEvent), { signal });
    signal.addEventListener("abort", () => this.#body?.panel.screen?.dispose());
  }

  /**
   * Applies each update of the run to the view, then yields it.
   *
   * @throws {RegistryError} If a request fails with a non-retryable error.
   */
  async *watchRun(): AsyncGenerator<ViewUpdate> {
    const { signal } = this.#controller, { session } = this.#api;
    const observedElement = this.#layout === "page" ? undefined : this.#view;
    let isEndDisplayed = false, serializedRun = "";
    try {
      const options = { tailBytes: TAIL_BYTES[this.#layout], observedElement, signal };
      for await (const update of streamRunUpdates(this.#api, options)) {
        if (update.type === "connection") this.#header.showConnection(update.connected);
        else if ("session" in update && update.session !== session) {
          if (update.type === "status") this.#body?.details.showNestedRun(update.run);
        } else {
          // Each poll of an ended run repeats its status and `end`.
          if (update.type === "status" && serializedRun === (serializedRun = JSON.stringify(update.run))) continue;
          if (update.type === "end" && isEndDisplayed) continue;
          isEndDisplayed = update.type === "end";
          if (update.type === "status") this.#showRun(update.run);
          else if ("session" in update) this.#feedSource?.addUpdate(update);
          await this.#body?.applyUpdate(update);
        }
        if (!signal.aborted) yield update;
      }
      if (!this.#signal.aborted) signal.throwIfAborted();
    } catch (error) {
      this.#controller.abort(error);
      throw error;
    }
  }

  /** Renders the output again, which is necessary after the view has been moved in the DOM. */
  updateLayout(): void {
    this.#body?.panel.updateLayout();
  }

  /** Displays `message` after updates have stopped. The output that is displayed remains. */
  showError(message: string): void {
    this.#view.classList.add("failed");
    this.#header.showError(message);
  }

  #showRun(run: RunInfo): void {
    this.#header.showRun(run);
    if (this.#body) return;
    const api = this.#api, controller = this.#controller;
    if (run.logBytes !== null) this.#feedSource = undefined;
    const source = this.#feedSource ?? createRemoteLogSource(api.text, api.session);
    const context = { signal: controller.signal, onError: (error: unknown) => controller.abort(error) };
    const { element, toolbar, panel } = this.#body = new RunBody(this.#root, api, source, context);
    if (this.#layout === "compact") panel.log.element.classList.add("wrap");
    this.#header.element.append(toolbar.element);
    this.#view.append(element);
    this.#view.classList.remove("unknown");
    panel.updateLayout();
    if (api.lineLinks?.initialSelection) panel.showLines(api.lineLinks.initialSelection);
  }

  /** Opens the search bar on Ctrl-F, because the browser's search finds only the rendered lines. */
  #handleShortcut(event: KeyboardEvent): void {
    if (event.key !== "f" || !(event.ctrlKey || event.metaKey) || !this.#body) return;
    event.preventDefault();
    this.#body.panel.openSearch();
  }
}
