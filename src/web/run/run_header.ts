import type { RunInfo } from "../../client/run_info.ts";
import { escapeControlCharacters } from "../../text/escapes.ts";
import { createElement, setChildren, setText } from "../dom.ts";
import { createDurationLabel, createStatusBadge, formatOutcome, getRunTitle } from "../labels.ts";

/** A longer command is also shown in full, below the title. */
const MAX_TITLE_LENGTH = 30;

/** A run's title, command, status and error, and the state of the connection. */
export class RunHeader {
  readonly #state = createElement("div.state");
  readonly #command = createElement("p.command");
  readonly #connection = createElement("span.connection", { role: "status" }, "Connecting…");
  readonly #title: HTMLElement;
  readonly element: HTMLElement;
  readonly errorMessage = createElement("p.problem", { role: "alert" });

  constructor(titleTag: "h1" | "span") {
    this.#title = createElement(titleTag, { className: "title" });
    this.element = createElement("header", {}, this.#title, this.#state, this.#connection, this.#command);
  }

  showRun(run: RunInfo): void {
    const title = getRunTitle(run), outcome = formatOutcome(run);
    setText(this.#title, this.#title.title = title);
    setText(
      this.#command,
      run.name || title.length > MAX_TITLE_LENGTH ? escapeControlCharacters(run.command ?? "") : "",
    );
    setText(this.errorMessage, escapeControlCharacters(run.error ?? ""));
    setChildren(
      this.#state,
      createStatusBadge(run.status, run.activity),
      outcome && createElement("span", {}, outcome),
      run.attempt > 1 && createElement("span", {}, `attempt ${run.attempt}`),
      createDurationLabel(run),
    );
  }

  showConnection(isConnected: boolean): void {
    setText(this.#connection, isConnected ? "" : "Reconnecting…");
  }

  /** Displays `message` in place of the status, which can no longer be kept up to date. */
  showError(message: string): void {
    this.errorMessage.textContent = message;
    this.#connection.textContent = "";
    setChildren(this.#state);
  }
}
