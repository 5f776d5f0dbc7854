import { DatabaseSync, type StatementSync } from "node:sqlite";
import { getErrorMessage, RunwatchError } from "../../model/errors.ts";
import { toText } from "../../text/bytes.ts";
import { foldCase } from "../../text/fold_case.ts";
import { growReserve, MIN_RESERVE_BYTES } from "./disk_reserve.ts";
import { MIGRATIONS } from "./migrations.ts";
import { createPrivateDirectory, createUnwritableError, ignoreNotFound } from "./state_directory.ts";

/** A value that can be bound to a statement parameter. */
export type SqlParameter = string | number | null | Uint8Array;

/** Long enough for hundreds of concurrent launches to acquire the write lock in turn on a small machine. */
const BUSY_TIMEOUT_MS = 30_000;

/** The age at which a read-only snapshot is replaced, since it does not see other processes' writes. */
const SNAPSHOT_TTL_MS = 100;

const WRITE_FAILURE_PATTERN = /full|readonly|unable to open|I\/O|os error/;

const SQLITE_HEADER = "SQLite format 3\0";

/**
 * This process's open databases, with the device and inode of each file. The header of an open file must not be read
 * again: closing any descriptor of a file releases the POSIX locks that SQLite holds on it.
 */
const openDatabases = new Map<Database, string>();

/**
 * The state directory's SQLite database, migrated to the current format. SQLite errors that the user can resolve are
 * rethrown as {@linkcode RunwatchError}.
 *
 * Opening a WAL database creates two files. If the disk is full or read-only, queries read a snapshot instead, and each
 * write first tries to open the database again.
 */
