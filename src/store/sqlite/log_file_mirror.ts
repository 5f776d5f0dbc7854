import { concatBytes } from "../../text/bytes.ts";
import { getChunkLength, type OutputChunk } from "../../text/output_chunk.ts";
import { LogFileWriter } from "../state/log_file_writer.ts";
import { statLog } from "../state/log_segments.ts";
import type { RunTable } from "../state/run_table.ts";
import { createPrivateDirectory } from "../state/state_directory.ts";
import { readEventOutput } from "./event_output.ts";
import { type EventLogEnd, findFirstRowAbove, getEventLogEnd } from "./event_table.ts";
import { subtractPayloads } from "./storage_usage.ts";

/** A quarter of the lowest common hard limit on file descriptors. */
const MAX_OPEN_LOGS = 1024;

/** Recovery checks the logs written within this period before the last event. It far exceeds the writeback delay. */
const RECOVERY_WINDOW_MS = 10 * 60_000;

/** The maximum number of event rows that recovery scans. */
const MAX_RECOVERY_ROWS = 200_000;

/**
 * Mirrors the output of each `ApiRun` to log files, so that the command line reads it like a supervised run's. The
 * event rows are the journal: files are written after the commit, and missing output is copied again. Bulk output is
 * in the files only, and is durable there before its row is committed.
 */
export class LogFileMirror implements Disposable {
  readonly #runs: RunTable;
  readonly #maxLogBytes: number;
  readonly #writers = new Map<string, LogFileWriter>();
  /** The output inserted by the current transaction, by run id. */
  #pendingOutput = new Map<string, { startOffset: number; chunks: OutputChunk[] }>();

  constructor(runs: RunTable, maxLogBytes: number) {
    this.#runs = runs;
    this.#maxLogBytes = maxLogBytes;
  }

