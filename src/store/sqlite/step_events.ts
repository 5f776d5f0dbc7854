import type { Database } from "../state/database.ts";
import { MAX_PAGE_BYTES, type StepPage, type StoredEvent } from "../store.ts";

/** The most rows that one page scans, which takes a few milliseconds. */
const MAX_SCANNED_ROWS = 2000;

/** Implements `Store.readStepEvents`. The payloads of `log` rows are not read. */
export function readStepPage(database: Database, id: string, afterPosition: number): StepPage {
  const rows = database.iterateRows<StoredEvent>(
    `SELECT ?1 AS runId, seq, position, kind, at, log_start AS offset, iif(kind = 'tool-call', json, NULL) AS json
     FROM events WHERE run = (SELECT key FROM runs WHERE id = ?1) AND position > ?2 ORDER BY position`,
    id,
    afterPosition,
  );
  const events: StoredEvent[] = [];
  let rowCount = 0, pageBytes = 0;
  for (const row of rows) {
    if (row.kind === "tool-call") events.push({ ...row, json: row.json ?? undefined });
    pageBytes += row.json?.length ?? 0;
    if (++rowCount >= MAX_SCANNED_ROWS || pageBytes >= MAX_PAGE_BYTES) return { events, nextSeq: row.seq };
  }
  return { events };
}
