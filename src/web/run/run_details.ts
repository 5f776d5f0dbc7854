import { escapeControlCharacters } from "../../text/escapes.ts";
import { formatDuration } from "../../text/units.ts";
import type { WireStep } from "../../model/text_wire.ts";
import type { AttemptInfo, RunInfo } from "../../client/run_info.ts";
import { createElement, type DomChild, setChildren, setText } from "../dom.ts";
import {
  createDurationLabel,
  createStatusBadge,
  formatDate,
  formatLocation,
  formatOutcome,
  getRunTitle,
} from "../labels.ts";
import type { RunViewApi } from "./run_view_api.ts";

/** Limit on the number of listed nested runs. */
const MAX_NESTED_RUNS = 200;

/** The details panel of a run: steps, attempts, nested runs and properties. */
export class RunDetails {
  readonly #steps = createSection("Steps", createElement("ol.steps"));
  readonly #attempts = createSection("Attempts", createElement("ol"));
  readonly #nested = createSection("Nested runs", createElement("ol"));
  readonly #properties = createSection("Details", createElement("dl"));
  readonly element = createElement(
    "div.details",
    {},
    this.#steps.element,
    this.#attempts.element,
    this.#nested.element,
    this.#properties.element,
  );
  readonly #getRunUrl: RunViewApi["getRunUrl"];
  readonly #nestedRunRows = new Map<string, HTMLElement>();
  readonly #showOffset: (offset: number) => void;
  /** The latest step, whose duration is unknown until the next step or the end of the run. */
  #lastStep: { startTime: number; durationLabel: HTMLElement } | undefined;
  #endedAt: string | null = null;

  /** A click on a step or an attempt calls `showOffset` with its log offset. */
  constructor(getRunUrl: RunViewApi["getRunUrl"], showOffset: (offset: number) => void) {
    this.#getRunUrl = getRunUrl;
    this.#showOffset = showOffset;
  }

  addStep({ step, message, at, offset }: WireStep): void {
    this.#showLastStepDuration(at);
    this.#lastStep = { startTime: Date.parse(at), durationLabel: createElement("span.duration") };
    this.#showLastStepDuration(this.#endedAt);
    this.#steps.list.append(
      createElement(
        "li",
        {},
        this.#createJumpButton(escapeControlCharacters(step), offset),
        createElement("span", {}, escapeControlCharacters(message)),
        this.#lastStep.durationLabel,
      ),
    );
    this.#steps.element.hidden = false;
  }

  showRun(run: RunInfo): void {
    this.#showLastStepDuration(this.#endedAt = run.endedAt);
    const attempts = [...run.history, run];
    setChildren(
      this.#attempts.list,
      ...attempts.map((attempt) =>
        createAttemptItem(attempt, this.#createJumpButton(`#${attempt.attempt}`, attempt.logStart))
      ),
    );
    this.#attempts.element.hidden = attempts.length === 1;
    const properties: [string, DomChild][] = [
      ["Started", formatDate(run.startedAt)],
      ["Ended", run.endedAt && formatDate(run.endedAt)],
      ["Runs on", formatLocation(run)],
      ["Terminal", run.terminal && `${run.terminal.cols} × ${run.terminal.rows}`],
      ["Part of", run.parent && this.#getRunUrl && this.#createRunLink(run.parent, run.parent.slice(0, 8))],
      ["ID", createElement("code", {}, run.id)],
    ];
    setChildren(
      this.#properties.list,
      ...properties.flatMap(([name, value]) =>
        value ? [createElement("dt", {}, name), createElement("dd", {}, value)] : []
      ),
    );
    this.#properties.element.hidden = false;
  }

  showNestedRun(run: RunInfo): void {
    const previousRow = this.#nestedRunRows.get(run.id);
    if (!previousRow && this.#nestedRunRows.size >= MAX_NESTED_RUNS) return;
    const row = createAttemptItem(run, this.#createRunLink(run.id, getRunTitle(run)));
    this.#nestedRunRows.set(run.id, row);
    if (previousRow) previousRow.replaceWith(row);
    else this.#nested.list.append(row);
    this.#nested.element.hidden = false;
  }

  #showLastStepDuration(endedAt: string | null): void {
    if (!this.#lastStep) return;
    const durationMs = Date.parse(endedAt ?? "") - this.#lastStep.startTime;
    setText(this.#lastStep.durationLabel, durationMs >= 0 ? formatDuration(durationMs) : "");
  }

  #createJumpButton(label: string, offset: number): HTMLElement {
    return createElement(
      "button.jump",
      { type: "button", title: label, onclick: () => this.#showOffset(offset) },
      label,
    );
  }

  #createRunLink(id: string, text: string): HTMLElement {
    return this.#getRunUrl ? createElement("a", { href: this.#getRunUrl(id) }, text) : createElement("b", {}, text);
  }
}

function createSection(title: string, list: HTMLElement): { element: HTMLElement; list: HTMLElement } {
  return {
    element: createElement("section", { hidden: true, ariaLabel: title }, createElement("h2", {}, title), list),
    list,
  };
}

function createAttemptItem(attempt: AttemptInfo & Partial<Pick<RunInfo, "activity">>, name: HTMLElement): HTMLElement {
  const title = escapeControlCharacters(attempt.command ?? "");
  return createElement(
    "li",
    { title },
    name,
    createStatusBadge(attempt.status, attempt.activity),
    createElement("span", {}, formatOutcome(attempt)),
    createDurationLabel(attempt),
  );
}
