import { RunwatchError } from "../../model/errors.ts";
import { getExpiryOutcome } from "../../model/expiry.ts";
import { createLostOutcome, isAdoptable, isLive, type Run, type SupervisedRun } from "../../model/run.ts";
import { deserializeRun, serializeRun } from "../../model/run_serializer.ts";
import { applyTransition } from "../../model/transition.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import type { LogChunkSource } from "../log_reader.ts";
import type { RunLookup } from "../run_lookup.ts";
import type { RunFilter, RunQuery } from "../store.ts";
import { Database, type SqlParameter } from "./database.ts";
import { deleteOnFullDisk } from "./delete_on_full_disk.ts";
import { isDiskFullError } from "./disk_reserve.ts";
import { LogFileReader } from "./log_file_reader.ts";
import { isLockHeld, readLockFileResult } from "./run_lock.ts";
import { buildFilterCondition, CREATE_GROUP_INDEX, LIVE_CONDITION, LIVE_SUPERVISED_CONDITION } from "./run_query.ts";
import { getRunDirectory, removeRunDirectory } from "./state_directory.ts";

/** Row limit of the `changes` table. A registry polls it 20 times a second, so it cannot lag by this many rows. */
const MAX_CHANGE_ROWS = 20_000;

/** A deletion that frees fewer pages does not force a checkpoint. The next automatic one shrinks the files. */
const CHECKPOINT_THRESHOLD_PAGES = 256;

/** The run records in a state directory. Reads reconcile the status of runs whose supervisor has exited. */
export class RunTable implements RunLookup, LogChunkSource, Disposable {
  readonly database: Database;
  readonly #forRegistry: boolean;

  /**
   * Without `forRegistry`, an expired `ApiRun` reads as `lost` immediately. With it, the stored status is returned,
   * because a registry expires such runs itself after a grace period.
   */
  constructor(database: Database, { forRegistry = false } = {}) {
    this.database = database;
    this.#forRegistry = forRegistry;
  }

  /** Opens the database in `stateDirectory`. Disposing of the table closes it. */
  static open(stateDirectory: string): RunTable {
    return new RunTable(new Database(stateDirectory));
  }

  get stateDirectory(): string {
    return this.database.stateDirectory;
  }

  /** Returns the directory of run `id`. */
  getRunDirectory(id: string): string {
    return getRunDirectory(this.stateDirectory, id);
  }

  /** Returns the run with exactly this `id`. */
  get(id: string): Run | undefined {
    return this.#selectRuns("id = ?", id)[0];
  }

  /** Returns the record of run `id` as stored, without reconciling its status. It never writes. */
  getStoredRecord(id: string): Run | undefined {
    return this.#selectRecords("id = ?", id)[0];
  }

  findByName(name: string, org?: string): Run | undefined {
    const { condition, parameters } = buildFilterCondition({ name, org });
    return this.#selectRuns(`${condition} AND ${LIVE_CONDITION} ORDER BY key DESC`, ...parameters).find(isLiveRun) ??
      this.#selectRuns(`${condition} ORDER BY key DESC LIMIT 1`, ...parameters)[0];
  }

  listByIdPrefix(idPrefix: string, limit: number, org?: string): Run[] {
    return this.listRuns({ idPrefix, org, limit });
  }

  /** Implements `Store.listRuns`. */
  listRuns({ offset = 0, limit, ...filter }: RunQuery): Run[] {
    // Reconciles orphaned runs first, so that `filter.statuses` is compared with their current status.
    if (filter.statuses) this.listLiveSupervisedRuns();
    const { condition, parameters } = buildFilterCondition(filter);
    // Without unary `+`, SQLite recompiles the statement whenever the `LIMIT` parameter is bound.
    const clause = `${condition} ORDER BY created_at DESC, id LIMIT +? OFFSET +?`;
    return this.#selectRuns(clause, ...parameters, limit, offset);
  }

  /** Returns the live runs, newest first. */
  listLiveRuns(): Run[] {
    return this.#selectRuns(`${LIVE_CONDITION} ORDER BY created_at DESC, key DESC`).filter(isLiveRun);
  }

  /** Returns the runs stored as live, in insertion order, including those that this read reconciles to an outcome. */
  listRunsMarkedLive(): Run[] {
    return this.#selectRuns(`${LIVE_CONDITION} ORDER BY key`);
  }

