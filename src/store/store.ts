/**
 * The registry's storage interface. The registry has no other durable state, so any number of registry processes may
 * share one store. `tests/store/conformance.ts` checks an implementation against this contract.
 *
 * A write resolves once it is durable, and is visible to every later read from any process. When storage fails, a
 * method rejects with a `RunwatchError` of kind `unavailable`.
 *
 * @module
 */
import type { OutputDraft } from "../client/event_drafts.ts";
import type { Run, RunStatusName } from "../model/run.ts";
import type { LogStats } from "../model/run_report.ts";
import type { EventDraft, EventKind } from "../model/wire.ts";
import type { OutputChunk } from "../text/output_chunk.ts";
import type { TimeMarkPage } from "../model/time_marks.ts";

/** An event in its stored form. */
export interface StoredEvent {
  runId: string;
  /** The event's sequence number in its run: consecutive, starting at 1. */
  seq: number;
  /** The event's order in the whole store: a positive safe integer, increasing but not necessarily consecutive. */
  position: number;
  kind: EventKind;
  actor?: string;
  /** The payload as JSON text. */
  json?: string;
  /** The log offset of the event's output. Absent if the event has no output. */
  offset?: number;
  /** The event's timestamp, in milliseconds since the epoch. */
  at: number;
}

/** Consecutive events. A store ends a page at about {@linkcode MAX_PAGE_BYTES} of payload. */
export interface EventPage {
  events: StoredEvent[];
  /** False if no later event existed at the time of the read. If true, `events` is not empty. */
  hasMore: boolean;
}

/** The `tool-call` events in a bounded range of a run's events. Each has the log `offset` at which it was stored. */
export interface StepPage {
  events: StoredEvent[];
  /** The last `seq` of the range, if later events may exist. */
  nextSeq?: number;
}

/** A range of log offsets. `end` is exclusive. */
export interface ByteRange {
  start: number;
  end: number;
}

/** The approximate payload limit of an {@linkcode EventPage}, which bounds the memory used per slow reader. */
export const MAX_PAGE_BYTES = 256 * 1024;

/** The size that an event adds to a page in addition to its payload. */
export const EVENT_OVERHEAD_BYTES = 64;

/** The storage charged for a run in addition to its record and events: a directory, or a subject's index. */
export const RUN_OVERHEAD_BYTES = 8192;

/** Numbers the events of one append from `n`, per `writer`, so that a retried append stores no duplicates. */
export interface IdempotencyKey {
  writer: string;
  n: number;
}

/** The result of {@linkcode Store.appendEvents}. */
export interface AppendResult {
  /** The number of events that were not duplicates. */
  stored: number;
  /** The run's last `seq` after the append. */
  seq: number;
  /** The `seq` and timestamp of the writer's last stored event. After a retry, that event is from an earlier append. */
  last: { seq: number; at: number };
}

/** One run, a run with all its descendants, or an org. `rootId` is the root of the run's whole tree. */
export type EventScope = { run: string; rootId: string } | { tree: string; rootId: string } | { org: string };

/**
 * Signals that run `id` may have changed and should be read again. `row` also covers creation and deletion. A `control`
 * notification is sent in addition to `events`.
 */
export interface ChangeNotification {
  id: string;
  changeType: "row" | "events" | "control";
}

/** The callback of `Store.watchScope`. */
export type ChangeListener = (notification: ChangeNotification) => void;

/** Conditions on runs, combined with AND. */
export interface RunFilter {
  org?: string;
  /** Selects the run with this id and its descendants. */
  tree?: string;
  /** Null selects the runs that have no parent, or whose parent was deleted. */
  parentId?: string | null;
  statuses?: readonly RunStatusName[];
  name?: string;
  idPrefix?: string;
  group?: string;
  /** Selects only the runs with these ids. */
  ids?: readonly string[];
  excludedIds?: readonly string[];
  /** Selects the runs that were created with a parent. */
  hasParent?: true;
  /** Whether the stored activity is `waiting`. An ended run may retain one, so combine it with live `statuses`. */
  isWaiting?: boolean;
  /** Selects the runs that follow this sort key in the order of {@linkcode RunQuery}. */
  after?: Pick<Run, "createdAt" | "id">;
  /** A substring of the name, command, title or host, compared by `foldCase`. If `isIdSearch`, also of the id. */
  text?: string;
  /** Exact values in `Run.labels`. */
  labels?: Record<string, string>;
}

/** Selects up to `limit` runs, ordered by descending `createdAt` and then ascending `id`. */
export interface RunQuery extends RunFilter {
  limit: number;
  /** The number of matching runs to skip. Default: 0. */
  offset?: number;
}

/** Statistics of a run that are not part of its record. */
export interface RunStats {
  /** The run's last `seq`. */
  eventCount: number;
  lastEventAt: number | null;
  childCount: number;
  log: LogStats;
}

