import { statfsSync } from "node:fs";
import type { Database } from "../state/database.ts";
import {
  getReserveBytes,
  growReserve,
  isDiskFullError,
  MIN_RESERVE_BYTES,
  shrinkReserve,
} from "../state/disk_reserve.ts";

/**
 * Exceeds the growth of the database file at one automatic checkpoint, whose interval is derived from it. A checkpoint
 * blocks for three fsyncs: at SQLite's default of 1,000 pages, that is 5% of the time of concurrent appends.
 */
const MAX_RESERVE_BYTES = 12 << 20;

const PAGE_BYTES = 4096;

/** The part of the reserve that one failed write frees. */
const RELEASE_STEP_BYTES = 64 << 10;

/**
 * Sizes the reserve and the WAL for a registry. Its appends fill the WAL with new pages, and a deletion on a full disk
 * can reuse the WAL's space only after a checkpoint has copied those pages to the database file.
 */
export function prepareRegistryReserve(database: Database): void {
  const { blocks, bsize } = statfsSync(database.stateDirectory);
  const reserveBytes = Math.min(MAX_RESERVE_BYTES, blocks * bsize / 8 || Infinity);
  growReserve(database.stateDirectory, Math.floor(reserveBytes));
  database.queryRows(`PRAGMA wal_autocheckpoint = ${Math.ceil(reserveBytes * 2 / 3 / PAGE_BYTES)}`);
}

/** Runs the small transaction `write`, which a read depends on. On a full disk it frees part of the reserve for it. */
export function writeUsingReserve(database: Database, write: () => void): void {
  for (;;) {
    try {
      return database.runTransaction(write);
    } catch (error) {
      const remainingBytes = getReserveBytes(database.stateDirectory) - RELEASE_STEP_BYTES;
      if (!isDiskFullError(error) || remainingBytes < MIN_RESERVE_BYTES / 2) throw error;
      shrinkReserve(database.stateDirectory, remainingBytes);
      database.checkpointWal("RESTART");
    }
  }
}
