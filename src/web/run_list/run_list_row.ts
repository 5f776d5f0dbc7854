import { escapeControlCharacters } from "../../text/escapes.ts";
import type { Session } from "../../model/wire.ts";
import { toRunInfo } from "../../client/run_info.ts";
import { createElement, setChildren, setText } from "../dom.ts";
import {
  createDurationLabel,
  createStatusBadge,
  formatDate,
  formatLocation,
  formatOutcome,
  getRunTitle,
} from "../labels.ts";
import { getRunPageUrl } from "../page/run_page.ts";
import type { RunListEntry } from "./list_entries.ts";
import { getListUrl } from "./list_position.ts";

const START_FORMAT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});
const EARLIER_YEAR_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

function formatStartTime(iso: string): string {
  const date = new Date(iso);
  return (date.getFullYear() === new Date().getFullYear() ? START_FORMAT : EARLIER_YEAR_FORMAT).format(date);
}

/** Escapes the control characters of `text`, apart from line breaks. */
function formatLines(text: string): string {
  return text.trim().replaceAll("\t", " ").split(/\r?\n/).map((line) => escapeControlCharacters(line)).join("\n");
}

/** The table row of one run. */
export class RunListRow {
  readonly #id: string;
  readonly #state = createElement("td.state");
  readonly #name = createElement("a.name");
  readonly #nestedLinks = {
    waiting: createElement("a.more.waiting"),
    error: createElement("a.more.failed"),
    omitted: createElement("a.more"),
  };
  readonly #command = createElement("div.command");
  readonly #question = createElement("div.question");
  readonly #errorMessage = createElement("div.error-message");
  readonly #lastLine = createElement("div.last-line");
  readonly #location = createElement("td.location");
  readonly #time = createElement("td.time");
  readonly element = createElement(
    "tr",
    {},
    this.#state,
    createElement(
      "td.run",
      {},
      createElement("div.heading", {}, this.#name, ...Object.values(this.#nestedLinks)),
      this.#command,
    ),
    createElement("td.output", {}, this.#question, this.#errorMessage, this.#lastLine),
    this.#location,
    this.#time,
  );

  constructor(id: string) {
    this.#id = id;
    this.#name.href = getRunPageUrl(id);
  }

  setNesting({ depth, nested }: RunListEntry): void {
    this.element.classList.toggle("nested", depth > 0);
    this.element.style.setProperty("--depth", String(Math.min(depth, 5)));
    const setLink = (link: HTMLAnchorElement, status: string, count: number, label: string): void => {
      link.hidden = count <= 0;
      link.href = getListUrl({ status, root: this.#id });
      setText(link, count > 0 ? `${count.toLocaleString()} ${label}` : "");
    };
    const { waiting = 0, failed = 0, total = 0, sessions = [] } = nested ?? {};
    setLink(this.#nestedLinks.waiting, "waiting", waiting, "nested waiting");
    setLink(this.#nestedLinks.error, "error", failed, "nested failed");
    setLink(this.#nestedLinks.omitted, "", total - sessions.length, "more nested");
  }

  setSession(session: Session): void {
    const run = toRunInfo(session), isWaiting = run.activity?.state === "waiting";
    this.element.classList.toggle("waiting", isWaiting);
    const outcome = run.status === "error" || run.status === "lost" ? formatOutcome(run) : "";
    setChildren(
      this.#state,
      createStatusBadge(run.status, run.activity),
      outcome && createElement("div.outcome", {}, outcome),
    );
    setText(this.#name, getRunTitle(run));
    this.#name.title = escapeControlCharacters(run.command ?? "");
    setText(this.#command, run.name && run.command ? escapeControlCharacters(run.command) : run.id.slice(0, 8));
    const question = formatLines(isWaiting && run.activity?.prompt || "");
    setText(this.#question, question);
    setText(this.#errorMessage, formatLines(run.error ?? ""));
    setText(this.#lastLine, question ? "" : formatLines(session.run?.lastLine ?? ""));
    setText(this.#location, formatLocation(run));
    const startTime = createElement(
      "time",
      { dateTime: run.startedAt, title: formatDate(run.startedAt) },
      formatStartTime(run.startedAt),
    );
    setChildren(this.#time, startTime, createDurationLabel(run));
  }
}