  /** Returns the supervised runs stored as live, with their reconciled status. `rootId` restricts them to one tree. */
  listLiveSupervisedRuns(rootId?: string): SupervisedRun[] {
    const runs = rootId === undefined
      ? this.#selectRuns(LIVE_SUPERVISED_CONDITION)
      : this.#selectRuns(`root_id = ? AND ${LIVE_SUPERVISED_CONDITION}`, rootId);
    return runs as SupervisedRun[];
  }

  /** Returns the runs for which {@linkcode RunTable.isOrphan} is true. */
  listOrphanedRuns(): SupervisedRun[] {
    return this.listLiveSupervisedRuns().filter((run) => this.isOrphan(run));
  }

  /** Returns the runs whose last supervisor lacked a secret, so that output remains on their backend. */
  listRunsWithMissingSecrets(): Run[] {
    // The stored list has a space before each name.
    return this.#selectRuns("instr(doc, ?) > 0", '"missingSecrets":" ');
  }

  /** Returns the runs with `createdAt` at or before `timestamp`, in insertion order. */
  listRunsCreatedUntil(timestamp: number): Run[] {
    return this.#selectRuns("created_at <= ? ORDER BY key", timestamp);
  }

  /** Returns up to `limit` runs, newest first. `limit` may be `Infinity`. */
  listNewestRuns(limit: number): Run[] {
    return this.#selectRuns("true ORDER BY created_at DESC, key DESC LIMIT ?", limit === Infinity ? -1 : limit);
  }

  /** Counts the runs whose stored record matches `filter`. */
  count(filter?: RunFilter): number {
    const countRows = (clause: string, ...parameters: SqlParameter[]): number =>
      this.database.queryRows<{ runCount: number }>(`SELECT count(*) AS runCount FROM runs ${clause}`, ...parameters)[0]
        .runCount;
    // SQLite counts faster without a `WHERE` clause.
    if (!filter) return this.database.runWithSmallCache(() => countRows(""));
    const { condition, parameters } = buildFilterCondition(filter);
    return countRows(`WHERE ${condition}`, ...parameters);
  }

  /** Returns the latest revision, and the ids of the runs whose record has changed since `afterRevision`, in order. */
  listChanges(afterRevision?: number): { revision: number; ids: string[] } {
    const rows = this.database.queryRows<{ revision: number; id: string }>(
      "SELECT revision, id FROM changes WHERE revision > ifnull(?, (SELECT max(revision) - 1 FROM changes))",
      afterRevision ?? null,
    );
    return { revision: rows.at(-1)?.revision ?? afterRevision ?? 0, ids: rows.map(({ id }) => id) };
  }

  /** Inserts the record of a new run. */
  insert(run: Run): void {
    this.database.runTransaction(() => {
      if (run.group !== undefined) this.database.executeStatement(CREATE_GROUP_INDEX);
      this.database.executeStatement(
        "INSERT INTO runs (id, org, name, status, parent_id, root_id, created_at, doc) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        run.id,
        run.org,
        run.name,
        run.state.status,
        run.parentId,
        run.rootId,
        run.createdAt,
        serializeRun(run),
      );
      this.#recordChange(run.id);
    });
  }

  /** Atomically replaces run `id` with the result of `update`. Returns undefined if the run does not exist. */
  update(id: string, update: (run: Run) => Run): Run | undefined {
    return this.database.runTransaction(() => {
      const storedRun = this.getStoredRecord(id);
      if (!storedRun) return undefined;
      const run = update(storedRun);
      if (run !== storedRun) {
        const sql = "UPDATE runs SET status = ?, doc = ? WHERE id = ?";
        this.database.executeStatement(sql, run.state.status, serializeRun(run), id);
        this.#recordChange(id);
      }
      return run;
    });
  }

  /** Deletes run `id` with its directory and events, and reclaims their space. Child runs are not deleted. */
  delete(id: string): void {
    const { database } = this;
    const deleteRows = (): void => {
      this.#recordChange(id);
      database.executeStatement("DELETE FROM events WHERE run = (SELECT key FROM runs WHERE id = ?)", id);
      database.executeStatement("DELETE FROM writers WHERE run = (SELECT key FROM runs WHERE id = ?)", id);
      database.executeStatement("DELETE FROM runs WHERE id = ?", id);
    };
    let freedPageCount: number;
    try {
      freedPageCount = database.runTransaction(() => {
        deleteRows();
        return database.queryRows("PRAGMA incremental_vacuum").length;
      });
    } catch (error) {
      if (!isDiskFullError(error)) throw error;
      return deleteOnFullDisk(database, id, deleteRows);
    }
    removeRunDirectory(this.stateDirectory, id);
    if (freedPageCount >= CHECKPOINT_THRESHOLD_PAGES) database.checkpointWal("TRUNCATE");
  }

