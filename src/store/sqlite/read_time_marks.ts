import type { Run } from "../../model/run.ts";
import { MAX_PAGE_MARKS, type TimeMarkPage, toTimeMarkPage } from "../../model/time_marks.ts";
import type { RunTable } from "../state/run_table.ts";
import { readIndexedTimeMarks } from "../state/time_index.ts";
import { findFirstRowAbove, getEventLogEnd } from "./event_table.ts";

/** Implements `Store.readTimeMarks` from a supervisor's time index, or from the event rows of an `ApiRun`. */
export function readTimeMarks(runs: RunTable, run: Run, offset: number): TimeMarkPage {
  if (run.local) return readIndexedTimeMarks(runs.getRunDirectory(run.id), offset);
  const { database } = runs, end = getEventLogEnd(database, run.id);
  const firstRow = end && findFirstRowAbove(database, end.runKey, "logEnd", offset);
  if (!firstRow) return { marks: [] };
  const rows = database.queryRows<{ logStart: number; at: number }>(
    `SELECT log_start AS logStart, at FROM events WHERE run = ? AND position >= ? AND log_end > log_start
     ORDER BY position LIMIT ${MAX_PAGE_MARKS + 1}`,
    end.runKey,
    firstRow.position,
  );
  return toTimeMarkPage(rows.map(({ logStart, at }) => [logStart, at]));
}
