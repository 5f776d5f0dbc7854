import type { NestedRuns, OverviewReply } from "../../model/overview_wire.ts";
import type { Session } from "../../model/wire.ts";

/** A row of the list. */
export interface RunListEntry {
  session: Session;
  depth: number;
  /** Set for a top-level run with descendants, in a list without a filter. */
  nested?: NestedRuns;
}

/** Returns the rows of `page`. With `isTree`, as for the runs under one root, children are indented under parents. */
export function toListEntries(page: OverviewReply, isTree: boolean): RunListEntry[] {
  if (isTree) return sortAsTree(page.entries.map(({ session }) => session), 0);
  return page.entries.flatMap((entry) => [{ ...entry, depth: 0 }, ...sortAsTree(entry.nested?.sessions ?? [], 1)]);
}

/** Orders `sessions` depth-first: each follows its parent, if that is in `sessions`. Siblings keep their order. */
function sortAsTree(sessions: Session[], depth: number): RunListEntry[] {
  const ids = new Set<string | undefined>(sessions.map(({ id }) => id));
  const getDescendantEntries = (parent: string | undefined, depth: number): RunListEntry[] =>
    sessions
      .filter(({ parentSessionId }) => (ids.has(parentSessionId) ? parentSessionId : undefined) === parent)
      .flatMap((session) => [{ session, depth }, ...getDescendantEntries(session.id, depth + 1)]);
  return getDescendantEntries(undefined, depth);
}
