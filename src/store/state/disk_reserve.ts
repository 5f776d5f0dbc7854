/**
 * The state directory's `reserve` file. SQLite needs free space even to delete, so this file holds some back for
 * deletions on a full disk.
 *
 * @module
 */
import { getErrorMessage, RunwatchError } from "../../model/errors.ts";
import { createUnwritableError, ignoreNotFound } from "./state_directory.ts";

/** Covers the WAL index and the WAL frames of one deletion. */
export const MIN_RESERVE_BYTES = 256 << 10;

/** The most that one call of `crypto.getRandomValues` fills. */
const BLOCK_BYTES = 64 << 10;

/** Returns whether `error` is a failed write that free disk space may fix. */
export function isDiskFullError(error: unknown): error is RunwatchError {
  return error instanceof RunwatchError &&
    /disk is full|disk I\/O|unable to open|No space|quota/.test(getErrorMessage(error.cause));
}

/** Returns the size of the reserve in `stateDirectory`, which is 0 if it is missing. */
export function getReserveBytes(stateDirectory: string): number {
  return ignoreNotFound(() => Deno.statSync(getReservePath(stateDirectory)).size) ?? 0;
}

/** Extends the reserve to `byteCount` bytes, or as far as the disk allows. It never throws. */
export function growReserve(stateDirectory: string, byteCount: number): void {
  try {
    let missingBytes = byteCount - getReserveBytes(stateDirectory);
    if (missingBytes <= 0) return;
    using file = Deno.openSync(getReservePath(stateDirectory), { append: true, create: true, mode: 0o600 });
    // Random content occupies its full size on a compressing file system.
    const block = crypto.getRandomValues(new Uint8Array(BLOCK_BYTES));
    while (missingBytes > 0) missingBytes -= file.writeSync(block.subarray(0, missingBytes));
  } catch {
    // The disk is full or read-only. The next process that opens the database retries.
  }
}

/** Truncates the reserve to `byteCount` bytes, which frees the rest. */
export function shrinkReserve(stateDirectory: string, byteCount: number): void {
  try {
    ignoreNotFound(() => Deno.truncateSync(getReservePath(stateDirectory), byteCount));
  } catch (cause) {
    throw createUnwritableError(stateDirectory, cause);
  }
}

function getReservePath(stateDirectory: string): string {
  return `${stateDirectory}/reserve`;
}
