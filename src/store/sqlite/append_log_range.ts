import { MIN_RAW_OUTPUT_BYTES, type OutputDraft } from "../../client/event_drafts.ts";
import { LIMITS } from "../../model/wire.ts";
import type { RunTable } from "../state/run_table.ts";
import type { AppendResult, IdempotencyKey } from "../store.ts";
import { type EventLogEnd, getLastWrite, insertEventRow, MAX_LOG_OFFSET, recordLastWrite } from "./event_table.ts";
import { CHUNK_BYTES } from "./log_chunks.ts";
import type { LogFileMirror } from "./log_file_mirror.ts";

/**
 * Appends `draft` to the log file and inserts one row for its range, as for a supervised run, so that bulk output is
 * written once and never encoded. Must be called in the transaction that read `end`. Returns undefined, having stored
 * nothing, if `draft` must be stored as event rows instead.
 */
export function appendLogRange(
  runs: RunTable,
  mirror: LogFileMirror,
  end: EventLogEnd,
  { bytes, isTerminal, actor, at }: OutputDraft,
  idempotencyKey?: IdempotencyKey,
): AppendResult | undefined {
  const { database } = runs;
  if (bytes.length < MIN_RAW_OUTPUT_BYTES || end.logEnd + bytes.length > MAX_LOG_OFFSET) return undefined;
  // The events of a range are rendered for the run's own terminal.
  if (isTerminal !== Boolean(runs.getStoredRecord(end.runId)?.terminal)) return undefined;
  // A retry may overlap events that were stored individually.
  if (idempotencyKey && (getLastWrite(database, end, idempotencyKey.writer)?.n ?? -1) >= idempotencyKey.n) {
    return undefined;
  }
  if (!mirror.writeDurably(end, bytes)) return undefined;
  const timestamp = at ?? Date.now(), chunkCount = Math.ceil(bytes.length / CHUNK_BYTES);
  insertEventRow(database, end, { kind: "log", actor, chunkCount, byteCount: bytes.length, timestamp });
  if (idempotencyKey) recordLastWrite(database, end, idempotencyKey.writer, idempotencyKey.n + LIMITS.batch - 1);
  return { stored: chunkCount, seq: end.seq, last: { seq: end.seq, at: timestamp } };
}
