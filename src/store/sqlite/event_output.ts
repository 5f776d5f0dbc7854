import { fromOutputPayload } from "../../model/output_payload.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import type { Database } from "../state/database.ts";
import { findFirstRowAbove, getEventLogEnd } from "./event_table.ts";

/** Bounds the memory of one query's result. */
const ROWS_PER_QUERY = 32;

interface OutputRow {
  position: number;
  logStart: number;
  logEnd: number;
  json: string | null;
}

/**
 * Yields the output in [`from`, `to`) from the event rows of run `id`. A row without a payload reads as a gap. No
 * statement is active between chunks, so the caller may `await` during the iteration.
 */
export function* readEventOutput(database: Database, id: string, from: number, to: number): Generator<OutputChunk> {
  const end = from < to ? getEventLogEnd(database, id) : undefined;
  if (!end || end.logEnd <= from) return;
  const sql = `SELECT position, log_start AS logStart, log_end AS logEnd, json FROM events
    WHERE run = ? AND position >= ? AND log_end > log_start ORDER BY position LIMIT ${ROWS_PER_QUERY}`;
  let position = findFirstRowAbove(database, end.runKey, "logEnd", from)?.position;
  while (position !== undefined) {
    const rows: OutputRow[] = database.queryRows<OutputRow>(sql, end.runKey, position);
    for (const { logStart, logEnd, json } of rows) {
      if (logStart >= to) return;
      const chunkStart = Math.max(from, logStart), chunkEnd = Math.min(to, logEnd);
      const chunk = json === null ? undefined : fromOutputPayload(JSON.parse(json));
      yield chunk instanceof Uint8Array
        ? chunk.subarray(chunkStart - logStart, chunkEnd - logStart)
        : { gap: chunkEnd - chunkStart };
    }
    position = rows.length < ROWS_PER_QUERY ? undefined : rows[ROWS_PER_QUERY - 1].position + 1;
  }
}
