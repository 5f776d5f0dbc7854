import { toOutputPayload } from "../../model/output_payload.ts";
import type { EventKind } from "../../model/wire.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import type { Database, SqlParameter } from "../state/database.ts";
import { LogFileReader } from "../state/log_file_reader.ts";
import { buildSubtreeQuery } from "../state/run_query.ts";
import type { RunTable } from "../state/run_table.ts";
import { EVENT_OVERHEAD_BYTES, type EventPage, type EventScope, MAX_PAGE_BYTES, type StoredEvent } from "../store.ts";
import { type EventRowRange, ROW_RANGE_COLUMNS } from "./event_table.ts";
import { readChunk } from "./log_chunks.ts";

interface EventRow extends EventRowRange {
  runId: string;
  kind: EventKind;
  actor: string | null;
  at: number;
  json: string | null;
}

const SELECT_EVENT_ROWS =
  `SELECT ${ROW_RANGE_COLUMNS}, id AS runId, kind, actor, at, json FROM events CROSS JOIN runs ON key = run`;

/** Selects the events of the run whose id is bound to `?1`. */
const RUN_CONDITION = "run = (SELECT key FROM runs WHERE id = ?1)";

/** The size charged per gap row: small, so that a page rarely ends inside a gap, but nonzero to bound the row count. */
const GAP_OVERHEAD_BYTES = 8;

/** The maximum bounds the memory of a batch whose rows are much larger than those before it. */
const INITIAL_BATCH_ROWS = 4, MAX_BATCH_ROWS = 64;

/** Reads up to `limit` events in `scope` with a position above `afterPosition`. */
export function readScopePage(runs: RunTable, scope: EventScope, afterPosition: number, limit = Infinity): EventPage {
  const buildQuery = (condition: string): string => `${SELECT_EVENT_ROWS} WHERE ${condition} AND position > ?2`;
  const readPage = (sql: string, id: string, ...parameters: SqlParameter[]): EventPage =>
    toPage(runs, readRowsInBatches(runs.database, sql, id, afterPosition, parameters), afterPosition, limit);
  if ("org" in scope) return readPage(buildQuery("org = ?1"), scope.org);
  if ("run" in scope) return readPage(buildQuery(RUN_CONDITION), scope.run);
  const { tree, rootId } = scope;
  if (tree === rootId) {
    return readPage(`${buildQuery(RUN_CONDITION)} UNION ALL ${buildQuery("events.root_id = ?1")}`, tree);
  }
  return readPage(
    buildQuery(`events.root_id = ?1 AND id IN (${buildSubtreeQuery("?4")})`),
    rootId,
    tree,
  );
}

/** Reads up to `limit` `control` events of run `id` with a `seq` above `afterSeq`. */
export function readControlPage(runs: RunTable, id: string, afterSeq: number, limit: number): EventPage {
  const sql = `${SELECT_EVENT_ROWS} WHERE ${RUN_CONDITION} AND kind = 'control' AND seq > ?2 ORDER BY seq`;
  return toPage(runs, runs.database.iterateRows<EventRow>(sql, id, afterSeq), 0, limit);
}

/**
 * Yields the rows that `sql` selects with `id` as `?1`, `afterPosition` as `?2` and `parameters` from `?4` on. Each
 * query asks for about as many rows as the page still needs, because iterating a statement is several times slower.
 */
