import { isLive, type Run } from "../../model/run.ts";
import { sleep } from "../../os/timers.ts";
import { getChunkLength, type OutputChunk } from "../../text/output_chunk.ts";
import { FileWatcher } from "./file_watcher.ts";
import { LogFileReader, READ_BUFFER_BYTES } from "./log_file_reader.ts";
import { waitForLockRelease } from "./run_lock.ts";
import type { RunTable } from "./run_table.ts";

/** Poll interval for changes without notifications: an `ApiRun` record, or a log on a file system without events. */
const POLL_INTERVAL_MS = 200;

/** Upper bound of the backoff between attempts to adopt an orphaned run. */
const MAX_ADOPTION_BACKOFF_MS = 10_000;

/** Tries to start a new supervisor for an orphaned run, and returns the run's current record. */
export type OrphanAdopter = (run: Run) => Promise<Run>;

/**
 * Resolves to the run's current record once `attempt` has ended, or to undefined if the run is deleted. Rejects with
 * the reason of `signal`.
 */
export async function waitForAttemptEnd(
  runs: RunTable,
  { id, attempt }: Run,
  adoptOrphan: OrphanAdopter,
  signal?: AbortSignal,
): Promise<Run | undefined> {
  for (let delayMs = POLL_INTERVAL_MS;;) {
    signal?.throwIfAborted();
    let run = runs.get(id);
    if (run && runs.isOrphan(run)) run = await adoptOrphan(run);
    if (!run || run.attempt > attempt || !isLive(run.state.status)) return run;
    if (run.local && !runs.isOrphan(run)) {
      await waitForLockRelease(runs.getRunDirectory(id), signal, () => runs.getStoredRecord(id)?.attempt !== attempt);
    } else {
      delayMs = run.local ? Math.min(delayMs * 2, MAX_ADOPTION_BACKOFF_MS) : POLL_INTERVAL_MS;
      await sleep(delayMs, signal);
    }
  }
}

/**
 * Yields the output of `run` from `offset` as it is written, until `run.attempt` has ended. A chunk is valid only until
 * the next one is requested. Throws the reason of `signal`. Ending the iteration releases every file and watcher.
 */
export async function* followLog(
  runs: RunTable,
  run: Run,
  offset: number,
  adoptOrphan: OrphanAdopter,
  signal?: AbortSignal,
): AsyncGenerator<OutputChunk> {
  const runDirectory = runs.getRunDirectory(run.id);
  using reader = new LogFileReader(runDirectory);
  using watcher = isLive(run.state.status) ? new FileWatcher(runDirectory, signal) : undefined;
  using cleanup = new DisposableStack();
  const endWaitController = cleanup.adopt(new AbortController(), (controller) => controller.abort());
  const endWaitSignal = signal ? AbortSignal.any([signal, endWaitController.signal]) : endWaitController.signal;

  let hasAttemptEnded = !watcher;
  const endOffset = waitForAttemptEnd(runs, run, adoptOrphan, endWaitSignal).then((current) =>
    current && current.attempt > run.attempt
      ? current.history[run.attempt]?.logStart ?? current.logStart
      : reader.getEndOffset()
  );
  const onAttemptEnd = (): void => {
    hasAttemptEnded = true;
    watcher?.notifyChange();
  };
  endOffset.then(onAttemptEnd, onAttemptEnd);

  const buffer = new Uint8Array(READ_BUFFER_BYTES);
  function* readUntil(limit: number): Generator<OutputChunk> {
    signal?.throwIfAborted();
    for (const chunk of reader.readRange(offset, limit, buffer)) {
      offset += getChunkLength(chunk);
      yield chunk;
      signal?.throwIfAborted();
    }
  }
  while (!hasAttemptEnded) {
    yield* readUntil(Infinity);
    await watcher?.waitForChange(POLL_INTERVAL_MS);
  }
  yield* readUntil(await endOffset);
}
