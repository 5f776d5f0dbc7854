import { OWNER_ORG, type Run } from "../../model/run.ts";
import type { RunEvent } from "../../model/run_event.ts";
import { toRunReport } from "../../model/run_report.ts";
import { FileWatcher } from "../../store/state/file_watcher.ts";
import type { RunTable } from "../../store/state/run_table.ts";
import type { SubscribeEventsOptions } from "../run_client.ts";
import { RunEventTracker } from "../../model/run_event_tracker.ts";

/** How often live runs are checked for a supervisor that died, which changes no record. */
const LIVENESS_INTERVAL_MS = 1000;

/** A write to the database becomes visible shortly after its file system event. */
const COMMIT_DELAY_MS = 10;

/** Implements `RunClient.subscribeEvents` for a state directory. */
export async function* subscribeLocalEvents(
  runs: RunTable,
  adopt: (run: Run) => Promise<Run>,
  { signal, ...filter }: SubscribeEventsOptions,
): AsyncGenerator<RunEvent> {
  const tracker = new RunEventTracker(filter, filter.since ?? Date.now());
  using watcher = new FileWatcher(runs.stateDirectory, signal);
  let { revision, ids } = runs.listChanges();
  ids = [...new Set([...runs.listLiveRuns().reverse(), ...runs.listNewestRuns(100).reverse()].map(({ id }) => id))];
  for (let hasChanged = false, checkTime = performance.now();;) {
    for (const id of new Set(ids)) {
      const run = runs.get(id);
      if (!run) tracker.deleteRun(id);
      else if (run.org === OWNER_ORG || filter.ids?.includes(id) || filter.group === undefined) {
        yield* tracker.update(toRunReport(await adopt(run)));
      }
    }
    hasChanged = await watcher.waitForChange(hasChanged ? COMMIT_DELAY_MS : LIVENESS_INTERVAL_MS);
    ({ revision, ids } = runs.listChanges(revision));
    if (performance.now() - checkTime < LIVENESS_INTERVAL_MS) continue;
    ids.push(...tracker.liveIds);
    checkTime = performance.now();
  }
}
