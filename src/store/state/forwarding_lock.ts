/**
 * The lock that a supervisor holds until it has forwarded its run's log, which can be long after the run has ended.
 *
 * @module
 */
import { ignoreNotFound } from "./state_directory.ts";

/** Acquires the lock in `runDirectory`, after an earlier attempt's supervisor has released it. */
export async function acquireForwardingLock(runDirectory: string): Promise<Disposable> {
  const file = Deno.openSync(getLockPath(runDirectory), { write: true, create: true, mode: 0o600 });
  if (!file.tryLockSync(true)) await file.lock(true);
  return file;
}

/** Returns whether a supervisor is forwarding the log in `runDirectory`. */
export function isForwarding(runDirectory: string): boolean {
  using file = ignoreNotFound(() => Deno.openSync(getLockPath(runDirectory)));
  return file !== undefined && !file.tryLockSync(false);
}

/** Supervisors of release 0.1.0 lock this file name. */
function getLockPath(runDirectory: string): string {
  return `${runDirectory}/narration.lock`;
}
