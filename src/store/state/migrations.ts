/**
 * The schema migrations, in order. A database with `user_version` N has had the first N applied. The statements of a
 * released migration must not change.
 */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE runs (
    key        INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    org        TEXT NOT NULL,
    name       TEXT,
    status     TEXT NOT NULL,
    parent_id  TEXT,
    root_id    TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    -- The serialized run. The other columns duplicate the fields that queries use.
    doc        TEXT NOT NULL
  );
  CREATE INDEX runs_by_age ON runs (created_at);
  CREATE INDEX runs_by_name ON runs (name) WHERE name IS NOT NULL;
  CREATE INDEX runs_by_parent ON runs (parent_id) WHERE parent_id IS NOT NULL;
  CREATE INDEX runs_live ON runs (created_at) WHERE status IN ('running', 'paused');
  CREATE INDEX runs_live_by_root ON runs (root_id) WHERE status IN ('running', 'paused');
  CREATE INDEX runs_by_org ON runs (org, created_at, parent_id, status);

  -- The most recent changes to runs. A registry polls it to detect writes by other processes.
  CREATE TABLE changes (revision INTEGER PRIMARY KEY, id TEXT NOT NULL, org TEXT NOT NULL, root_id TEXT NOT NULL);

  -- A row is one event, or with "pieces" a range of a supervisor's log that reads as that many events.
  CREATE TABLE events (
    -- position and seq are those of the row's last event.
    position  INTEGER PRIMARY KEY AUTOINCREMENT,
    run       INTEGER NOT NULL,
    -- Null when the run is a root.
    root_id   TEXT,
    seq       INTEGER NOT NULL,
    pieces    INTEGER,
    kind      TEXT NOT NULL,
    actor     TEXT,
    -- The log offsets that the row covers. If pieces and json are both null, the range is a gap.
    log_start INTEGER NOT NULL,
    log_end   INTEGER NOT NULL,
    -- The number of attempts of a supervised run that have an exit step at or before this row.
    exits     INTEGER NOT NULL,
    at        INTEGER NOT NULL,
    json      TEXT
  );
  CREATE INDEX events_by_run ON events (run);
  CREATE INDEX events_by_root ON events (root_id) WHERE root_id IS NOT NULL;
  CREATE INDEX events_control ON events (run, seq) WHERE kind = 'control';

  -- The last event stored by each writer that sends an idempotency key.
  CREATE TABLE writers (
    run INTEGER, writer TEXT, n INTEGER NOT NULL, seq INTEGER NOT NULL, at INTEGER NOT NULL,
    PRIMARY KEY (run, writer)
  ) WITHOUT ROWID;

  CREATE TABLE tokens (hash TEXT PRIMARY KEY, doc TEXT NOT NULL) WITHOUT ROWID;
  `,
];
