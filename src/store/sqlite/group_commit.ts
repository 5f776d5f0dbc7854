import { setImmediate } from "node:timers/promises";
import { RunwatchError } from "../../model/errors.ts";
import type { Database } from "../state/database.ts";
import { createUnwritableError } from "../state/state_directory.ts";

interface QueuedWrite {
  operation(): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Callbacks in the life cycle of each group. */
export interface GroupCommitHooks {
  /** Called at the start of the group's transaction. */
  onBegin(): void;
  /** Called if the group's transaction or fsync fails. */
  onFailure(): void;
  /** Called after the commit, concurrently with the fsync. */
  onCommit(): void;
}

/**
 * Makes writes durable in groups: writes queued during one fsync share the next transaction and the next fsync.
 * SQLite's own fsync would block the event loop, so this class syncs the write-ahead log asynchronously instead.
 */
export class GroupCommit implements AsyncDisposable {
  readonly #database: Database;
  readonly #hooks: GroupCommitHooks;
  readonly #queue: QueuedWrite[] = [];
  #walFile?: Deno.FsFile;
  #draining?: Promise<void>;

  constructor(database: Database, hooks: GroupCommitHooks) {
    this.#database = database;
    this.#hooks = hooks;
  }

  /**
   * Resolves to the result of `operation` once its writes are durable. `operation` may throw only before its first
   * write, because the rest of the group is still committed.
   */
  enqueueWrite<T>(operation: () => T): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.#queue.push({ operation, resolve, reject });
      this.#draining ??= this.#drainQueue();
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#draining;
    this.#walFile?.close();
  }

  async #drainQueue(): Promise<void> {
    do {
      // Yields to the event loop, so that requests that have already arrived join this group.
      await setImmediate();
      const writes = this.#queue.splice(0);
      try {
        const results = this.#commitWrites(writes);
        await Promise.all([this.#syncWal(), Promise.try(this.#hooks.onCommit)]);
        writes.forEach((write, index) => write.resolve(results[index]));
      } catch (error) {
        this.#hooks.onFailure();
        for (const write of writes) write.reject(error);
      }
    } while (this.#queue.length > 0);
    this.#draining = undefined;
  }

  #commitWrites(writes: QueuedWrite[]): unknown[] {
    return this.#database.runTransaction(() => {
      this.#hooks.onBegin();
      return writes.map((write) => {
        try {
          return write.operation();
        } catch (error) {
          if (error instanceof RunwatchError && error.kind === "unavailable") throw error;
          write.reject(error);
        }
      });
    });
  }

  async #syncWal(): Promise<void> {
    const { path, stateDirectory } = this.#database;
    try {
      if (!this.#walFile) {
        this.#walFile = Deno.openSync(`${path}-wal`);
        using directory = Deno.openSync(stateDirectory);
        await directory.sync();
      }
      await this.#walFile.syncData();
    } catch (cause) {
      throw createUnwritableError(stateDirectory, cause);
    }
  }
}
