/**
 * The shapes of `GET /sessions/overview`, which lists runs in the order in which they need attention.
 *
 * @module
 */
import type { Session } from "./wire.ts";

/** The query parameters. With `status`, `q` or `root`, the reply has matching runs of any depth. */
export type OverviewQuery = {
  status?: string;
  q?: string;
  root?: string;
  /** The `anchor` of an earlier reply. */
  anchor?: string;
  /** The index of the first run, relative to `anchor`. It may be negative. */
  offset?: number;
  limit?: number;
};

/** Numbers of runs. `running` excludes the waiting runs, and `failed` includes the lost ones. */
export interface RunCounts {
  waiting: number;
  running: number;
  failed: number;
}

/** Some of a run's descendants, and the numbers of all of them. */
export interface NestedRuns {
  /** Waiting runs first, then failed runs, then other live runs, then the newest. */
  sessions: Session[];
  total: number;
  waiting: number;
  failed: number;
}

/** One page of the overview. */
export interface OverviewReply {
  entries: { session: Session; nested?: NestedRuns }[];
  /** The index of the first entry among all `total` entries. */
  offset: number;
  total: number;
  /** The position of the first entry, which runs that arrive later do not move. Absent on the first page. */
  anchor?: string;
  /** The runs of any depth that match `q` and `root`. */
  counts: RunCounts;
  /** The waiting runs, regardless of the query. */
  totalWaiting: number;
}
