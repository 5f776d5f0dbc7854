import { RunwatchError } from "../../model/errors.ts";
import { isLive, OWNER_ORG, type Run } from "../../model/run.ts";
import { sleep } from "../../os/timers.ts";
import type { RunTable } from "../state/run_table.ts";
import { ignoreNotFound } from "../state/state_directory.ts";
import type { ChangeListener, ChangeNotification, EventScope } from "../store.ts";
import { getLastPosition } from "./event_table.ts";
import { indexRunLog } from "./log_index.ts";

/** The interval at which the database is polled for changes made by other processes. */
const POLL_INTERVAL_MS = 50;
/** At every such number of polls, watched supervised runs are indexed even without a file system event. */
const POLLS_PER_REINDEX = 10;
/** The minimum delay between two indexings of one log, so that small writes are batched into one event. */
const BATCH_DELAY_MS = 5;

interface ChangedRun {
  id: string;
  org: string;
  rootId: string;
}

/** Implements `Store.watchScope`. It polls only while there is a listener. */
export class ChangeWatcher implements Disposable {
  readonly #runs: RunTable;
  /** Keyed by `getOrgKey(org)` or by the id of a root run. */
  readonly #listeners = new Map<string, Set<ChangeListener>>();
  /** The live supervised runs of the watched trees, by run id. */
  readonly #watchedRuns = new Map<string, { rootId: string; watcher?: Deno.FsWatcher }>();
  #pollTimer?: ReturnType<typeof setInterval>;
  #lastRevision = 0;
  #lastPosition = 0;

  constructor(runs: RunTable) {
    this.#runs = runs;
  }

  /** Calls `listener` for changes in `scope` until the result is disposed of. */
  watchScope(scope: EventScope, listener: ChangeListener): Disposable {
    const key = "org" in scope ? getOrgKey(scope.org) : scope.rootId;
    if (this.#pollTimer === undefined) this.#startPolling();
    const listeners = this.#listeners.getOrInsert(key, new Set());
    // The wrapper gives each subscription its own identity, even if two pass the same function.
    const forwardNotification: ChangeListener = (notification) => listener(notification);
    if (listeners.add(forwardNotification).size === 1) {
      if ("org" in scope) this.#reindexWatchedRuns();
      else for (const run of this.#runs.listLiveSupervisedRuns(key)) this.#indexRun(run);
    }
    return {
      [Symbol.dispose]: () => {
        if (!listeners.delete(forwardNotification) || listeners.size > 0) return;
        this.#listeners.delete(key);
        for (const [id, { rootId }] of this.#watchedRuns) if (rootId === key) this.#unwatchRun(id);
        if (this.#listeners.size === 0) this[Symbol.dispose]();
      },
    };
  }

  /** Notifies listeners of the changes committed since the last call. */
  pollChanges(): void {
    if (this.#pollTimer === undefined) return;
    const { database } = this.#runs;
    const recordChanges = database.queryRows<ChangedRun & { revision: number }>(
      "SELECT id, org, root_id AS rootId, revision FROM changes WHERE revision > ?",
      this.#lastRevision,
    );
    this.#lastRevision = recordChanges.at(-1)?.revision ?? this.#lastRevision;
    for (const { id, org, rootId } of recordChanges) {
      if (org !== OWNER_ORG || !(this.#listeners.has(rootId) || this.#listeners.has(getOrgKey(org)))) continue;
      const run = this.#runs.get(id);
      if (!run) this.#unwatchRun(id);
      else if (run.local) this.#indexRun(run);
    }
    const eventChanges = database.queryRows<ChangedRun & { lastPosition: number; hasControlEvent: number }>(
      `SELECT id, org, runs.root_id AS rootId, max(position) AS lastPosition, max(kind = 'control') AS hasControlEvent
       FROM events NOT INDEXED CROSS JOIN runs ON key = run WHERE position > ? GROUP BY run`,
      this.#lastPosition,
    );
    for (const change of recordChanges) this.#notifyListeners(change, "row");
    for (const change of eventChanges) {
      this.#lastPosition = Math.max(this.#lastPosition, change.lastPosition);
      this.#notifyListeners(change, "events");
      if (change.hasControlEvent) this.#notifyListeners(change, "control");
    }
  }

  [Symbol.dispose](): void {
    clearInterval(this.#pollTimer);
    this.#pollTimer = undefined;
    for (const id of this.#watchedRuns.keys()) this.#unwatchRun(id);
  }

  #startPolling(): void {
    const { database } = this.#runs;
    const sql = "SELECT ifnull(max(revision), 0) AS revision FROM changes";
    this.#lastRevision = database.queryRows<{ revision: number }>(sql)[0].revision;
    this.#lastPosition = getLastPosition(database);
    let pollCount = 0;
    const reindexIfDue = (): void => {
      if (++pollCount % POLLS_PER_REINDEX === 0) this.#reindexWatchedRuns();
    };
    this.#pollTimer = setInterval(() => this.#indexAndPoll(reindexIfDue), POLL_INTERVAL_MS);
  }

  /** Calls `indexLogs`, then polls. A `RunwatchError` is ignored, because the periodic reindexing retries. */
  #indexAndPoll(indexLogs: () => void): void {
    try {
      indexLogs();
      this.pollChanges();
    } catch (error) {
      if (!(error instanceof RunwatchError)) throw error;
    }
  }

  #notifyListeners({ id, org, rootId }: ChangedRun, changeType: ChangeNotification["changeType"]): void {
    for (const key of [rootId, getOrgKey(org)]) {
      this.#listeners.get(key)?.forEach((listener) => listener({ id, changeType }));
    }
  }

  #reindexWatchedRuns(): void {
    if (this.#listeners.has(getOrgKey(OWNER_ORG))) {
      for (const run of this.#runs.listLiveSupervisedRuns()) this.#indexRun(run);
    } else {
      for (const id of this.#watchedRuns.keys()) this.#indexRunById(id);
    }
  }

  #indexRunById(id: string): void {
    const run = this.#runs.get(id);
    if (run) this.#indexRun(run);
  }

  /** Indexes the log of a supervised `run`, and watches its directory while it is live and its tree has a listener. */
  #indexRun(run: Run): void {
    const { id, rootId } = run;
    if (!isLive(run.state.status)) this.#unwatchRun(id);
    else if (this.#listeners.has(rootId) && !this.#watchedRuns.has(id)) {
      const watcher = ignoreNotFound(() => Deno.watchFs(this.#runs.getRunDirectory(id), { recursive: false }));
      this.#watchedRuns.set(id, { rootId, watcher });
      // If the watcher fails, the periodic reindexing still covers the run.
      if (watcher) this.#indexOnFileEvents(id, watcher).catch(() => {});
    }
    indexRunLog(this.#runs, run);
  }

  async #indexOnFileEvents(id: string, watcher: Deno.FsWatcher): Promise<void> {
    let isDirty = false, isIndexing = false;
    const indexWhileDirty = async (): Promise<void> => {
      for (isIndexing = true; isDirty && this.#watchedRuns.has(id); await sleep(BATCH_DELAY_MS)) {
        isDirty = false;
        this.#indexAndPoll(() => this.#indexRunById(id));
      }
      isIndexing = false;
    };
    for await (const { kind } of watcher) {
      if (kind === "access") continue;
      isDirty = true;
      if (!isIndexing) indexWhileDirty();
    }
  }

  #unwatchRun(id: string): void {
    this.#watchedRuns.get(id)?.watcher?.close();
    this.#watchedRuns.delete(id);
  }
}

function getOrgKey(org: string): string {
  return `org:${org}`;
}
