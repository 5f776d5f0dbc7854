import { Buffer } from "node:buffer";
import { RunwatchError } from "../../model/errors.ts";
import { fromOutputPayload } from "../../model/output_payload.ts";
import type { EventDraft, EventKind } from "../../model/wire.ts";
import { getChunkLength, type OutputChunk } from "../../text/output_chunk.ts";
import type { Database } from "../state/database.ts";
import type { AppendResult, IdempotencyKey } from "../store.ts";

/** The state of a run's event log after its last row. */
export interface EventLogEnd {
  runId: string;
  /** The run's primary key, which `events.run` references. */
  runKey: number;
  /** Null when the run is a root. */
  rootId: string | null;
  seq: number;
  /** The log offset after the last event's output. */
  logEnd: number;
  /** The number of attempts that have an `exit` step. */
  exitCount: number;
  lastEventAt: number | null;
}

/** A row to insert into `events`. */
export interface NewEventRow {
  kind: EventKind;
  actor?: string;
  json?: string;
  /** Set on a row that represents a range of a supervisor's log: the number of events that the range reads as. */
  chunkCount?: number;
  /** The number of log offsets that the row covers. */
  byteCount: number;
  timestamp: number;
}

/** The positions, sequence numbers and log offsets that a row covers. `position` and `seq` are its last event's. */
export interface EventRowRange {
  position: number;
  seq: number;
  chunkCount: number | null;
  logStart: number;
  logEnd: number;
}

/** The columns of `events` that form an {@linkcode EventRowRange}. */
export const ROW_RANGE_COLUMNS = "position, seq, pieces AS chunkCount, log_start AS logStart, log_end AS logEnd";

/** Keeps log offsets within the safe integers, whatever gap sizes a client sends. */
export const MAX_LOG_OFFSET: number = 2 ** 52;

/** Returns the end of the event log of run `id`, or undefined if the run does not exist. */
export function getEventLogEnd(database: Database, id: string): EventLogEnd | undefined {
  return database.queryRows<EventLogEnd>(
    `SELECT id AS runId, key AS runKey, nullif(runs.root_id, id) AS rootId, ifnull(seq, 0) AS seq,
       ifnull(log_end, 0) AS logEnd, ifnull(exits, 0) AS exitCount, at AS lastEventAt
     FROM runs LEFT JOIN events ON position = (SELECT max(position) FROM events WHERE run = key) WHERE id = ?`,
    id,
  )[0];
}

/** Returns the highest position allocated so far. */
export function getLastPosition(database: Database): number {
  return database.queryRows<{ seq: number }>("SELECT seq FROM sqlite_sequence WHERE name = 'events'")[0]?.seq ?? 0;
}

/** Inserts `row` after `end`, and advances `end` past it. Must be called in the transaction that read `end`. */
export function insertEventRow(database: Database, end: EventLogEnd, row: NewEventRow): void {
  database.executeStatement(
    `INSERT INTO events (position, run, root_id, seq, pieces, kind, actor, log_start, log_end, exits, at, json)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
    row.chunkCount ? getLastPosition(database) + row.chunkCount : null,
    end.runKey,
    end.rootId,
    end.seq += row.chunkCount ?? 1,
    row.chunkCount ?? null,
    row.kind,
    row.actor ?? null,
    end.logEnd,
    end.logEnd += row.byteCount,
    end.exitCount,
    end.lastEventAt = row.timestamp,
    row.json ?? null,
  );
}

/** Returns the highest event number that `writer` has stored in the run of `end`, with that event's `seq` and time. */
export function getLastWrite(
  database: Database,
  { runKey }: EventLogEnd,
  writer: string,
): { n: number; seq: number; at: number } | undefined {
  const sql = "SELECT n, seq, at FROM writers WHERE run = ? AND writer = ?";
  return database.queryRows<{ n: number; seq: number; at: number }>(sql, runKey, writer)[0];
}

/** Records that the last event of `end` has the number `n` of `writer`. */
export function recordLastWrite(database: Database, end: EventLogEnd, writer: string, n: number): void {
  const sql = "INSERT OR REPLACE INTO writers VALUES (?, ?, ?, ?, ?)";
  database.executeStatement(sql, end.runKey, writer, n, end.seq, end.lastEventAt);
}

/** Implements `Store.appendEvents` in the transaction that read `end`. `chunks` is the output of the inserted events. */
export function insertEvents(
  database: Database,
  end: EventLogEnd,
  drafts: readonly EventDraft[],
  idempotencyKey?: IdempotencyKey,
): { result: AppendResult; chunks: OutputChunk[] } {
  const lastWrite = idempotencyKey && getLastWrite(database, end, idempotencyKey.writer);
  const newDrafts = lastWrite ? drafts.slice(Math.max(0, lastWrite.n - idempotencyKey.n + 1)) : drafts;
  const timestamp = Date.now();
  const chunks: OutputChunk[] = [];
  let endOffset = end.logEnd;
  const rows = newDrafts.map(({ kind, actor, payload, at = timestamp }): NewEventRow => {
    // `Buffer.from` allocates short output from a pool, which is several times faster than `TextEncoder`.
    const chunk = kind === "log" ? fromOutputPayload(payload, Buffer.from) : undefined;
    const byteCount = chunk ? getChunkLength(chunk) : 0;
    if (chunk && byteCount > 0) chunks.push(chunk);
    endOffset += byteCount;
    return { kind, actor, json: JSON.stringify(payload), byteCount, timestamp: at };
  });
  if (endOffset > MAX_LOG_OFFSET) {
    throw new RunwatchError("refused", `cannot append events: log offset ${endOffset} exceeds ${MAX_LOG_OFFSET}`);
  }
  for (const row of rows) insertEventRow(database, end, row);
  if (idempotencyKey && rows.length > 0) {
    recordLastWrite(database, end, idempotencyKey.writer, idempotencyKey.n + drafts.length - 1);
  }
  const last = lastWrite && rows.length === 0
    ? { seq: lastWrite.seq, at: lastWrite.at }
    : { seq: end.seq, at: timestamp };
  return { result: { stored: rows.length, seq: end.seq, last }, chunks };
}

/**
 * Returns the first row of run `runKey` whose `column` is above `value`. Both columns increase with `position`, so a
 * binary search replaces two indexes that every append would have to update.
 */
export function findFirstRowAbove(
  database: Database,
  runKey: number,
  column: "seq" | "logEnd",
  value: number,
): EventRowRange | undefined {
  const sql = `SELECT ${ROW_RANGE_COLUMNS} FROM events WHERE run = ? AND position <= ? ORDER BY position DESC LIMIT 1`;
  let firstRow: EventRowRange | undefined;
  for (let low = 0, high = getLastPosition(database); low <= high;) {
    const middle = Math.floor((low + high) / 2);
    const [row] = database.queryRows<EventRowRange>(sql, runKey, middle);
    if (row && row[column] > value) [firstRow, high] = [row, row.position - 1];
    else low = middle + 1;
  }
  return firstRow;
}
