import { getPrivateCacheDirectory } from "../os/runtime_environment.ts";

/** Deno's SQLite databases that grow with each module that it loads for the first time. */
const DATABASE_NAMES = ["v8_code_cache_v2", "dep_analysis_cache_v2"];

/** Deno writes a few pages to an empty WAL when it opens the database, so a smaller one is left alone. */
const MAX_WAL_BYTES = 64 << 10;

/**
 * Checkpoints the code cache of the launcher script's private cache directory, if it has grown. Deno never closes its
 * databases, so each start would otherwise read and checksum a WAL of several megabytes.
 */
export async function checkpointCodeCache(): Promise<void> {
  const directory = getPrivateCacheDirectory();
  try {
    if (!directory || Deno.statSync(`${directory}/${DATABASE_NAMES[0]}-wal`).size <= MAX_WAL_BYTES) return;
    const { DatabaseSync } = await import("node:sqlite");
    for (const name of DATABASE_NAMES) {
      using database = new DatabaseSync(`${directory}/${name}`);
      database.exec("PRAGMA synchronous = NORMAL; PRAGMA wal_checkpoint(TRUNCATE)");
    }
  } catch {
    // The cache may be missing, locked or read-only, which only makes the next start slower.
  }
}