function* readRowsInBatches(
  database: Database,
  sql: string,
  id: string,
  afterPosition: number,
  parameters: SqlParameter[],
): Generator<EventRow> {
  // Without unary `+`, SQLite recompiles the statement whenever the `LIMIT` parameter is bound.
  const batchSql = `${sql} ORDER BY position LIMIT +?3`;
  for (let maxRowCount = INITIAL_BATCH_ROWS, rowCount = 0, byteCount = 0;;) {
    const rows = database.queryRows<EventRow>(batchSql, id, afterPosition, maxRowCount, ...parameters);
    yield* rows;
    if (rows.length < maxRowCount) return;
    afterPosition = rows.at(-1)!.position;
    rowCount += rows.length;
    for (const { json } of rows) byteCount += (json?.length ?? 0) + EVENT_OVERHEAD_BYTES;
    // One more row than fits tells whether the page is the last.
    const missingRowCount = Math.ceil(Math.max(0, MAX_PAGE_BYTES - byteCount) * rowCount / byteCount) + 1;
    maxRowCount = Math.min(missingRowCount, MAX_BATCH_ROWS);
  }
}

/** Expands `rows` into the events above `afterPosition`, reading the ranges of supervised runs from their log files. */
function toPage(runs: RunTable, rows: Iterable<EventRow>, afterPosition: number, limit: number): EventPage {
  const events: StoredEvent[] = [];
  let pageBytes = 0;
  /** Whether the last event is a gap created here, into which an adjacent gap of the same run is merged. */
  let endsWithGap = false;
  const isPageFull = (): boolean => pageBytes >= MAX_PAGE_BYTES || events.length >= limit;
  /** Appends the event of `row` that is followed by `laterEventCount` more in that row. */
  const addEvent = (row: EventRow, laterEventCount: number, json: string | null, offset?: number): void => {
    const { runId, seq, position, kind, actor, at } = row;
    const event: StoredEvent = { runId, seq: seq - laterEventCount, position: position - laterEventCount, kind, at };
    if (actor !== null) event.actor = actor;
    if (json !== null) event.json = json;
    if (offset !== undefined) event.offset = offset;
    events.push(event);
    pageBytes += (json?.length ?? 0) + EVENT_OVERHEAD_BYTES;
    endsWithGap = false;
  };
  const addOutputEvent = (
    row: EventRow,
    laterEventCount: number,
    offset: number,
    output: OutputChunk,
    hasTerminal: boolean,
  ): void => {
    if (output instanceof Uint8Array) {
      return addEvent(row, laterEventCount, JSON.stringify(toOutputPayload(output, hasTerminal)), offset);
    }
    const gapStart = endsWithGap && events.at(-1)!.runId === row.runId ? events.pop()!.offset! : offset;
    const previousPageBytes = pageBytes;
    const payload = toOutputPayload({ gap: offset + output.gap - gapStart }, false);
    addEvent(row, laterEventCount, JSON.stringify(payload), gapStart);
    pageBytes = previousPageBytes + GAP_OVERHEAD_BYTES;
    endsWithGap = true;
  };

  using readers = new DisposableStack();
  const openLogs = new Map<string, { reader: LogFileReader; hasTerminal: boolean }>();
  for (const row of rows) {
    if (isPageFull()) return { events, hasMore: true };
    const { runId, chunkCount, json, logStart: start, logEnd: end } = row;
    if (chunkCount === null) {
      if (json === null && end > start) addOutputEvent(row, 0, start, { gap: end - start }, false);
      else addEvent(row, 0, json, end > start ? start : undefined);
      continue;
    }
    const runDirectory = runs.getRunDirectory(runId);
    const { reader, hasTerminal } = openLogs.getOrInsertComputed(runId, () => ({
      reader: readers.use(new LogFileReader(runDirectory)),
      hasTerminal:
        runs.database.queryRows("SELECT 1 FROM runs WHERE id = ? AND doc ->> 'terminal' IS NOT NULL", runId).length > 0,
    }));
    for (let index = Math.max(0, chunkCount - (row.position - afterPosition)); index < chunkCount;) {
      if (isPageFull()) return { events, hasMore: true };
      const { offset, output, lastIndex } = readChunk(reader, runDirectory, { start, end }, index);
      index = lastIndex + 1;
      addOutputEvent(row, chunkCount - index, offset, output, hasTerminal);
    }
  }
  return { events, hasMore: false };
}
