import { createElement } from "../dom.ts";
import type { Session } from "../../model/wire.ts";
import type { RunListEntry } from "./list_entries.ts";
import { RunListRow } from "./run_list_row.ts";

/** The table of runs. Row elements are reused by run id, so an update preserves focus and selection. */
export class RunListTable {
  readonly #body = createElement("tbody");
  readonly element = createElement(
    "table",
    { ariaLabel: "Runs" },
    createElement(
      "thead",
      {},
      createElement(
        "tr",
        {},
        ...["Status", "Run", "Last output", "Where", "Started"].map((name) => createElement("th", {}, name)),
      ),
    ),
    this.#body,
  );
  #rows = new Map<string, RunListRow>();

  setEntries(entries: RunListEntry[]): void {
    const previousRows = this.#rows;
    this.#rows = new Map(entries.map(({ session: { id } }) => [id, previousRows.get(id) ?? new RunListRow(id)]));
    for (const [id, row] of previousRows) if (!this.#rows.has(id)) row.element.remove();
    entries.forEach((entry, index) => {
      const row = this.#rows.get(entry.session.id)!;
      row.setNesting(entry);
      row.setSession(entry.session);
      const elementAtIndex = this.#body.children[index] ?? null;
      if (elementAtIndex !== row.element) this.#body.insertBefore(row.element, elementAtIndex);
    });
  }

  /** Updates the row of `session`, if it is listed. */
  updateRow(session: Session): void {
    this.#rows.get(session.id)?.setSession(session);
  }
}
