import { toText } from "../../text/bytes.ts";
import { RunwatchError } from "../../model/errors.ts";
import type { Run } from "../../model/run.ts";
import { fromStoredRun, type StoredRun, toStoredRun } from "../../model/run_serializer.ts";
import { sleep } from "../../os/timers.ts";
import type { StoredToken } from "../store.ts";
import { createUnavailableError, isStorageFullError } from "./errors.ts";
import { OrderedConsumer } from "./ordered_consumer.ts";
import type { StreamClient, StreamMessage } from "./stream_client.ts";
import { getRunRowSubject } from "./subjects.ts";

/** How long a tombstone is retained for disconnected nodes. A node disconnected for half this time reloads all rows. */
const TOMBSTONE_TTL_MS = 3_600_000;

/** The number of compare-and-set conflicts after which an update fails. Each conflict is another writer's success. */
const MAX_CONFLICTS = 200;

/** Retries of a refused tombstone. They span the interval at which a cluster's servers exchange their usage. */
const MAX_TOMBSTONE_ATTEMPTS = 10, TOMBSTONE_RETRY_DELAY_MS = 250;

/** A value in the row stream: a run with its log subject, a token, or a tombstone. The keys are format 1. */
export interface StreamRow {
  run?: Run;
  /** The run's log subject. A run's tombstone keeps it, so that an interrupted deletion can be completed. */
  log?: string;
  token?: StoredToken;
  /** Set only on a tombstone. */
  deletedAt?: number;
}

/** Maps the current row to its new value, or returns its argument to skip the write. */
type RowUpdater = (row: StreamRow | undefined) => StreamRow | undefined;

function serializeRow(row: StreamRow | undefined): string {
  return JSON.stringify({ ...row, run: row?.run && toStoredRun(row.run) });
}

function parseRow(data: Uint8Array): StreamRow {
  const row: Omit<StreamRow, "run"> & { run?: StoredRun } = JSON.parse(toText(data));
  return { ...row, run: row.run && fromStoredRun(row.run) };
}

/** An in-memory replica of the row stream, which is current after {@linkcode RowReplica.syncRows}. It holds no events. */
export class RowReplica implements Disposable {
  readonly #stream: StreamClient;
  readonly #consumer: OrderedConsumer;
  readonly #rowsBySubject = new Map<string, { row: StreamRow; sequence: number }>();
  readonly #runIdsByParent = new Map<string, Set<string>>();
  readonly #runIdsByRoot = new Map<string, Set<string>>();
  /** The last queued update of each subject. */
  readonly #pendingUpdates = new Map<string, Promise<unknown>>();
  #lastSyncAt = Date.now();

