import type { Run } from "../../model/run.ts";
import { foldCase } from "../../text/fold_case.ts";
import type { RunFilter, RunQuery } from "../store.ts";
import { isIdSearch } from "../text_filter.ts";
import type { RowReplica } from "./row_replica.ts";
import { getRunRowSubject } from "./subjects.ts";

function compareNewestFirst(a: Pick<Run, "createdAt" | "id">, b: Pick<Run, "createdAt" | "id">): number {
  return b.createdAt - a.createdAt || (a.id < b.id ? -1 : a.id > b.id ? 1 : 0);
}

function containsText(run: Run, foldedText: string): boolean {
  const fields = [isIdSearch(foldedText) ? run.id : "", run.name, run.command, run.labels.title, run.labels.host];
  return foldCase(fields.join("\n")).includes(foldedText);
}

/** Returns the runs in `rows` that match `filter`, in unspecified order. */
export function filterRuns(rows: RowReplica, filter: RunFilter): Run[] {
  const { org, tree, parentId, statuses, name, idPrefix, group, hasParent, isWaiting, after } = filter;
  const ids = filter.ids && new Set(filter.ids), excludedIds = filter.excludedIds && new Set(filter.excludedIds);
  const text = filter.text && foldCase(filter.text);
  const labels = Object.entries(filter.labels ?? {});
  const isTopLevel = (run: Run): boolean =>
    run.parentId === null || !rows.getCachedRow(getRunRowSubject(run.parentId))?.run;
  return (tree === undefined ? rows.listValues("run") : rows.listSubtree(tree).map((row) => row.run)).filter((run) =>
    (org === undefined || run.org === org) &&
    (statuses === undefined || statuses.includes(run.state.status)) &&
    (isWaiting === undefined || (run.activity?.state === "waiting") === isWaiting) &&
    (!hasParent || run.parentId !== null) &&
    (!ids || ids.has(run.id)) && !excludedIds?.has(run.id) &&
    (!after || compareNewestFirst(after, run) < 0) &&
    (name === undefined || run.name === name) &&
    (group === undefined || run.group === group) &&
    (idPrefix === undefined || run.id.startsWith(idPrefix)) &&
    (parentId === undefined || (parentId === null ? isTopLevel(run) : run.parentId === parentId)) &&
    labels.every(([label, value]) => run.labels[label] === value) &&
    (!text || containsText(run, text))
  );
}

/** Returns the page of runs that `query` selects. */
export function selectRuns(rows: RowReplica, query: RunQuery): Run[] {
  const { offset = 0, limit } = query;
  return filterRuns(rows, query).sort(compareNewestFirst).slice(offset, offset + limit);
}
