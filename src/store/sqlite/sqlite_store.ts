// deno-lint-ignore-file require-await -- SQLite calls are synchronous, and `async` converts their errors to rejections
import { type OutputDraft, toEventDrafts } from "../../client/event_drafts.ts";
import { RunwatchError } from "../../model/errors.ts";
import { getOutcome, OWNER_ORG, type Run } from "../../model/run.ts";
import type { EventDraft } from "../../model/wire.ts";
import { getChunkLength, type OutputChunk } from "../../text/output_chunk.ts";
import { Database } from "../state/database.ts";
import { DEFAULT_MAX_LOG_BYTES } from "../state/log_file_writer.ts";
import { listRetainedRanges, statLog } from "../state/log_segments.ts";
import { RunTable } from "../state/run_table.ts";
import type {
  AppendResult,
  ByteRange,
  ChangeNotification,
  EventPage,
  EventScope,
  IdempotencyKey,
  RunFilter,
  RunQuery,
  RunStats,
  StepPage,
  Store,
  StoredToken,
} from "../store.ts";
import { appendLogRange } from "./append_log_range.ts";
import { ChangeWatcher } from "./change_watcher.ts";
import { readEventOutput } from "./event_output.ts";
import { readControlPage, readScopePage } from "./event_pages.ts";
import { type EventLogEnd, findFirstRowAbove, getEventLogEnd, getLastPosition, insertEvents } from "./event_table.ts";
import { GroupCommit } from "./group_commit.ts";
import { readStepPage } from "./step_events.ts";
import { CHUNK_BYTES } from "./log_chunks.ts";
import { LogFileMirror } from "./log_file_mirror.ts";
import { indexRunLog } from "./log_index.ts";
import { prepareRegistryReserve } from "./registry_reserve.ts";
import { RowCache } from "./row_cache.ts";
import { measureEvents, measureOrg } from "./storage_usage.ts";
import type { TimeMarkPage } from "../../model/time_marks.ts";
import { readTimeMarks } from "./read_time_marks.ts";

/** The {@linkcode Store} on a state directory, which it shares with the command line and the supervisors. */
export class SqliteStore implements Store {
  readonly runs: RunTable;
  readonly #database: Database;
  readonly #mirror: LogFileMirror;
  readonly #changeWatcher: ChangeWatcher;
  readonly #groupCommit: GroupCommit;
  readonly #cache: RowCache;
  /** The supervised runs whose latest output could not be indexed, because the database was not writable. */
  readonly #unindexedRuns = new Map<string, Run>();

  /** `maxLogBytes` limits the retained output of each `ApiRun`. */
  constructor(stateDirectory: string, maxLogBytes: number = DEFAULT_MAX_LOG_BYTES) {
    using cleanupOnError = new DisposableStack();
    this.#database = cleanupOnError.use(new Database(stateDirectory));
    prepareRegistryReserve(this.#database);
    this.runs = new RunTable(this.#database, { forRegistry: true });
    this.#mirror = cleanupOnError.use(new LogFileMirror(this.runs, maxLogBytes));
    this.#changeWatcher = new ChangeWatcher(this.runs);
    // Another process may have deleted a log that is open in this one.
    this.#cache = new RowCache(this.#database, () => this.#mirror.closeAllLogs());
    this.#groupCommit = new GroupCommit(this.#database, {
      onBegin: () => {
        this.#database.assertFileLinked();
        this.#cache.validateEntries();
      },
      onFailure: () => {
        this.#cache.clearEntries();
        this.#mirror.discardPendingOutput();
      },
      onCommit: () => {
        this.#mirror.flushPendingOutput();
        this.#changeWatcher.pollChanges();
      },
    });
    this.#mirror.recoverLogs();
    cleanupOnError.move();
  }

  async getRun(id: string): Promise<Run | undefined> {
    await this.#cache.waitForValidation();
    const run = this.#cache.runs.get(id) ?? this.runs.get(id);
    if (run && !run.local) this.#cache.runs.set(id, run);
    return run;
  }

