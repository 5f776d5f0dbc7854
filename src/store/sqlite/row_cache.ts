import { setImmediate } from "node:timers/promises";
import type { ApiRun } from "../../model/run.ts";
import type { Database } from "../state/database.ts";
import type { StoredToken } from "../store.ts";
import type { EventLogEnd } from "./event_table.ts";

/** The cache is cleared at this interval, which bounds its size. */
const TTL_MS = 1000;

/**
 * Caches the rows that every append reads. Validation clears it if another connection has written to the database, so
 * entries are never stale. The owner must invalidate the entries that its own connection changes.
 */
export class RowCache {
  /** By token hash. */
  readonly tokens = new Map<string, StoredToken>();
  /** By run id. A supervised run is not cached, because its status also depends on its lock file. */
  readonly runs = new Map<string, ApiRun>();
  /** By run id. */
  readonly eventLogEnds = new Map<string, EventLogEnd>();
  readonly #database: Database;
  readonly #onExternalWrite: () => void;
  #dataVersion?: number;
  #clearedAt = 0;
  #pendingValidation?: Promise<void>;

  /** `onExternalWrite` is called when validation finds that another connection has written. */
  constructor(database: Database, onExternalWrite: () => void) {
    this.#database = database;
    this.#onExternalWrite = onExternalWrite;
  }

  /** Clears the cache if `PRAGMA data_version` has changed or the TTL has expired. */
  validateEntries(): void {
    const [{ data_version: dataVersion }] = this.#database.queryRows<{ data_version: number }>("PRAGMA data_version");
    if (dataVersion !== this.#dataVersion) this.#onExternalWrite();
    if (dataVersion !== this.#dataVersion || performance.now() > this.#clearedAt + TTL_MS) this.clearEntries();
    this.#dataVersion = dataVersion;
  }

  /** Resolves after a validation that starts later than this call. Callers in one event loop iteration share it. */
  waitForValidation(): Promise<void> {
    return this.#pendingValidation ??= setImmediate().then(() => {
      this.#pendingValidation = undefined;
      this.validateEntries();
    });
  }

  clearEntries(): void {
    for (const entries of [this.tokens, this.runs, this.eventLogEnds]) entries.clear();
    this.#clearedAt = performance.now();
  }
}