  /** Creates the directory and the empty log of the new run `id`. */
  createLog(id: string): void {
    createPrivateDirectory(this.#runs.getRunDirectory(id));
    this.#getWriter(id);
  }

  /** Queues `chunks`, which the current transaction inserted at `startOffset`, and applies the size limit to the rows. */
  queueOutput(end: EventLogEnd, startOffset: number, chunks: OutputChunk[]): void {
    if (chunks.length === 0) return;
    if (!this.#pendingOutput.has(end.runId)) this.#discardUncommittedOutput(end.runId, startOffset);
    this.#pendingOutput.getOrInsert(end.runId, { startOffset, chunks: [] }).chunks.push(...chunks);
    const trimIntervalBytes = this.#maxLogBytes / 8;
    const isTrimDue = Math.floor(startOffset / trimIntervalBytes) < Math.floor(end.logEnd / trimIntervalBytes);
    if (end.logEnd > this.#maxLogBytes && isTrimDue) this.#trimEventRows(end);
  }

  /**
   * Appends `bytes` to the log file at `end.logEnd` and syncs it, before the current transaction inserts their row.
   * Returns false if the file lags behind the rows, would have to rotate, or cannot be written.
   */
  writeDurably({ runId, logEnd }: EventLogEnd, bytes: Uint8Array): boolean {
    if (this.#pendingOutput.has(runId)) return false;
    const writer = this.#discardUncommittedOutput(runId, logEnd);
    return writer?.offset === logEnd && writer.writeDurably(bytes);
  }

  /** Discards the queued output. Called when its transaction fails. */
  discardPendingOutput(): void {
    // `clear` would link the old table to the new one, and V8 would retain every chunk until a major collection.
    this.#pendingOutput = new Map();
  }

  /** Writes the queued output, after its commit. The database's write lock excludes other processes from the files. */
  flushPendingOutput(): void {
    if (this.#pendingOutput.size === 0) return;
    this.#runs.database.runTransaction(() => {
      for (const [id, { startOffset, chunks }] of this.#pendingOutput) {
        try {
          // Another process may have copied this output already, and a gap rotates the active segment.
          if (!(chunks[0] instanceof Uint8Array)) this.closeLog(id);
          const writer = this.#getCurrentWriter(id, startOffset);
          if (writer.offset === startOffset) writeChunks(writer, chunks);
          else this.#copyMissingOutput(id);
        } catch {
          // The rows are committed, so the append has succeeded. The next append copies the missing output.
          this.closeLog(id);
        }
      }
    });
    this.discardPendingOutput();
  }

  /** Copies the output that a crash or a power failure left missing from recently written logs. */
  recoverLogs(): void {
    const { database } = this.#runs;
    const endOffsets = new Map<string, number>();
    let windowStart = 0;
    const rows = database.iterateRows<{ id: string; logEnd: number; timestamp: number }>(
      `SELECT id, log_end AS logEnd, at AS timestamp FROM events CROSS JOIN runs ON key = run
       WHERE pieces IS NULL AND kind = 'log' AND json IS NOT NULL ORDER BY position DESC LIMIT ${MAX_RECOVERY_ROWS}`,
    );
    for (const { id, logEnd, timestamp } of rows) {
      if (timestamp < (windowStart ||= timestamp - RECOVERY_WINDOW_MS)) break;
      endOffsets.getOrInsert(id, logEnd);
    }
    for (const [id, endOffset] of endOffsets) {
      if (statLog(this.#runs.getRunDirectory(id)).bytes < endOffset) {
        try {
          database.runTransaction(() => this.#copyMissingOutput(id));
        } catch {
          // The disk is full or read-only. Reads fall back to the event rows, and the next append copies the output.
          this.closeLog(id);
        }
      }
    }
  }

  /** Closes the log of run `id`, if it is open. The next write reopens it. */
  closeLog(id: string): void {
    this.#writers.get(id)?.[Symbol.dispose]();
    this.#writers.delete(id);
  }

  closeAllLogs(): void {
    for (const id of this.#writers.keys()) this.closeLog(id);
  }

  [Symbol.dispose](): void {
    this.closeAllLogs();
  }

  #getWriter(id: string): LogFileWriter {
    return this.#writers.getOrInsertComputed(id, () => {
      if (this.#writers.size >= MAX_OPEN_LOGS) this.closeLog(this.#writers.keys().next().value!);
      return new LogFileWriter(this.#runs.getRunDirectory(id), this.#maxLogBytes);
    });
  }

  /** Returns the writer of run `id`, reopened if another process may have extended or rotated its log up to `offset`. */
  #getCurrentWriter(id: string, offset: number): LogFileWriter {
    const writer = this.#writers.get(id);
    if (offset > this.#maxLogBytes / 4 || writer?.offset !== offset || writer.hasGrown()) this.closeLog(id);
    return this.#getWriter(id);
  }

  /**
   * Truncates the log of run `id` to `logEnd`, if a crash or a failed commit followed {@linkcode writeDurably}. Returns
   * its writer, or undefined if the log cannot be opened.
   */
  #discardUncommittedOutput(id: string, logEnd: number): LogFileWriter | undefined {
    try {
      const writer = this.#getCurrentWriter(id, logEnd);
      if (writer.offset > logEnd) writer.truncate(logEnd);
      return writer;
    } catch {
      this.closeLog(id);
    }
  }

  /** Appends the output that the event rows of run `id` have beyond the end of its log files. */
  #copyMissingOutput(id: string): void {
    const { database } = this.#runs;
    if (!getEventLogEnd(database, id)) return;
    createPrivateDirectory(this.#runs.getRunDirectory(id));
    const writer = this.#getWriter(id);
    for (const chunk of readEventOutput(database, id, writer.offset, Infinity)) writeChunks(writer, [chunk]);
  }

  /** Converts the output rows between the first 1/4 and the last 5/8 of `#maxLogBytes` to gaps. */
  #trimEventRows({ runKey, logEnd }: EventLogEnd): void {
    const { database } = this.#runs;
    const condition = "run = ?1 AND position > ?2 AND position < ?3 AND log_end > log_start AND json IS NOT NULL";
    const parameters = [
      runKey,
      findFirstRowAbove(database, runKey, "logEnd", this.#maxLogBytes / 4)!.position,
      findFirstRowAbove(database, runKey, "logEnd", logEnd - this.#maxLogBytes * 5 / 8)!.position,
    ];
    subtractPayloads(database, condition, ...parameters);
    database.executeStatement(`UPDATE events SET json = NULL WHERE ${condition}`, ...parameters);
  }
}

/** Writes `chunks` with one call for each group of adjacent byte chunks, and one for each group of adjacent gaps. */
function writeChunks(writer: LogFileWriter, chunks: OutputChunk[]): void {
  for (let start = 0, end = 1; start < chunks.length; start = end++) {
    const isBytes = chunks[start] instanceof Uint8Array;
    while (end < chunks.length && chunks[end] instanceof Uint8Array === isBytes) end++;
    const group = chunks.slice(start, end);
    if (isBytes) writer.write(group.length === 1 ? group[0] as Uint8Array : concatBytes(group as Uint8Array[]));
    else writer.writeGap(group.reduce((sum, gap) => sum + getChunkLength(gap), 0));
  }
}