  /** Returns whether `run` is supervised and marked live, but its lock is free. Its command may still be running. */
  isOrphan(run: Run): boolean {
    return run.local !== undefined && isLiveRun(run) && !isLockHeld(this.getRunDirectory(run.id));
  }

  /** Implements `LogChunkSource` on the run's log files. A chunk is valid only until the next one is requested. */
  *readOutput(id: string, from: number, to: number): Generator<OutputChunk> {
    using reader = new LogFileReader(this.getRunDirectory(id));
    yield* reader.readRange(from, to);
  }

  /** Closes the database. */
  [Symbol.dispose](): void {
    this.database[Symbol.dispose]();
  }

  /** Returns the stored records that match `clause`, the SQL after `WHERE`. */
  #selectRecords(clause: string, ...parameters: SqlParameter[]): Run[] {
    const rows = this.database.queryRows<{ doc: string }>(`SELECT doc FROM runs WHERE ${clause}`, ...parameters);
    return rows.map((row) => deserializeRun(row.doc));
  }

  /** Returns the runs that match `clause`, each with its current status. */
  #selectRuns(clause: string, ...parameters: SqlParameter[]): Run[] {
    return this.#selectRecords(clause, ...parameters)
      .map((run) => run.local ? this.#reconcileStatus(run) : this.#applyExpiry(run));
  }

  #recordChange(id: string): void {
    const { database } = this;
    database.executeStatement(
      "INSERT INTO changes (id, org, root_id) SELECT id, org, root_id FROM runs WHERE id = ?",
      id,
    );
    database.executeStatement(
      "DELETE FROM changes WHERE revision <= (SELECT max(revision) FROM changes) - ?",
      MAX_CHANGE_ROWS,
    );
  }

  /** Returns `run` as `lost` if it has expired. The record is not updated: the registry may only be unreachable. */
  #applyExpiry(run: Run): Run {
    const now = Date.now();
    if (this.#forRegistry || !getExpiryOutcome(run, null, now)) return run;
    const [lastEvent] = this.database.queryRows<{ at: number }>(
      "SELECT at FROM events WHERE run = (SELECT key FROM runs WHERE id = ?) ORDER BY position DESC LIMIT 1",
      run.id,
    );
    const outcome = getExpiryOutcome(run, lastEvent?.at ?? null, now);
    return outcome ? applyTransition(run, { to: outcome, byOwner: false }, now) : run;
  }

  /** Ends an orphaned run with the result in its lock file, or as `lost` if there is none and it cannot be adopted. */
  #reconcileStatus(storedRun: Run): Run {
    const reconcileRun = (run: Run): Run => {
      if (!this.isOrphan(run)) return run;
      const result = readLockFileResult(this.getRunDirectory(run.id));
      const now = Date.now();
      if (result?.attempt === run.attempt) return applyTransition(run, { to: result.outcome, byOwner: true }, now);
      if (isAdoptable(run)) return run;
      const outcome = createLostOutcome("supervisor", "its supervisor was killed, or the machine restarted", now);
      return applyTransition(run, { to: outcome, byOwner: false }, now);
    };
    const reconciledRun = reconcileRun(storedRun);
    if (reconciledRun === storedRun) return storedRun;
    // `reconciledRun` is correct even if the write fails. The next read retries it.
    return this.#tryWrite(() => this.update(storedRun.id, reconcileRun)) ?? reconciledRun;
  }

  /** Returns the result of `write`, or undefined if the database is locked or unwritable. */
  #tryWrite<T>(write: () => T): T | undefined {
    try {
      return this.database.runWithoutBusyTimeout(write);
    } catch (error) {
      if (error instanceof RunwatchError) return undefined;
      throw error;
    }
  }
}

function isLiveRun(run: Run): boolean {
  return isLive(run.state.status);
}

/** Returns the error for a `reference` that matches no run. */
export function createUnknownRunError(reference: string): RunwatchError {
  return new RunwatchError("not-found", `No run matches "${reference}"; see "runwatch list --all".`);
}