  /** @param onChange Called with each consumed row, after the replica has been updated. */
  constructor(stream: StreamClient, onChange: (row: StreamRow) => void) {
    this.#stream = stream;
    this.#consumer = new OrderedConsumer(stream, {
      // Fetching the last message costs the leader much less than a stream info request.
      fetchLastSequence: async () =>
        (await stream.fetchMessage({ last_by_subj: ">" }))?.sequence ?? await stream.fetchLastSequence(),
      handleMessage: (message) => onChange(this.#applyMessage(message)),
      resetIfStale: () => {
        const disconnectedMs = Date.now() - this.#lastSyncAt;
        this.#lastSyncAt = Date.now();
        if (disconnectedMs < TOMBSTONE_TTL_MS / 2) return undefined;
        for (const map of [this.#rowsBySubject, this.#runIdsByParent, this.#runIdsByRoot]) map.clear();
        return 0;
      },
    });
  }

  /** Resolves once the replica has every write that was acknowledged before the call. */
  syncRows(): Promise<unknown> {
    return this.#consumer.sync();
  }

  /** Returns the row on `subject` without syncing. */
  getCachedRow(subject: string): StreamRow | undefined {
    return this.#rowsBySubject.get(subject)?.row;
  }

  /** Syncs, then returns the row on `subject`. */
  async getRow(subject: string): Promise<StreamRow | undefined> {
    await this.syncRows();
    return this.getCachedRow(subject);
  }

  /** Returns the value of `field` from every cached row that has it. */
  listValues<K extends keyof StreamRow>(field: K): NonNullable<StreamRow[K]>[] {
    const values: NonNullable<StreamRow[K]>[] = [];
    for (const { row } of this.#rowsBySubject.values()) if (row[field]) values.push(row[field]);
    return values;
  }

  /** Returns the ids of the runs with `parentId`. */
  getChildIds(parentId: string): ReadonlySet<string> {
    return this.#runIdsByParent.get(parentId) ?? new Set();
  }

  /** Returns the rows of run `id` and its descendants. For a root, that includes runs whose parent was deleted. */
  listSubtree(id: string): Required<Pick<StreamRow, "run" | "log">>[] {
    const runIds = new Set(this.#runIdsByRoot.get(id) ?? [id]);
    for (const runId of runIds) for (const childId of this.getChildIds(runId)) runIds.add(childId);
    return [...runIds].flatMap((runId) => {
      const { run, log } = this.getCachedRow(getRunRowSubject(runId)) ?? {};
      return run && log ? [{ run, log }] : [];
    });
  }

  /** Atomically replaces the row on `subject` with the result of `updater`, which is called again on a conflict. */
  updateRow(subject: string, updater: RowUpdater): Promise<StreamRow | undefined> {
    // This node's updates of one row are serialized. If the store is unavailable, queued updates fail with the first.
    const previousUpdate = this.#pendingUpdates.get(subject)?.catch((error) => {
      if (error instanceof RunwatchError && error.kind === "unavailable") throw error;
    });
    const update = Promise.resolve(previousUpdate).then(() => this.#compareAndSetRow(subject, updater)).finally(() => {
      if (this.#pendingUpdates.get(subject) === update) this.#pendingUpdates.delete(subject);
    });
    this.#pendingUpdates.set(subject, update);
    return update;
  }

  async #compareAndSetRow(subject: string, updater: RowUpdater): Promise<StreamRow | undefined> {
    for (let conflictCount = 0; conflictCount < MAX_CONFLICTS; conflictCount++) {
      await this.syncRows();
      const { row: oldRow, sequence = 0 } = this.#rowsBySubject.get(subject) ?? {};
      const newRow = updater(oldRow);
      if (newRow === oldRow) return newRow;
      try {
        if (await this.#stream.publish(subject, serializeRow(newRow), sequence)) return newRow;
      } catch (error) {
        // A NATS 2.9 server checks the account's limit after it has replaced the row, and then removes the new one.
        if (oldRow && isStorageFullError(error) && !await this.#stream.fetchMessage({ last_by_subj: subject })) {
          await this.#stream.publish(subject, serializeRow(oldRow), 0);
        }
        throw error;
      }
      // Consumers are not notified when another node removes a message, such as an expired tombstone.
      if (oldRow && !await this.#stream.fetchMessage({ last_by_subj: subject })) this.#evictRow(subject, sequence);
    }
    throw createUnavailableError(`a row update conflicted with other writers ${MAX_CONFLICTS} times`);
  }

  /**
   * Replaces the row on `subject` with the result of `toTombstone`, and returns that. If the storage is full, it frees
   * space first: by awaiting `freeSpace`, and then by removing the row, which is larger than its tombstone. If there is
   * still no room, other nodes learn of the deletion through {@linkcode RowReplica.reloadIfRowsMissing}.
   */
  async deleteRow(
    subject: string,
    toTombstone: RowUpdater,
    freeSpace?: (row: StreamRow | undefined) => Promise<void>,
  ): Promise<StreamRow | undefined> {
    let deletedRow: StreamRow | undefined;
    for (let failureCount = 0; failureCount < MAX_TOMBSTONE_ATTEMPTS; failureCount++) {
      try {
        return await this.updateRow(subject, (row) => toTombstone(deletedRow = row ?? deletedRow));
      } catch (error) {
        if (!isStorageFullError(error)) throw error;
      }
      if (failureCount === 0) {
        await freeSpace?.(deletedRow);
        continue;
      }
      const message = await this.#stream.fetchMessage({ last_by_subj: subject });
      if (message) {
        await this.#stream.deleteMessage(message.sequence);
        this.#evictRow(subject, message.sequence);
      } else await sleep(TOMBSTONE_RETRY_DELAY_MS);
    }
    return toTombstone(deletedRow);
  }

  /** Reloads the replica if it has more rows than the stream, as after a deletion that left no tombstone. */
  async reloadIfRowsMissing(): Promise<void> {
    const rowCount = this.#rowsBySubject.size, info = await this.#stream.fetchInfo();
    if (!info || info.state.messages >= rowCount) return;
    // Another node may have removed the tombstones that have expired.
    const expiredCount = this.listValues("deletedAt").filter((time) => Date.now() >= time + TOMBSTONE_TTL_MS).length;
    if (info.state.messages >= Math.min(rowCount, this.#rowsBySubject.size) - expiredCount) return;
    this.#lastSyncAt = -Infinity;
    await this.syncRows();
  }

  /** Removes each tombstone that is older than `TOMBSTONE_TTL_MS` at `now`, after awaiting `completeDeletion`. */
  async removeExpiredTombstones(completeDeletion: (tombstone: StreamRow) => Promise<void>, now: number): Promise<void> {
    for (const [subject, { row, sequence }] of this.#rowsBySubject) {
      if (!row.deletedAt || now < row.deletedAt + TOMBSTONE_TTL_MS) continue;
      if (await this.#stream.fetchMessage({ seq: sequence })) {
        await completeDeletion(row);
        await this.#stream.deleteMessage(sequence);
      }
      this.#evictRow(subject, sequence);
    }
  }

  #evictRow(subject: string, sequence: number): void {
    if (this.#rowsBySubject.get(subject)?.sequence !== sequence) return;
    this.#updateIndexes(this.getCachedRow(subject)?.run, "delete");
    this.#rowsBySubject.delete(subject);
  }

  #applyMessage({ subject, sequence, data }: StreamMessage): StreamRow {
    const row = parseRow(data);
    this.#updateIndexes(this.getCachedRow(subject)?.run, "delete");
    this.#updateIndexes(row.run, "add");
    this.#rowsBySubject.set(subject, { row, sequence });
    return row;
  }

  #updateIndexes(run: Run | undefined, operation: "add" | "delete"): void {
    if (!run) return;
    for (const [index, key] of [[this.#runIdsByParent, run.parentId], [this.#runIdsByRoot, run.rootId]] as const) {
      if (key === null) continue;
      const runIds = index.get(key) ?? new Set();
      runIds[operation](run.id);
      if (runIds.size > 0) index.set(key, runIds);
      else index.delete(key);
    }
  }

  [Symbol.dispose](): void {
    this.#consumer[Symbol.dispose]();
  }
}
