import { isLive } from "../model/run.ts";
import { isWaiting } from "../model/run_report.ts";
import type { ListRunsOptions, RunClient, RunListing } from "./run_client.ts";

/** Lists the waiting runs, then the other live runs, then the rest, each newest first. `limit` applies to the result. */
export async function listRunsByPriority(client: RunClient, options: ListRunsOptions): Promise<RunListing> {
  const { limit = Infinity, liveOnly, waitingOnly, status } = options;
  const live = await client.listRuns({ ...options, liveOnly: true, limit: Infinity });
  const newest = liveOnly || waitingOnly || (status && isLive(status)) ? live : await client.listRuns(options);
  const liveIds = new Set(live.runs.map(({ id }) => id));
  const runs = [
    ...live.runs.toSorted((first, second) => Number(isWaiting(second)) - Number(isWaiting(first))),
    ...newest.runs.filter(({ id }) => !liveIds.has(id)),
  ];
  return { runs: runs.slice(0, limit), total: newest.total };
}
