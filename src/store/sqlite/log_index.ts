import { formatExitMessage, getOutcome, type Run } from "../../model/run.ts";
import { LogFileReader } from "../state/log_file_reader.ts";
import { listRetainedRanges, statLog } from "../state/log_segments.ts";
import type { RunTable } from "../state/run_table.ts";
import { type EventLogEnd, getEventLogEnd, insertEventRow } from "./event_table.ts";
import { CHUNK_BYTES, findChunkBoundary } from "./log_chunks.ts";
import { splitAtTimeMarks } from "./timed_ranges.ts";

/** Bounds the rows, and so the time, for indexing one retained range. */
const MAX_ROWS_PER_RANGE = 1000;
import { writeUsingReserve } from "./registry_reserve.ts";

/**
 * Inserts event rows for what the supervisor of `run` has recorded since the last call: its output, and an `exit` step
 * for each ended attempt. The cost has a bound that is independent of the amount of output. It does nothing for an `ApiRun`.
 */
export function indexRunLog(runs: RunTable, run: Run): void {
  const { database } = runs;
  const runDirectory = runs.getRunDirectory(run.id);
  const indexedEnd = run.local && getEventLogEnd(database, run.id);
  if (!indexedEnd) return;
  const endedAttemptCount = run.history.length + (getOutcome(run) ? 1 : 0);
  if (indexedEnd.exitCount >= endedAttemptCount && indexedEnd.logEnd >= statLog(runDirectory).bytes) return;

  writeUsingReserve(database, () => {
    const currentRun = runs.get(run.id), end = getEventLogEnd(database, run.id);
    if (!currentRun || !end) return;
    const { bytes: logBytes, lastOutputAt } = statLog(runDirectory);
    const timestamp = lastOutputAt ?? Date.now();
    const attempts = [...currentRun.history, { logStart: currentRun.logStart, outcome: getOutcome(currentRun) }];
    for (let outcome; (outcome = attempts[end.exitCount]?.outcome);) {
      const attemptEndOffset = attempts[end.exitCount + 1]?.logStart ?? logBytes;
      insertOutputRows(runs, end, attemptEndOffset, Math.min(timestamp, outcome.endedAt));
      end.exitCount++;
      const json = JSON.stringify({ step: "exit", message: formatExitMessage(outcome) });
      insertEventRow(database, end, { kind: "tool-call", json, byteCount: 0, timestamp: outcome.endedAt });
    }
    if (logBytes <= end.logEnd) return;
    using reader = new LogFileReader(runDirectory);
    const endOffset = getOutcome(currentRun) ? logBytes : findChunkBoundary(reader, end.logEnd, logBytes);
    insertOutputRows(runs, end, endOffset, timestamp);
  });
}

/** Inserts a row for each time mark of the retained ranges, and one for each gap, from `end.logEnd` up to `endOffset`. */
function insertOutputRows(runs: RunTable, end: EventLogEnd, endOffset: number, timestamp: number): void {
  const runDirectory = runs.getRunDirectory(end.runId);
  const insertRowUntil = (offset: number, isRetained: boolean): void => {
    const pendingRange = { start: end.logEnd, end: Math.min(offset, endOffset) };
    if (pendingRange.end <= pendingRange.start) return;
    for (const range of splitAtTimeMarks(runDirectory, pendingRange, isRetained ? MAX_ROWS_PER_RANGE : 0)) {
      const byteCount = range.end - range.start;
      const chunkCount = isRetained ? Math.ceil(byteCount / CHUNK_BYTES) : undefined;
      insertEventRow(runs.database, end, { kind: "log", chunkCount, byteCount, timestamp: range.time ?? timestamp });
    }
  };
  for (const range of listRetainedRanges(runDirectory)) {
    insertRowUntil(range.start, false);
    insertRowUntil(range.end, true);
  }
  insertRowUntil(endOffset, false);
}
