/**
 * A run's `lock` file. The supervisor holds an exclusive lock on it while the run is live, so liveness never depends
 * on a pid. The file also stores the result, in space allocated at launch, so that a full disk or a locked database
 * cannot lose it.
 *
 * @module
 */
import type { Outcome } from "../../model/run.ts";
import { sleep } from "../../os/timers.ts";
import { toBytes, toText } from "../../text/bytes.ts";
import { FileWatcher } from "./file_watcher.ts";
import { createUnwritableError, ignoreNotFound } from "./state_directory.ts";

/** The content of a lock file after an attempt has ended. */
export interface LockFileResult {
  attempt: number;
  outcome: Outcome;
}

const RESERVED_BYTES = 2048;

/** The longest interval between lock checks. It bounds the delay on file systems that report no close events. */
const MAX_POLL_INTERVAL_MS = 200;

/** The exclusive lock on a run. */
export class RunLock implements Disposable {
  readonly #file: Deno.FsFile;

  private constructor(file: Deno.FsFile) {
    this.#file = file;
  }

  /** Acquires the lock in `runDirectory`, or returns undefined if it is already held exclusively. */
  static async acquire(runDirectory: string): Promise<RunLock | undefined> {
    const file = openLockFile(runDirectory);
    // Readers hold a shared lock briefly, so a failed attempt is retried unless the holder is exclusive.
    while (!file.tryLockSync(true)) {
      if (isLockHeld(runDirectory)) return void file.close();
      await sleep(1);
    }
    if (file.statSync().size === 0) file.writeSync(toBytes(" ".repeat(RESERVED_BYTES)));
    return new RunLock(file);
  }

  /** Overwrites the lock file's content with `result`. */
  writeResult(result: LockFileResult): void {
    this.#file.seekSync(0, Deno.SeekMode.Start);
    this.#file.writeSync(toBytes(JSON.stringify(result).padEnd(RESERVED_BYTES)));
  }

  [Symbol.dispose](): void {
    this.#file.close();
  }
}

/** Returns whether the lock in `runDirectory` is held exclusively. */
export function isLockHeld(runDirectory: string): boolean {
  using file = ignoreNotFound(() => Deno.openSync(getLockPath(runDirectory)));
  return file !== undefined && !file.tryLockSync(false);
}

/**
 * Resolves once the current holder has released the lock in `runDirectory`, or rejects with the reason of `signal`.
 *
 * A blocking `flock` would occupy a thread and could not be aborted. Instead, the lock is checked on each file system
 * event: the holder has the file open for writing, so inotify reports its close, even after SIGKILL.
 *
 * A new attempt can acquire the lock between two checks. The wait therefore also ends when `hasNewHolder` returns true.
 */
export async function waitForLockRelease(
  runDirectory: string,
  signal?: AbortSignal,
  hasNewHolder?: () => boolean,
): Promise<void> {
  signal?.throwIfAborted();
  const path = getLockPath(runDirectory);
  using file = ignoreNotFound(() => Deno.openSync(path));
  if (!file || file.tryLockSync(false)) return;
  using watcher = new FileWatcher(path, signal);
  for (let intervalMs = 1; !file.tryLockSync(false) && !hasNewHolder?.();) {
    // The kernel reports the close just before it releases the lock, so each event restarts the backoff at 1 ms.
    intervalMs = await watcher.waitForChange(intervalMs) ? 1 : Math.min(intervalMs * 2, MAX_POLL_INTERVAL_MS);
  }
}

/** Returns the result in the lock file of `runDirectory`, or undefined if no supervisor has written one. */
export function readLockFileResult(runDirectory: string): LockFileResult | undefined {
  const text = toText(ignoreNotFound(() => Deno.readFileSync(getLockPath(runDirectory))) ?? new Uint8Array()).trim();
  return text.startsWith("{") && text.endsWith("}") ? JSON.parse(text) : undefined;
}

function openLockFile(runDirectory: string): Deno.FsFile {
  try {
    return Deno.openSync(getLockPath(runDirectory), { read: true, write: true, create: true, mode: 0o600 });
  } catch (cause) {
    throw createUnwritableError(runDirectory, cause);
  }
}

function getLockPath(runDirectory: string): string {
  return `${runDirectory}/lock`;
}