/** An access token. The secret itself is never stored. */
export interface StoredToken {
  /** The SHA-256 of the secret, in hex. */
  hash: string;
  org: string;
  /** `narrate` is the stored name of append-only access. */
  access: "write" | "read" | "narrate";
  /** Permits typing into runs. Only `token create --input` sets it, and no issued token inherits it. */
  input?: boolean;
  /** The id of the only run that the token can access. */
  session?: string;
  /** The hash of the token that issued this one. This token is invalid once its parent is. */
  parent?: string;
  /** Marks the token of the link that `serve` prints. Its share links outlive its expiry, but not its revocation. */
  isSignIn?: true;
  createdAt: number;
  expiresAt?: number;
}

/** Stores runs, their events and access tokens. */
export interface Store extends AsyncDisposable {
  /** Returns the run with exactly this `id`, in any org. */
  getRun(id: string): Promise<Run | undefined>;
  /** Inserts `run` and returns it. If `run.id` already exists, writes nothing and returns the existing run. */
  createRun(run: Run): Promise<Run>;
  /**
   * Atomically replaces run `id` with the result of `update`, or returns undefined if the run does not exist. `update`
   * may be called more than once. If it returns its argument, nothing is written. If it throws, this method rejects.
   */
  updateRun(id: string, update: (run: Run) => Run): Promise<Run | undefined>;
  /** Deletes run `id` with its events and output, and reclaims their space. Child runs are not deleted. */
  deleteRun(id: string): Promise<void>;
  listRuns(query: RunQuery): Promise<Run[]>;
  countRuns(filter: RunFilter): Promise<number>;
  /** Returns the statistics of `run`. Later reads include all output written before the run entered `run.state`. */
  getRunStats(run: Run): Promise<RunStats>;
  /** Returns the stored size of the events of run `id`, except any output that the store itself caps by discarding. */
  measureRunBytes(id: string): Promise<number>;
  /** Returns the stored size of the records, events and output of the runs of `org`. */
  measureOrgBytes(org: string): Promise<number>;

  /**
   * Appends `drafts` atomically, at any run status, or returns undefined if run `id` does not exist. With
   * `idempotencyKey`, skips events numbered at or below the highest number that the writer has stored in this run. The
   * output of `log` events (`fromOutputPayload`, which must not throw) extends the run's log.
   */
  appendEvents(
    id: string,
    drafts: readonly EventDraft[],
    idempotencyKey?: IdempotencyKey,
  ): Promise<AppendResult | undefined>;
  /**
   * Appends the output of `draft` as `log` events, like {@linkcode Store.appendEvents} with `toEventDrafts(draft)`. It
   * may use all `LIMITS.batch` numbers from `idempotencyKey.n`.
   */
  appendOutput(id: string, draft: OutputDraft, idempotencyKey?: IdempotencyKey): Promise<AppendResult | undefined>;
  /**
   * Reads up to `limit` events of run `id` with a `seq` above `afterSeq`. Here and in
   * {@linkcode Store.readScopeEvents}, adjacent events whose output was discarded may be merged into one gap event that
   * has the `seq` and `position` of the last.
   */
  readEvents(id: string, afterSeq: number, limit: number): Promise<EventPage>;
  /** Reads up to `limit` `control` events of run `id` with a `seq` above `afterSeq`. */
  readControlEvents(id: string, afterSeq: number, limit: number): Promise<EventPage>;
  /** Reads the `tool-call` events of run `id` with a `seq` above `afterSeq`, without decoding its output. */
  readStepEvents(id: string, afterSeq: number): Promise<StepPage>;
  /** Returns the ranges of the log of run `id` that a size limit has deleted. It may also return other gaps. */
  listDiscardedRanges(id: string): Promise<ByteRange[]>;
  /** Reads the events in `scope` above `afterPosition`. No event is ever added below a position that has been read. */
  readScopeEvents(scope: EventScope, afterPosition: number): Promise<EventPage>;
  /** Returns a position that is at or above every existing event's, and below every later event's. */
  getLastPosition(): Promise<number>;
  /** Returns the position of the last event of run `id` at or below `seq`, or 0 if there is none. */
  getEventPosition(id: string, seq: number): Promise<number>;
  /** Returns a `seq` that is followed by all output from `offset` on, and by at most one event that starts earlier. */
  findSeqBeforeOffset(id: string, offset: number): Promise<number>;
  /** Implements `LogChunkSource`: yields the output in [`from`, `to`). The caller may retain each chunk. */
  readOutput(id: string, from: number, to: number): AsyncIterable<OutputChunk>;
  /** Returns when the output of `run` was written, from the mark that covers `offset` on. */
  readTimeMarks(run: Run, offset: number): Promise<TimeMarkPage>;

  /**
   * Calls `listener` shortly after each change in `scope`, made by any process after this method resolves.
   * Notifications may be coalesced or repeated. Those for a run or a tree may name other runs with the same root.
   */
  watchScope(scope: EventScope, listener: ChangeListener): Promise<Disposable>;

  putToken(token: StoredToken): Promise<void>;
  /** Called for every request. Must not return a token whose deletion has resolved. */
  getToken(hash: string): Promise<StoredToken | undefined>;
  listTokens(): Promise<StoredToken[]>;
  deleteToken(hash: string): Promise<void>;

  /** Resolves if the store currently accepts writes, and rejects otherwise. */
  checkWritable(): Promise<void>;
}
