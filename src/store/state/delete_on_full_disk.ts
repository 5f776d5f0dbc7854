import type { Database } from "./database.ts";
import { getReserveBytes, growReserve, isDiskFullError, MIN_RESERVE_BYTES, shrinkReserve } from "./disk_reserve.ts";
import { removeRunDirectory } from "./state_directory.ts";

/** The initial number of rows, or of pages, in one transaction. It is halved whenever a transaction does not fit. */
const MAX_BATCH_SIZE = 1024;

/**
 * Deletes run `id` when its deletion in one transaction does not fit on the disk. It frees the reserve and the run's
 * files, deletes the events in batches that reuse the same WAL space, and then calls `deleteRecord`. If it is
 * interrupted, the run remains, without its log, and can be deleted again.
 */
export function deleteOnFullDisk(database: Database, id: string, deleteRecord: () => void): void {
  const { stateDirectory } = database;
  const reserveBytes = Math.max(MIN_RESERVE_BYTES, getReserveBytes(stateDirectory));
  shrinkReserve(stateDirectory, 0);
  try {
    removeRunDirectory(stateDirectory, id);
    runInBatches(database, (rowCount) =>
      database.queryRows(
        `DELETE FROM events WHERE position IN (SELECT position FROM events
           WHERE run = (SELECT key FROM runs WHERE id = ?) ORDER BY position DESC LIMIT ?) RETURNING position`,
        id,
        rowCount,
      ).length);
    runInBatches(database, () => (deleteRecord(), 0));
    runInBatches(database, (pageCount) => database.queryRows(`PRAGMA incremental_vacuum(${pageCount})`).length);
    database.checkpointWal("TRUNCATE");
  } finally {
    growReserve(stateDirectory, reserveBytes);
  }
}

/** Calls `writeBatch` in one transaction after another, until it returns an item count of 0. */
function runInBatches(database: Database, writeBatch: (batchSize: number) => number): void {
  for (let batchSize = MAX_BATCH_SIZE;;) {
    database.checkpointWal("RESTART");
    try {
      if (database.runTransaction(() => writeBatch(batchSize)) === 0) return;
    } catch (error) {
      if (!isDiskFullError(error) || batchSize === 1) throw error;
      batchSize /= 2;
    }
  }
}