  createRun(run: Run): Promise<Run> {
    return this.#groupCommit.enqueueWrite(() => {
      const existingRun = this.runs.getStoredRecord(run.id);
      if (existingRun) return existingRun;
      this.#mirror.createLog(run.id);
      this.runs.insert(run);
      return run;
    });
  }

  async updateRun(id: string, update: (run: Run) => Run): Promise<Run | undefined> {
    const run = await this.#groupCommit.enqueueWrite(() => {
      this.#cache.runs.delete(id);
      return this.runs.update(id, update);
    });
    // An open descriptor would retain the log's disk space after another process deletes the run.
    if (run && getOutcome(run)) this.#mirror.closeLog(id);
    return run;
  }

  async deleteRun(id: string): Promise<void> {
    this.#mirror.closeLog(id);
    this.#cache.clearEntries();
    this.runs.delete(id);
    // The empty write makes the deletion durable and notifies watchers.
    await this.#groupCommit.enqueueWrite(() => {});
  }

  async listRuns(query: RunQuery): Promise<Run[]> {
    return this.runs.listRuns(query);
  }

  async countRuns(filter: RunFilter): Promise<number> {
    return this.runs.count(filter);
  }

  async getRunStats(run: Run): Promise<RunStats> {
    this.#tryIndexRun(run);
    const end = getEventLogEnd(this.#database, run.id);
    const log = statLog(this.runs.getRunDirectory(run.id));
    return {
      eventCount: end?.seq ?? 0,
      lastEventAt: end?.lastEventAt ?? null,
      childCount: this.runs.count({ parentId: run.id }),
      // The log files of an `ApiRun` can lag behind its event rows, or end with output that was never committed.
      log: run.local ? log : { ...log, bytes: end?.logEnd ?? 0 },
    };
  }

  async measureRunBytes(id: string): Promise<number> {
    const end = getEventLogEnd(this.#database, id);
    return end?.seq ? (await measureEvents(this.#database, end.runKey)).nonOutputBytes : 0;
  }

  measureOrgBytes(org: string): Promise<number> {
    return measureOrg(this.runs, org);
  }

  appendEvents(
    id: string,
    drafts: readonly EventDraft[],
    idempotencyKey?: IdempotencyKey,
  ): Promise<AppendResult | undefined> {
    return this.#enqueueAppend(id, (end) => this.#insertEvents(end, drafts, idempotencyKey));
  }

  appendOutput(id: string, draft: OutputDraft, idempotencyKey?: IdempotencyKey): Promise<AppendResult | undefined> {
    return this.#enqueueAppend(id, (end) =>
      appendLogRange(this.runs, this.#mirror, end, draft, idempotencyKey) ??
        this.#insertEvents(end, toEventDrafts(draft), idempotencyKey));
  }

  async readEvents(id: string, afterSeq: number, limit: number): Promise<EventPage> {
    return readScopePage(this.runs, { run: id, rootId: id }, await this.getEventPosition(id, afterSeq), limit);
  }

  async readControlEvents(id: string, afterSeq: number, limit: number): Promise<EventPage> {
    return readControlPage(this.runs, id, afterSeq, limit);
  }

  async readStepEvents(id: string, afterSeq: number): Promise<StepPage> {
    return readStepPage(this.#database, id, await this.getEventPosition(id, afterSeq));
  }

  async listDiscardedRanges(id: string): Promise<ByteRange[]> {
    return listRetainedRanges(this.runs.getRunDirectory(id))
      .map(({ start }, index, ranges) => ({ start: ranges[index - 1]?.end ?? 0, end: start }))
      .filter(({ start, end }) => start < end);
  }

  async readScopeEvents(scope: EventScope, afterPosition: number): Promise<EventPage> {
    // Failing the read keeps a feed from ending before output that has no events yet.
    for (const run of this.#unindexedRuns.values()) {
      if ("org" in scope ? scope.org !== OWNER_ORG : scope.rootId !== run.rootId) continue;
      indexRunLog(this.runs, run);
      this.#unindexedRuns.delete(run.id);
    }
    return readScopePage(this.runs, scope, afterPosition);
  }

  async getLastPosition(): Promise<number> {
    return getLastPosition(this.#database);
  }

  async getEventPosition(id: string, seq: number): Promise<number> {
    const end = this.#indexAndGetEnd(id);
    const clampedSeq = Math.min(seq, end?.seq ?? 0);
    const row = end && clampedSeq > 0 && findFirstRowAbove(this.#database, end.runKey, "seq", clampedSeq - 1);
    return row ? row.position - (row.seq - clampedSeq) : 0;
  }

  async findSeqBeforeOffset(id: string, offset: number): Promise<number> {
    const end = this.#indexAndGetEnd(id);
    const row = end && findFirstRowAbove(this.#database, end.runKey, "logEnd", offset);
    if (!row) return end?.seq ?? 0;
    if (row.chunkCount === null) return row.seq - 1;
    return row.seq - row.chunkCount + Math.floor((offset - row.logStart) / CHUNK_BYTES);
  }

  /** Reads the log files, and then the event rows for any committed output that is not yet mirrored to the files. */
  async *readOutput(id: string, from: number, to: number): AsyncGenerator<OutputChunk> {
    for (const chunk of this.runs.readOutput(id, from, to)) {
      from += getChunkLength(chunk);
      yield chunk instanceof Uint8Array ? chunk.slice() : chunk;
    }
    if (from < to && !this.runs.getStoredRecord(id)?.local) yield* readEventOutput(this.#database, id, from, to);
  }

  async readTimeMarks(run: Run, offset: number): Promise<TimeMarkPage> {
    return readTimeMarks(this.runs, run, offset);
  }

  async watchScope(scope: EventScope, listener: (notification: ChangeNotification) => void): Promise<Disposable> {
    return this.#changeWatcher.watchScope(scope, listener);
  }

  putToken(token: StoredToken): Promise<void> {
    return this.#executeDurably("INSERT OR REPLACE INTO tokens VALUES (?, ?)", token.hash, JSON.stringify(token));
  }

  async getToken(hash: string): Promise<StoredToken | undefined> {
    await this.#cache.waitForValidation();
    const { tokens } = this.#cache;
    if (!tokens.has(hash)) {
      const [row] = this.#database.queryRows<{ doc: string }>("SELECT doc FROM tokens WHERE hash = ?", hash);
      if (row) tokens.set(hash, JSON.parse(row.doc));
    }
    return tokens.get(hash);
  }

  async listTokens(): Promise<StoredToken[]> {
    return this.#database.queryRows<{ doc: string }>("SELECT doc FROM tokens").map((row) => JSON.parse(row.doc));
  }

  deleteToken(hash: string): Promise<void> {
    return this.#executeDurably("DELETE FROM tokens WHERE hash = ?", hash);
  }

  checkWritable(): Promise<void> {
    // SQLite skips an `UPDATE` that changes nothing, but always writes this page.
    return this.#executeDurably("PRAGMA application_id = 0");
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#groupCommit[Symbol.asyncDispose]();
    this.#changeWatcher[Symbol.dispose]();
    this.#mirror[Symbol.dispose]();
    this.#database[Symbol.dispose]();
  }

  /** Calls `append` in the next group commit with the end of the event log of run `id`, if that run exists. */
  #enqueueAppend(id: string, append: (end: EventLogEnd) => AppendResult): Promise<AppendResult | undefined> {
    return this.#groupCommit.enqueueWrite(() => {
      const end = this.#cache.eventLogEnds.get(id) ?? getEventLogEnd(this.#database, id);
      if (!end) return undefined;
      if (this.#cache.runs.has(id)) this.#cache.eventLogEnds.set(id, end);
      return append(end);
    });
  }

  #insertEvents(end: EventLogEnd, drafts: readonly EventDraft[], idempotencyKey?: IdempotencyKey): AppendResult {
    const startOffset = end.logEnd;
    const { result, chunks } = insertEvents(this.#database, end, drafts, idempotencyKey);
    this.#mirror.queueOutput(end, startOffset, chunks);
    return result;
  }

  /** Executes `sql` in the next group commit, and invalidates the cached tokens. */
  #executeDurably(sql: string, ...parameters: string[]): Promise<void> {
    return this.#groupCommit.enqueueWrite(() => {
      this.#cache.tokens.clear();
      this.#database.executeStatement(sql, ...parameters);
    });
  }

  /** Indexes the log of `run`, unless the database is not writable. Its status and log files are readable either way. */
  #tryIndexRun(run: Run): void {
    try {
      indexRunLog(this.runs, run);
    } catch (error) {
      if (!(error instanceof RunwatchError)) throw error;
      this.#unindexedRuns.set(run.id, run);
    }
  }

  /** Indexes what the supervisor of run `id` has recorded so far, and returns the end of its event log. */
  #indexAndGetEnd(id: string): EventLogEnd | undefined {
    const run = this.runs.get(id);
    if (run) this.#tryIndexRun(run);
    return getEventLogEnd(this.#database, id);
  }
}
