import type { NestedRuns } from "../../model/overview_wire.ts";
import type { Run } from "../../model/run.ts";
import type { Store } from "../../store/store.ts";
import { createSessionListItem, createSessionViews, type SessionView } from "../session_view.ts";
import { toStatusFilter } from "./status_filter.ts";

/** The limit on the descendants that are listed for one run. */
const MAX_NESTED_RUNS = 10;

/** Returns the descendants of `root` that most need attention, and the numbers of all its descendants. */
export async function readNestedRuns(
  store: Store,
  root: Run,
): Promise<Omit<NestedRuns, "sessions"> & { sessions: SessionView[] }> {
  const descendants = { tree: root.id, excludedIds: [root.id] };
  const newestRuns = await store.listRuns({ ...descendants, limit: MAX_NESTED_RUNS + 1 });
  const isComplete = newestRuns.length <= MAX_NESTED_RUNS;
  const selectRuns = async (status: "waiting" | "error" | "live"): Promise<{ runs: Run[]; count: number }> => {
    const filter = { ...descendants, ...toStatusFilter(status) };
    const runs = isComplete
      ? newestRuns.filter(({ state, activity }) =>
        filter.statuses!.includes(state.status) && (!filter.isWaiting || activity?.state === "waiting")
      )
      : await store.listRuns({ ...filter, limit: MAX_NESTED_RUNS + 1 });
    return { runs, count: runs.length > MAX_NESTED_RUNS ? await store.countRuns(filter) : runs.length };
  };
  const [waiting, failed, live] = await Promise.all([selectRuns("waiting"), selectRuns("error"), selectRuns("live")]);
  const runsById = new Map([...waiting.runs, ...failed.runs, ...live.runs, ...newestRuns].map((run) => [run.id, run]));
  return {
    sessions: await createSessionViews(store, [...runsById.values()].slice(0, MAX_NESTED_RUNS), createSessionListItem),
    total: isComplete ? newestRuns.length : await store.countRuns(descendants),
    waiting: waiting.count,
    failed: failed.count,
  };
}
