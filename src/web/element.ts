/**
 * Entry point of `run-watch.js`, which defines `<run-watch relay="/runs" session="…">`. See docs/web.md.
 *
 * @module
 */
import { getErrorMessage } from "../model/errors.ts";
import { getHttpStatus } from "../client/registry_error.ts";
import { RelayClient } from "../client/relay_client.ts";
import type { Update } from "../client/update.ts";
import type { RunViewApi } from "./run/run_view_api.ts";
import { RunView } from "./run/run_view.ts";

const HTTP_ERROR_MESSAGES: Record<number, string> = {
  401: "Sign in to see this run.",
  403: "You do not have access to this run.",
  404: "This run no longer exists.",
};

class RunWatchElement extends HTMLElement {
  static observedAttributes = ["relay", "session", "readonly"];
  readonly #root = this.attachShadow({ mode: "open" });
  #headers: Record<string, string> | undefined;
  /** The settings of the current view as JSON, or "" if there is no view. */
  #serializedSettings = "";
  #viewController: AbortController | undefined;
  #view: RunView | undefined;

  constructor() {
    super();
    // An own property assigned before the element was upgraded shadows the accessor.
    for (const name of ["relay", "session", "headers"] as const) {
      if (!Object.hasOwn(this, name)) continue;
      const value = this[name];
      Reflect.deleteProperty(this, name);
      Reflect.set(this, name, value);
    }
  }

  /** The URL under which the chat server has mounted `createRelay`. */
  get relay(): string {
    return this.getAttribute("relay")?.trim() ?? "";
  }
  set relay(url: string | undefined) {
    this.setAttribute("relay", url ?? "");
  }

  /** The announced session id. While it is empty, as for an unwatched run, the element renders nothing. */
  get session(): string {
    return this.getAttribute("session")?.trim() ?? "";
  }
  set session(id: string | undefined) {
    this.setAttribute("session", id ?? "");
  }

  /** Additional headers for relay requests, such as the chat's own `Authorization`. */
  get headers(): Record<string, string> | undefined {
    return this.#headers;
  }
  set headers(headers: Record<string, string> | undefined) {
    this.#headers = headers;
    this.#scheduleRender();
  }

  connectedCallback(): void {
    this.#scheduleRender();
  }
  disconnectedCallback(): void {
    this.#scheduleRender();
  }
  attributeChangedCallback(): void {
    this.#scheduleRender();
  }

  /** Renders in a microtask, after all synchronous changes, so moving the element does not recreate its view. */
  #scheduleRender(): void {
    queueMicrotask(() => {
      const { relay, session, headers } = this;
      const readOnly = this.hasAttribute("readonly");
      const settings = this.isConnected && relay && session ? JSON.stringify([relay, session, headers, readOnly]) : "";
      // Moving an element resets the scroll positions in it.
      if (settings === this.#serializedSettings) return this.#view?.updateLayout();
      this.#serializedSettings = settings;
      this.#viewController?.abort();
      this.#view = undefined;
      this.#root.replaceChildren();
      this.removeAttribute("status");
      if (!settings) return;
      const client = new RelayClient({ relay, headers });
      this.#viewController = new AbortController();
      this.#showRun({
        session,
        address: { relay, headers },
        text: client.text,
        fetchLog: () => client.openLog(session),
        stopRun: readOnly ? undefined : (attempt) => client.stopSession(session, attempt),
      }, this.#viewController.signal);
    });
  }

  async #showRun(api: RunViewApi, signal: AbortSignal): Promise<void> {
    const view = this.#view = new RunView(this.#root, api, "compact", signal);
    /** The latest status update for which no `run-end` event has been dispatched. */
    let pendingEndUpdate: Update | undefined;
    let attempt: number | undefined;
    try {
      for await (const update of view.watchRun()) {
        if (update.type === "end" && pendingEndUpdate) {
          this.#emitEvent("end", pendingEndUpdate);
          pendingEndUpdate = undefined;
        }
        if (!("session" in update) || update.session !== api.session) continue;
        if (update.type !== "status") this.#emitEvent(update.type, update);
        else if (update.status !== this.getAttribute("status") || update.run.attempt !== attempt) {
          attempt = update.run.attempt;
          this.setAttribute("status", update.status);
          this.#emitEvent("status", pendingEndUpdate = update);
        }
      }
    } catch (error) {
      if (signal.aborted) return;
      const status = getHttpStatus(error);
      const message = HTTP_ERROR_MESSAGES[status ?? 0] ?? `This run cannot be shown: ${getErrorMessage(error)}`;
      view.showError(message);
      this.removeAttribute("status");
      this.#emitEvent("error", { session: api.session, status, message });
    }
  }

  #emitEvent(name: string, detail: unknown): void {
    this.dispatchEvent(new CustomEvent(`run-${name}`, { detail, bubbles: true, composed: true }));
  }
}

if (!customElements.get("run-watch")) customElements.define("run-watch", RunWatchElement);
