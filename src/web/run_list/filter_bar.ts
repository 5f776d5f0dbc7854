import type { RunCounts } from "../../model/overview_wire.ts";
import { createElement, setText } from "../dom.ts";
import { STATUS_NAMES } from "../labels.ts";

const STATUS_OPTIONS = { "": "Any status", waiting: "Waiting", ...STATUS_NAMES, error: "Failed or lost" };

/** The `status` filter that each count selects. */
const COUNT_STATUSES = { waiting: "waiting", running: "running", failed: "error" } as const;

/** Delay between a keystroke and the request, so that typing a word searches once. */
const TYPING_DELAY_MS = 120;

/** The list's filter controls: a toggle for each count, the search text and the status. */
export class FilterBar {
  readonly element: HTMLElement;
  readonly #queryInput = createElement("input", {
    type: "search",
    placeholder: "Name, command or host",
    ariaLabel: "Filter",
    maxLength: 1024,
  });
  readonly #statusSelect = createElement("select", { ariaLabel: "Status" });
  readonly #toggles: { name: keyof RunCounts; button: HTMLElement; count: HTMLElement }[];

  /** `params` has the initial filter. `onChange` receives the delay after which to apply a change. */
  constructor(params: URLSearchParams, onChange: (delayMs: number) => void) {
    const select = this.#statusSelect;
    for (const [value, name] of Object.entries(STATUS_OPTIONS)) {
      select.add(new Option(name, value, false, value === params.get("status")));
    }
    this.#queryInput.value = params.get("q") ?? "";
    this.#queryInput.oninput = () => onChange(TYPING_DELAY_MS);
    const applyStatus = (): void => {
      this.#updatePressedToggle();
      onChange(0);
    };
    select.onchange = applyStatus;
    this.#toggles = (Object.keys(COUNT_STATUSES) as (keyof RunCounts)[]).map((name) => {
      const count = createElement("b", {}, "–");
      const onclick = (): void => {
        select.value = select.value === COUNT_STATUSES[name] ? "" : COUNT_STATUSES[name];
        applyStatus();
      };
      return { name, count, button: createElement(`button.${name}`, { type: "button", onclick }, count, ` ${name}`) };
    });
    this.#updatePressedToggle();
    const counts = createElement("div.counts", {}, ...this.#toggles.map(({ button }) => button));
    this.element = createElement("div.filters", {}, counts, this.#queryInput, select);
  }

  /** The selected conditions. An empty string sets no condition. */
  get filter(): { status: string; q: string } {
    return { status: this.#statusSelect.value, q: this.#queryInput.value.trim() };
  }

  setCounts(counts: RunCounts): void {
    for (const { name, button, count } of this.#toggles) {
      setText(count, counts[name].toLocaleString());
      button.classList.toggle("nonzero", counts[name] > 0);
    }
  }

  #updatePressedToggle(): void {
    for (const { name, button } of this.#toggles) {
      button.ariaPressed = String(this.#statusSelect.value === COUNT_STATUSES[name]);
    }
  }
}
