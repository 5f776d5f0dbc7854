import { RunwatchError } from "../model/errors.ts";
import { getOutcome, type Run } from "../model/run.ts";
import type { Store } from "../store/store.ts";
import type { PruneResult, PruneRunsOptions } from "./run_client.ts";

const PAGE_SIZE = 500;

/** Calls `removeRun` on each of `candidates` that ended at or before `cutoffTime`. An expected failure is yielded. */
export async function* pruneCandidates(
  candidates: Iterable<Run>,
  cutoffTime: number,
  removeRun: (run: Run) => Promise<void>,
  { dryRun, signal }: PruneRunsOptions,
): AsyncGenerator<PruneResult> {
  for (const run of candidates) {
    signal?.throwIfAborted();
    if ((getOutcome(run)?.endedAt ?? Infinity) > cutoffTime) continue;
    const result: PruneResult = { id: run.id };
    try {
      if (!dryRun) await removeRun(run);
    } catch (error) {
      if (!(error instanceof RunwatchError)) throw error;
      result.error = error;
    }
    yield result;
  }
}

/** Implements `RunClient.pruneRuns` for a `store` that has no supervised runs, such as a NATS cluster. */
export async function* pruneStore(store: Store, options: PruneRunsOptions): AsyncGenerator<PruneResult> {
  const cutoffTime = Date.now() - options.olderThanMs;
  for (let page: Run[] = []; (page = await store.listRuns({ limit: PAGE_SIZE, after: page.at(-1) })).length > 0;) {
    yield* pruneCandidates(page, cutoffTime, ({ id }) => store.deleteRun(id), options);
  }
}
