/**
 * The lock on a run's directory itself. A launcher holds it shared until its supervisor has the run's lock file, and a
 * deletion holds it exclusively, so a directory is never deleted during a launch.
 *
 * @module
 */
import { sleep } from "../../os/timers.ts";
import { createPrivateDirectory, ignoreNotFound } from "./state_directory.ts";

const POLL_INTERVAL_MS = 5;

/** Creates `runDirectory` if it is missing, and locks it for a launch. It waits for a deletion that is in progress. */
export async function lockDirectoryForLaunch(runDirectory: string, signal?: AbortSignal): Promise<Disposable> {
  for (;; await sleep(POLL_INTERVAL_MS)) {
    signal?.throwIfAborted();
    createPrivateDirectory(runDirectory);
    const lock = tryLockDirectory(runDirectory, false);
    if (lock) return lock;
  }
}

/** Locks `runDirectory` for its deletion, after any launch that is in progress. Returns undefined if it is missing. */
export async function lockDirectoryForDeletion(runDirectory: string): Promise<Disposable | undefined> {
  for (; ignoreNotFound(() => Deno.statSync(runDirectory)); await sleep(POLL_INTERVAL_MS)) {
    const lock = tryLockDirectory(runDirectory, true);
    if (lock) return lock;
  }
}

/** Locks `runDirectory`, or returns undefined if it is missing or a conflicting lock is held. Disposal is idempotent. */
export function tryLockDirectory(runDirectory: string, isExclusive: boolean): Disposable | undefined {
  using lock = new DisposableStack();
  const directory = lock.use(ignoreNotFound(() => Deno.openSync(runDirectory)));
  if (!directory?.tryLockSync(isExclusive)) return undefined;
  // The previous holder may have deleted the directory that was opened.
  const isLinked = directory.statSync().ino === ignoreNotFound(() => Deno.statSync(runDirectory).ino);
  return isLinked ? lock.move() : undefined;
}
