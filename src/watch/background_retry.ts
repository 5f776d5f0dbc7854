/**
 * Completes the runs that could not be closed in time, for as long as the process lives. All of them share one loop
 * that sends one request at a time and sleeps on an unreferenced timer, so the process can exit after any failure.
 *
 * @module
 */
import { sleep } from "../os/timers.ts";
import type { OutputUploader } from "./output_uploader.ts";

const RETRY_INTERVAL_MS = 1000, RETRY_TIMEOUT_MS = 24 * 3_600_000;
/** The maximum unsent output of all these runs together. */
const MAX_UNSENT_BYTES = 64 * 1024 * 1024;

/** A run that has unsent output or an unsent result. */
export interface UnfinishedRun {
  uploader: OutputUploader;
  /** Returns false if an attempt is known to fail. */
  isRegistryAvailable(): boolean;
  /** Makes one attempt, and resolves to true if nothing is left to send. Never rejects. */
  attemptCompletion(): Promise<boolean>;
}

/** In the order of their next attempts. */
const pendingRuns = new Map<UnfinishedRun, { deadline: number; resolve(isComplete: boolean): void }>();

/** Retries `run` for up to 24 hours, and resolves to whether it was completed. */
export function retryInBackground(run: UnfinishedRun): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  pendingRuns.set(run, { deadline: performance.now() + RETRY_TIMEOUT_MS, resolve });
  limitMemory();
  if (pendingRuns.size === 1) retryPendingRuns();
  return promise;
}

/** Replaces the largest queues with gaps, and abandons unacknowledged batches only if that is not enough. */
function limitMemory(): void {
  const uploaders = Array.from(pendingRuns.keys(), ({ uploader }) => uploader);
  let excessBytes = uploaders.reduce((sum, { unsentBytes }) => sum + unsentBytes, -MAX_UNSENT_BYTES);
  for (const isLastResort of [false, true]) {
    for (const uploader of uploaders.sort((a, b) => b.unsentBytes - a.unsentBytes)) {
      if (excessBytes <= 0) return;
      excessBytes -= uploader.unsentBytes;
      if (isLastResort) {
        uploader.abandonUpload(`finished runs hold more than ${MAX_UNSENT_BYTES} bytes of unsent output`);
      } else uploader.dropQueuedOutput();
      excessBytes += uploader.unsentBytes;
    }
  }
}

async function retryPendingRuns(): Promise<void> {
  for (;;) {
    await sleep(RETRY_INTERVAL_MS, undefined, { unref: true });
    for (const [run, entry] of [...pendingRuns]) {
      const isExpired = performance.now() > entry.deadline;
      if (!isExpired && !run.isRegistryAvailable()) continue;
      const isComplete = !isExpired && await run.attemptCompletion();
      pendingRuns.delete(run);
      if (!isExpired && !isComplete) {
        pendingRuns.set(run, entry);
        break;
      }
      entry.resolve(isComplete);
      if (pendingRuns.size === 0) return;
    }
  }
}
