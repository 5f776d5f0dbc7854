import { type Run, STATUSES } from "../model/run.ts";
import type { Store } from "./store.ts";

/**
 * The queries that resolve a run reference. `RunTable` implements them synchronously, and {@linkcode createRunLookup}
 * adapts any `Store`. An undefined `org` matches every org.
 */
export interface RunLookup {
  /** Returns the run with exactly this `id`, in any org. */
  get(id: string): Run | undefined | Promise<Run | undefined>;
  /** Returns the newest live run named `name`, or the newest run of that name if none is live. */
  findByName(name: string, org?: string): Run | undefined | Promise<Run | undefined>;
  /** Returns up to `limit` runs whose id starts with `idPrefix`. */
  listByIdPrefix(idPrefix: string, limit: number, org?: string): Run[] | Promise<Run[]>;
}

/** Returns a {@linkcode RunLookup} that queries `store`. */
export function createRunLookup(store: Store): RunLookup {
  return {
    get: (id) => store.getRun(id),
    findByName: async (name, org) =>
      (await store.listRuns({ org, name, statuses: STATUSES.live, limit: 1 }))[0] ??
        (await store.listRuns({ org, name, limit: 1 }))[0],
    listByIdPrefix: (idPrefix, limit, org) => store.listRuns({ org, idPrefix, limit }),
  };
}
