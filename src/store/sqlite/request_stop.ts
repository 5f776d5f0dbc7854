import { stopUnleasedRun } from "../../model/attached_writers.ts";
import type { Run } from "../../model/run.ts";
import type { RunTable } from "../state/run_table.ts";
import { getEventLogEnd, insertEvents } from "./event_table.ts";

/**
 * Stores a `stop` control event for an `ApiRun`, as the registry's stop route does. A registry that serves this state
 * directory delivers it. Resolves once the event is stored: a run with a lease stays live until its owner ends it.
 */
// deno-lint-ignore require-await -- `async` converts a thrown error to a rejection
export async function requestStop(runs: RunTable, run: Run, timeoutMs: number): Promise<void> {
  runs.database.runTransaction(() => {
    const end = getEventLogEnd(runs.database, run.id);
    if (!end) return;
    insertEvents(runs.database, end, [{ kind: "control", payload: { command: "stop", payload: { timeoutMs } } }]);
    runs.update(run.id, (run) => stopUnleasedRun(run, timeoutMs, Date.now()));
  });
}
