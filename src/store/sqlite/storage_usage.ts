/**
 * Measures the storage of runs. Appends maintain no counter: a measurement sums the events after the run's row in
 * `event_usage`, and advances that row. The table is a cache, created on demand, and is not part of the format.
 *
 * @module
 */
import { setImmediate } from "node:timers/promises";
import type { Database } from "../state/database.ts";
import type { RunTable } from "../state/run_table.ts";
import { RUN_OVERHEAD_BYTES } from "../store.ts";
import { listRetainedRanges } from "../state/log_segments.ts";

/** The number of events that one query sums, which blocks the event loop for a few milliseconds. */
const ROWS_PER_QUERY = 5000;

/** Fewer events than this are summed again by the next measurement, which is cheaper than a write. */
const MIN_CACHED_ROWS = 100;

/** The size of an event's row and index entries, without its payload and actor. */
const ROW_OVERHEAD_BYTES = 64;

/** The allocation unit of common file systems. Each gap starts a new log file. */
const FILE_BLOCK_BYTES = 4096;

/** JSON escapes and base64 together expand one byte of output to fewer bytes than this. */
const MAX_OUTPUT_EXPANSION = 8;

const PAYLOAD_BYTES = "ifnull(octet_length(json), 0)";
const ROW_BYTES = `${PAYLOAD_BYTES} + ifnull(octet_length(actor), 0) + ${ROW_OVERHEAD_BYTES}`;

/** The part of a row that is not output, and so is not bounded by discarding the middle of the log. */
const NON_OUTPUT_BYTES = `iif(log_end = log_start, ${ROW_BYTES},
  max(0, ${PAYLOAD_BYTES} - ${ROW_OVERHEAD_BYTES} - ${MAX_OUTPUT_EXPANSION} * (log_end - log_start)))`;

/** The sums over a run's events up to `position`. */
interface EventUsage {
  position: number;
  totalBytes: number;
  nonOutputBytes: number;
}

/** Returns the sums over all the events of the run with `runKey`. */
export async function measureEvents(database: Database, runKey: number): Promise<EventUsage> {
  createUsageTable(database);
  for (;; await setImmediate()) {
    const { rowCount, ...usage } = database.runTransaction(() => advanceUsage(database, runKey));
    if (rowCount < ROWS_PER_QUERY) return usage;
  }
}

/** Implements `Store.measureOrgBytes`. */
export async function measureOrg(runTable: RunTable, org: string): Promise<number> {
  const { database } = runTable;
  createUsageTable(database);
  database.executeStatement("DELETE FROM event_usage WHERE run NOT IN (SELECT key FROM runs)");
  const runs = database.queryRows<{ runKey: number; recordBytes: number; id: string }>(
    "SELECT key AS runKey, octet_length(doc) AS recordBytes, id FROM runs WHERE org = ?",
    org,
  );
  let orgBytes = 0;
  for (const [index, { runKey, recordBytes, id }] of runs.entries()) {
    if (index % 100 === 99) await setImmediate();
    const { totalBytes } = await measureEvents(database, runKey);
    orgBytes += RUN_OVERHEAD_BYTES + recordBytes + totalBytes;
    for (const { start, end } of listRetainedRanges(runTable.getRunDirectory(id))) {
      orgBytes += Math.ceil((end - start) / FILE_BLOCK_BYTES) * FILE_BLOCK_BYTES;
    }
  }
  return orgBytes;
}

/** Subtracts the payloads of the events that match `condition`, before the caller discards them. `?1` is the run key. */
export function subtractPayloads(database: Database, condition: string, ...parameters: number[]): void {
  createUsageTable(database);
  database.executeStatement(
    `UPDATE event_usage SET total_bytes = total_bytes -
       (SELECT total(${PAYLOAD_BYTES}) FROM events WHERE ${condition} AND +position <= last_position)
     WHERE run = ?1`,
    ...parameters,
  );
}

function createUsageTable(database: Database): void {
  database.executeStatement(
    `CREATE TABLE IF NOT EXISTS event_usage
       (run INTEGER PRIMARY KEY, last_position INTEGER, total_bytes INTEGER, non_output_bytes INTEGER)`,
  );
}

/** Adds up to `ROWS_PER_QUERY` further events to the cached sums. `rowCount` is their number. */
function advanceUsage(database: Database, runKey: number): EventUsage & { rowCount: number } {
  const [cached = { position: 0, totalBytes: 0, nonOutputBytes: 0 }] = database.queryRows<EventUsage>(
    `SELECT last_position AS position, total_bytes AS totalBytes, non_output_bytes AS nonOutputBytes
     FROM event_usage WHERE run = ?`,
    runKey,
  );
  const [usage] = database.queryRows<EventUsage & { rowCount: number }>(
    `SELECT count(*) AS rowCount, max(position) AS position, ? + total(rowBytes) AS totalBytes,
       ? + total(otherBytes) AS nonOutputBytes
     FROM (SELECT position, ${ROW_BYTES} AS rowBytes, ${NON_OUTPUT_BYTES} AS otherBytes FROM events
       WHERE run = ? AND position > ? ORDER BY position LIMIT ${ROWS_PER_QUERY})`,
    cached.totalBytes,
    cached.nonOutputBytes,
    runKey,
    cached.position,
  );
  if (usage.rowCount >= MIN_CACHED_ROWS) {
    const sql = "INSERT OR REPLACE INTO event_usage VALUES (?, ?, ?, ?)";
    database.executeStatement(sql, runKey, usage.position, usage.totalBytes, usage.nonOutputBytes);
  }
  return usage;
}
