import type { NatsConnection } from "@nats-io/transport-node";
import { type OutputDraft, toEventDrafts } from "../../client/event_drafts.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import type { Run } from "../../model/run.ts";
import type { EventDraft } from "../../model/wire.ts";
import type {
  AppendResult,
  ByteRange,
  ChangeListener,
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
import { RUN_OVERHEAD_BYTES } from "../store.ts";
import { encodeEvent, getStoredBytes, MAX_BATCH_EVENTS, parseBatch } from "./batch.ts";
import { BatchCache } from "./batch_cache.ts";
import { BatchReader, collectPage, joinSmallChunks } from "./batch_reader.ts";
import { BatchWriter } from "./batch_writer.ts";
import { coalesceCalls } from "./coalesce_calls.ts";
import { connectToNats } from "./connect.ts";
import { deleteLog } from "./delete_log.ts";
import { NatsMessageBus } from "./nats_message_bus.ts";
import { openStreams, type StoreStreams } from "./open_streams.ts";
import { RowReplica, type StreamRow } from "./row_replica.ts";
import type { BatchRange } from "./scan_batches.ts";
import { filterRuns, selectRuns } from "./select_runs.ts";
import type { StreamClient } from "./stream_client.ts";
import {
  createLogSubject,
  getMatchingFilters,
  getOrgFilter,
  getRootFilter,
  getRunRowSubject,
  getTokenRowSubject,
  HEALTH_SUBJECT,
  parseRunId,
} from "./subjects.ts";
import type { TimeMarkPage } from "../../model/time_marks.ts";
import { readEventTimeMarks } from "./read_time_marks.ts";

const TOMBSTONE_GC_INTERVAL_MS = 60_000;

/** Bounds how long a node serves a row that was deleted while the storage was too full for a tombstone. */
const ROW_COUNT_CHECK_INTERVAL_MS = 5000;

/** The number of logs whose size one measurement of an org fetches concurrently. */
const MAX_MEASUREMENT_CONCURRENCY = 64;

/**
 * Opens the store on NATS JetStream, and creates its streams if they do not exist.
 *
 * @param serverUrls Comma-separated URLs.
 */
export async function openNatsStore(serverUrls: string): Promise<NatsStore> {
  const connection = await connectToNats(serverUrls);
  try {
    return new NatsStore(connection, await openStreams(connection));
  } catch (error) {
    await connection.close();
    throw error;
  }
}

/** A store on two JetStream streams. A node has one consumer per stream, for any number of runs and subscribers. */
export class NatsStore implements Store {
  readonly #connection: NatsConnection;
  readonly #logStream: StreamClient;
  readonly #rows: RowReplica;
  readonly #cache: BatchCache;
  readonly #reader: BatchReader;
  readonly #writer: BatchWriter;
  /** Keyed by org filter or root filter. */
  readonly #listenersByFilter = new Map<string, Set<ChangeListener>>();
  readonly #gcTimer = setInterval(
    () => this.removeExpiredTombstones(Date.now()).catch(() => {}),
    TOMBSTONE_GC_INTERVAL_MS,
  );
  readonly #rowCountTimer = setInterval(
    () => this.#rows.reloadIfRowsMissing().catch(() => {}),
    ROW_COUNT_CHECK_INTERVAL_MS,
  );
  readonly checkWritable: () => Promise<void>;
  readonly messageBus: NatsMessageBus;

  constructor(connection: NatsConnection, { rowStream, logStream }: StoreStreams) {
    this.#connection = connection;
    this.messageBus = new NatsMessageBus(connection);
    this.#logStream = logStream;
    this.#rows = new RowReplica(rowStream, ({ log }) => {
      if (log) this.#notifyListeners(log, getMatchingFilters(log), "row");
    });
    this.#cache = new BatchCache(logStream, (message, filters) => {
      if (!filters.some((filter) => this.#listenersByFilter.has(filter))) return;
      this.#notifyListeners(message.subject, filters, "events");
      if (parseBatch(message).header.hasControl) this.#notifyListeners(message.subject, filters, "control");
    });
    this.#reader = new BatchReader(this.#cache);
    this.#writer = new BatchWriter(
      logStream,
      this.#cache,
      async (logSubject) => await this.#getLogSubject(parseRunId(logSubject)) === logSubject,
    );
    // A leader serves reads for several seconds after it loses its quorum, so the check must include a write.
    this.checkWritable = coalesceCalls(async () => {
      await Promise.all([rowStream.publish(HEALTH_SUBJECT, "{}"), logStream.fetchLastSequence()]);
    });
  }

  async getRun(id: string): Promise<Run | undefined> {
    return (await this.#rows.getRow(getRunRowSubject(id)))?.run;
  }

  async createRun(run: Run): Promise<Run> {
    const storedRow = await this.#rows.updateRow(
      getRunRowSubject(run.id),
      (row) => row?.run ? row : { run, log: createLogSubject(run) },
    );
    return storedRow!.run!;
  }

  async updateRun(id: string, updater: (run: Run) => Run): Promise<Run | undefined> {
    const storedRow = await this.#rows.updateRow(getRunRowSubject(id), (row) => {
      const run = row?.run && updater(row.run);
      return run === row?.run ? row : { ...row, run };
    });
    return storedRow?.run;
  }

  async deleteRun(id: string): Promise<void> {
    const toTombstone = (row?: StreamRow): StreamRow | undefined =>
      row?.run ? { log: row.log, deletedAt: Date.now() } : row;
    const deleteRunLog = (row?: StreamRow): Promise<void> => this.#deleteRunLog(row);
    await deleteRunLog(await this.#rows.deleteRow(getRunRowSubject(id), toTombstone, deleteRunLog));
  }

  /** Removes the tombstones that have expired at `now`, after completing any deletion that was interrupted. */
  removeExpiredTombstones(now: number): Promise<void> {
    return this.#rows.removeExpiredTombstones((tombstone) => this.#deleteRunLog(tombstone), now);
  }

  async listRuns(query: RunQuery): Promise<Run[]> {
    await this.#rows.syncRows();
    return selectRuns(this.#rows, query);
  }

  async countRuns(filter: RunFilter): Promise<number> {
    await this.#rows.syncRows();
    return filterRuns(this.#rows, filter).length;
  }

  async getRunStats({ id }: Run): Promise<RunStats> {
    const logSubject = await this.#getLogSubject(id);
    const header = logSubject ? (await this.#cache.getLastBatch(logSubject))?.header : undefined;
    return {
      eventCount: header?.seq[1] ?? 0,
      lastEventAt: header?.at ?? null,
      childCount: this.#rows.getChildIds(id).size,
      log: { path: null, bytes: header?.bytes[1] ?? 0, lastOutputAt: header?.outputAt ?? null },
    };
  }

  async measureRunBytes(id: string): Promise<number> {
    const logSubject = this.#getCachedLogSubject(id) ?? await this.#getLogSubject(id);
    const lastBatch = logSubject && await this.#cache.fetchLastBatch(logSubject);
    return lastBatch ? getStoredBytes(lastBatch.header) : 0;
  }

  async measureOrgBytes(org: string): Promise<number> {
    await this.#rows.syncRows();
    const runs = filterRuns(this.#rows, { org }).values();
    const sums = await Promise.all(Array.from({ length: MAX_MEASUREMENT_CONCURRENCY }, async () => {
      let sum = 0;
      for (const run of runs) {
        sum += RUN_OVERHEAD_BYTES + JSON.stringify(run).length + await this.measureRunBytes(run.id);
      }
      return sum;
    }));
    return sums.reduce((total, sum) => total + sum);
  }

  async appendEvents(
    id: string,
    drafts: readonly EventDraft[],
    idempotencyKey?: IdempotencyKey,
  ): Promise<AppendResult | undefined> {
    const append = { events: drafts.map(encodeEvent), idempotencyKey };
    // The first attempt skips the sync: the writer detects a cached subject whose log has been deleted.
    const cachedSubject = this.#getCachedLogSubject(id);
    const result = cachedSubject && await this.#writer.appendEvents(cachedSubject, append);
    if (result) return result;
    const logSubject = await this.#getLogSubject(id);
    return logSubject ? this.#writer.appendEvents(logSubject, append) : undefined;
  }

  appendOutput(id: string, draft: OutputDraft, idempotencyKey?: IdempotencyKey): Promise<AppendResult | undefined> {
    return this.appendEvents(id, toEventDrafts(draft), idempotencyKey);
  }

  async readEvents(id: string, afterSeq: number, limit: number): Promise<EventPage> {
    const logSubject = await this.#getLogSubject(id);
    if (!logSubject) return { events: [], hasMore: false };
    return collectPage(this.#reader.readEvents(logSubject, afterSeq), limit);
  }

  async readControlEvents(id: string, afterSeq: number, limit: number): Promise<EventPage> {
    const logSubject = await this.#getLogSubject(id);
    if (!logSubject) return { events: [], hasMore: false };
    return collectPage(this.#reader.readControlEvents(logSubject, afterSeq), limit);
  }

  async readStepEvents(id: string, afterSeq: number): Promise<StepPage> {
    const logSubject = await this.#getLogSubject(id);
    return logSubject ? this.#reader.readStepEvents(logSubject, afterSeq) : { events: [] };
  }

  /** This store deletes only whole logs. */
  listDiscardedRanges(): Promise<ByteRange[]> {
    return Promise.resolve([]);
  }

  async readScopeEvents(scope: EventScope, afterPosition: number): Promise<EventPage> {
    // Syncing the rows second guarantees that they include the run of every event up to `to`.
    const to = await this.#cache.syncBatches();
    await this.#rows.syncRows();
    const from = Math.max(Math.floor(afterPosition / MAX_BATCH_EVENTS), 1);
    const range: BatchRange = { filter: getScopeFilter(scope), from, to, isSynced: true };
    if ("org" in scope) {
      const isCurrentLog = (subject: string): boolean => this.#getCachedLogSubject(parseRunId(subject)) === subject;
      return collectPage(this.#reader.scanEvents(range, afterPosition, isCurrentLog), Infinity);
    }
    const logSubjects = new Set(
      "run" in scope
        ? [this.#getCachedLogSubject(scope.run)]
        : this.#rows.listSubtree(scope.tree).map(({ log }) => log),
    );
    const narrowRange = await this.#reader.narrowRange(range, [...logSubjects].filter((log) => log !== undefined));
    return collectPage(this.#reader.scanEvents(narrowRange, afterPosition, (log) => logSubjects.has(log)), Infinity);
  }

  async getLastPosition(): Promise<number> {
    return (await this.#cache.syncBatches() + 1) * MAX_BATCH_EVENTS - 1;
  }

  async getEventPosition(id: string, seq: number): Promise<number> {
    const logSubject = await this.#getLogSubject(id);
    return logSubject ? this.#reader.getEventPosition(logSubject, seq) : 0;
  }

  async findSeqBeforeOffset(id: string, offset: number): Promise<number> {
    const logSubject = await this.#getLogSubject(id);
    return logSubject ? this.#reader.findSeqBeforeOffset(logSubject, offset) : 0;
  }

  async *readOutput(id: string, startOffset: number, endOffset: number): AsyncIterable<OutputChunk> {
    const logSubject = await this.#getLogSubject(id);
    if (logSubject) yield* joinSmallChunks(this.#reader.readOutput(logSubject, startOffset, endOffset));
  }

  readTimeMarks(run: Run, offset: number): Promise<TimeMarkPage> {
    return readEventTimeMarks(this, run.id, offset);
  }

  async watchScope(scope: EventScope, listener: ChangeListener): Promise<Disposable> {
    await Promise.all([this.#rows.syncRows(), this.#cache.syncBatches()]);
    const filter = getScopeFilter(scope);
    // The wrapper gives each subscription its own identity, even if `listener` is registered twice.
    const forwardNotification: ChangeListener = (notification) => listener(notification);
    const listeners = this.#listenersByFilter.get(filter) ?? new Set();
    this.#listenersByFilter.set(filter, listeners.add(forwardNotification));
    return {
      [Symbol.dispose]: () => {
        if (listeners.delete(forwardNotification) && listeners.size === 0) this.#listenersByFilter.delete(filter);
      },
    };
  }

  async putToken(token: StoredToken): Promise<void> {
    await this.#rows.updateRow(getTokenRowSubject(token.hash), () => ({ token }));
  }

  async getToken(hash: string): Promise<StoredToken | undefined> {
    return (await this.#rows.getRow(getTokenRowSubject(hash)))?.token;
  }

  async listTokens(): Promise<StoredToken[]> {
    await this.#rows.syncRows();
    return this.#rows.listValues("token").sort((a, b) => a.createdAt - b.createdAt);
  }

  async deleteToken(hash: string): Promise<void> {
    await this.#rows.deleteRow(getTokenRowSubject(hash), (row) => row?.token ? { deletedAt: Date.now() } : row);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.#gcTimer);
    clearInterval(this.#rowCountTimer);
    this.#rows[Symbol.dispose]();
    this.#cache[Symbol.dispose]();
    await this.#connection.close();
  }

  #getCachedLogSubject(id: string): string | undefined {
    const row = this.#rows.getCachedRow(getRunRowSubject(id));
    return row?.run && row.log;
  }

  async #getLogSubject(id: string): Promise<string | undefined> {
    await this.#rows.syncRows();
    return this.#getCachedLogSubject(id);
  }

  async #deleteRunLog(tombstone: StreamRow | undefined): Promise<void> {
    if (tombstone?.log) await deleteLog(this.#logStream, this.#cache, tombstone.log);
  }

  #notifyListeners(logSubject: string, filters: string[], changeType: ChangeNotification["changeType"]): void {
    for (const filter of filters) {
      for (const listener of this.#listenersByFilter.get(filter) ?? []) {
        listener({ id: parseRunId(logSubject), changeType });
      }
    }
  }
}

function getScopeFilter(scope: EventScope): string {
  return "org" in scope ? getOrgFilter(scope.org) : getRootFilter(scope.rootId);
}