export class Database implements Disposable {
  readonly stateDirectory: string;
  readonly path: string;
  #connection!: DatabaseSync;
  /** Set while `#connection` is a read-only snapshot, with the error that prevented a normal connection. */
  #snapshot?: { openError: unknown; openedAt: number };
  #openIteratorCount = 0;
  readonly #statements = new Map<string, StatementSync>();
  readonly #closeConnection = (): void => {
    if (!openDatabases.delete(this)) return;
    removeEventListener("unload", this.#closeConnection);
    this.#statements.clear();
    if (this.#connection?.isOpen) this.#connection.close();
  };

  /** Opens the database in `stateDirectory`, creating both if they are missing. A damaged file is not modified. */
  constructor(stateDirectory: string) {
    this.stateDirectory = stateDirectory;
    this.path = `${stateDirectory}/runwatch.db`;
    try {
      const { dev, ino } = ignoreNotFound(() => Deno.statSync(this.path)) ?? createDatabase(stateDirectory, this.path);
      const fileId = `${dev}:${ino}`;
      if (!openDatabases.values().some((openFileId) => openFileId === fileId)) assertSqliteHeader(this.path);
      openDatabases.set(this, fileId);
      this.#openConnection();
      if (!this.#snapshot) growReserve(stateDirectory, MIN_RESERVE_BYTES);
      // Closing the last connection checkpoints the WAL, which every later process would otherwise have to scan.
      addEventListener("unload", this.#closeConnection);
    } catch (error) {
      this.#closeConnection();
      throw this.#translateError(error);
    }
  }

  /** Executes the query `sql` and returns its rows. */
  queryRows<Row>(sql: string, ...parameters: SqlParameter[]): Row[] {
    try {
      this.#refreshSnapshot(SNAPSHOT_TTL_MS);
      return this.#prepareStatement(sql).all(...parameters) as Row[];
    } catch (error) {
      throw this.#translateError(error);
    }
  }

  /** Executes the query `sql` and yields its rows lazily. The iteration must end before any `await`. */
  *iterateRows<Row>(sql: string, ...parameters: SqlParameter[]): Generator<Row> {
    this.#openIteratorCount++;
    try {
      yield* this.#prepareStatement(sql).iterate(...parameters) as Iterable<Row>;
    } catch (error) {
      throw this.#translateError(error);
    } finally {
      this.#openIteratorCount--;
    }
  }

  /** Executes a statement that returns no rows. */
  executeStatement(sql: string, ...parameters: SqlParameter[]): void {
    try {
      this.#refreshSnapshot(0);
      if (this.#snapshot) throw this.#snapshot.openError;
      this.#prepareStatement(sql).run(...parameters);
    } catch (error) {
      throw this.#translateError(error);
    }
  }

  /** Calls `operation` under the write lock, and commits unless it throws. A nested call joins the outer transaction. */
  runTransaction<T>(operation: () => T): T {
    if (this.#connection.isTransaction) return operation();
    this.executeStatement("BEGIN IMMEDIATE");
    try {
      const result = operation();
      this.executeStatement("COMMIT");
      return result;
    } finally {
      if (this.#connection.isTransaction) this.executeStatement("ROLLBACK");
    }
  }

  /** Calls `operation` with a busy timeout of 0, so that it fails immediately if another process holds the lock. */
  runWithoutBusyTimeout<T>(operation: () => T): T {
    this.#connection.exec("PRAGMA busy_timeout = 0");
    try {
      return operation();
    } finally {
      this.#connection.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    }
  }

  /** Calls `operation` with a page cache of a few pages. A scan then reuses memory, which avoids a page fault per page. */
  runWithSmallCache<T>(operation: () => T): T {
    const [{ cache_size: cacheSize }] = this.queryRows<{ cache_size: number }>("PRAGMA cache_size");
    this.#connection.exec("PRAGMA cache_size = 16");
    try {
      return operation();
    } finally {
      this.#connection.exec(`PRAGMA cache_size = ${cacheSize}`);
    }
  }

  /** Copies the WAL to the database file, as far as other processes and the free space allow. */
  checkpointWal(mode: "RESTART" | "TRUNCATE"): void {
    try {
      this.runWithoutBusyTimeout(() => this.executeStatement(`PRAGMA wal_checkpoint(${mode})`));
    } catch (error) {
      if (!(error instanceof RunwatchError)) throw error;
    }
  }

  /** Returns whether `path` still names the open file. Otherwise writes would be lost. */
  isFileLinked(): boolean {
    const file = ignoreNotFound(() => Deno.statSync(this.path));
    return file !== undefined && `${file.dev}:${file.ino}` === openDatabases.get(this);
  }

  /** @throws {RunwatchError} `unavailable`, unless {@linkcode isFileLinked} is true. */
  assertFileLinked(): void {
    if (this.isFileLinked()) return;
    throw new RunwatchError(
      "unavailable",
      `Cannot write to ${this.path}: it was deleted or replaced while open; restart the registry.`,
    );
  }

  /** Closes the connection and removes all process-wide state that refers to it. Idempotent. */
  [Symbol.dispose](): void {
    this.#closeConnection();
  }

  #openConnection(): void {
    try {
      this.#connection = new DatabaseSync(this.path);
      this.#connection.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA synchronous = NORMAL`);
      applyMigrations(this.#connection, this.path);
      this.#snapshot = undefined;
    } catch (openError) {
      if (openError instanceof RunwatchError || !WRITE_FAILURE_PATTERN.test(getErrorMessage(openError))) {
        throw openError;
      }
      if (this.#connection?.isOpen) this.#connection.close();
      this.#snapshot = { openError, openedAt: performance.now() };
      this.#connection = openSnapshot(this.path);
      applyMigrations(this.#connection, this.path);
    }
    this.#connection.function("fold_case", { deterministic: true }, (text) => foldCase(text as string));
  }

  /** Reopens the database if the connection is a snapshot that is at least `maxAgeMs` old. */
  #refreshSnapshot(maxAgeMs: number): void {
    if (!this.#snapshot || this.#openIteratorCount > 0 || !openDatabases.has(this)) return;
    if (performance.now() - this.#snapshot.openedAt < maxAgeMs) return;
    this.#statements.clear();
    if (this.#connection.isOpen) this.#connection.close();
    this.#openConnection();
  }

  #prepareStatement(sql: string): StatementSync {
    return this.#statements.getOrInsertComputed(sql, () => this.#connection.prepare(sql));
  }

  #translateError(cause: unknown): unknown {
    if (cause instanceof RunwatchError) return cause;
    const reason = getErrorMessage(cause);
    if (/not a database|malformed|no such table/.test(reason)) {
      return new RunwatchError(
        "unavailable",
        `The database ${this.path} is damaged (${reason}) and was not modified; restore it, or move it to create a new one.`,
        { cause },
      );
    }
    if (/locked|busy/.test(reason)) {
      return new RunwatchError("unavailable", `Cannot access ${this.path}: locked by another process. Retry.`, {
        cause,
      });
    }
    return WRITE_FAILURE_PATTERN.test(reason) ? createUnwritableError(this.stateDirectory, cause) : cause;
  }
}

/** Opens `path` for reading without creating or locking any file. */
function openSnapshot(path: string): DatabaseSync {
  // `immutable` ignores the WAL. With a WAL, the exclusive locking mode builds its index in memory.
  const hasWal = ignoreNotFound(() => Deno.statSync(`${path}-wal`).size);
  const uri = `file:${path.split("/").map(encodeURIComponent).join("/")}?${hasWal ? "vfs=unix-none" : "immutable=1"}`;
  const connection = new DatabaseSync(uri, { readOnly: true });
  connection.exec("PRAGMA locking_mode = EXCLUSIVE");
  return connection;
}

/** SQLite would treat an empty file as a new database, and could apply a stale WAL to a file of another format. */
function assertSqliteHeader(path: string): void {
  using file = Deno.openSync(path);
  const header = new Uint8Array(SQLITE_HEADER.length);
  file.readSync(header);
  if (toText(header) !== SQLITE_HEADER) throw new Error("file is not a database");
}

/** Builds the database in a temporary file and hard-links it to `path`, so no process opens an incomplete schema. */
function createDatabase(stateDirectory: string, path: string): Deno.FileInfo {
  createPrivateDirectory(stateDirectory);
  const temporaryPath = `${path}.${crypto.randomUUID()}`;
  Deno.writeFileSync(temporaryPath, new Uint8Array(), { mode: 0o600 });
  try {
    const connection = new DatabaseSync(temporaryPath);
    try {
      connection.exec("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL");
      applyMigrations(connection, path);
    } finally {
      connection.close();
    }
    Deno.linkSync(temporaryPath, path);
  } catch (error) {
    if (!(error instanceof Deno.errors.AlreadyExists)) throw error;
  } finally {
    Deno.removeSync(temporaryPath);
  }
  return Deno.statSync(path);
}

function applyMigrations(connection: DatabaseSync, path: string): void {
  const readFormat = (): number => connection.prepare("PRAGMA user_version").get()!.user_version as number;
  const format = readFormat();
  if (format === MIGRATIONS.length) return;
  if (format > MIGRATIONS.length) {
    throw new RunwatchError(
      "unavailable",
      `Cannot open ${path}: it has format ${format}, from a newer runwatch. Upgrade.`,
    );
  }
  connection.exec("BEGIN IMMEDIATE");
  // Another process may have migrated the database before this one acquired the write lock.
  for (const migration of MIGRATIONS.slice(readFormat())) connection.exec(migration);
  connection.exec(`PRAGMA user_version = ${MIGRATIONS.length}; COMMIT`);
}
