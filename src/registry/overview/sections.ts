/**
 * Divides the overview into sections, in the order in which their runs need attention. A section is a store filter, so
 * that the ended runs, which are most, are never loaded.
 *
 * @module
 */
import { type Run, STATUSES } from "../../model/run.ts";
import type { RunFilter, Store } from "../../store/store.ts";
import { MAX_TREE_RUNS } from "../session_view.ts";
import { toStatusFilter } from "./status_filter.ts";

/** Divides the runs that match `filter` into the waiting runs, the other live runs and the ended runs. */
export function createFlatSections(filter: RunFilter): RunFilter[] {
  const sections: RunFilter[] = [toStatusFilter("waiting"), { statuses: STATUSES.live, isWaiting: false }, {
    statuses: STATUSES.ended,
  }];
  return sections.map(({ statuses, isWaiting }) => {
    const isDisjoint = (filter.isWaiting ?? isWaiting ?? false) !== (isWaiting ?? false);
    const commonStatuses = statuses!.filter((status) => !isDisjoint && (filter.statuses?.includes(status) ?? true));
    return { ...filter, statuses: commonStatuses, isWaiting };
  });
}

/**
 * Divides the top-level runs of `org` into those with a waiting run in their tree, the other live ones, the ended ones
 * with a live descendant, and the rest.
 */
export async function createTreeSections(store: Store, org: string): Promise<RunFilter[]> {
  const listTopLevelIds = async (filter: RunFilter): Promise<string[]> =>
    findTopLevelIds(store, await store.listRuns({ org, ...filter, limit: MAX_TREE_RUNS }));
  const waitingIds = await listTopLevelIds(toStatusFilter("waiting"));
  const activeIds = await listTopLevelIds({ statuses: STATUSES.live, hasParent: true, isWaiting: false });
  const topLevel = { org, parentId: null, excludedIds: waitingIds };
  return [
    { org, ids: waitingIds },
    { ...topLevel, statuses: STATUSES.live },
    { ...topLevel, statuses: STATUSES.ended, ids: activeIds },
    { ...topLevel, statuses: STATUSES.ended, excludedIds: [...waitingIds, ...activeIds] },
  ];
}

/** Returns the ids of the topmost existing ancestors of `runs`. Each ancestor is read once. */
async function findTopLevelIds(store: Store, runs: Run[]): Promise<string[]> {
  const visitedIds = new Set(runs.map(({ id }) => id)), topLevelIds: string[] = [];
  const runsById = new Map<string, Promise<Run | undefined>>(runs.map((run) => [run.id, Promise.resolve(run)]));
  await Promise.all(runs.map(async (run) => {
    for (;;) {
      const parent = run.parentId && await runsById.getOrInsertComputed(run.parentId, (id) => store.getRun(id));
      if (!parent) return void topLevelIds.push(run.id);
      if (visitedIds.has(parent.id)) return;
      visitedIds.add((run = parent).id);
    }
  }));
  return topLevelIds;
}
