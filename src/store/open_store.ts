import { RunwatchError } from "../model/errors.ts";
import type { Store } from "./store.ts";

/**
 * Opens the NATS store at `servers` (the value of `--store`), or the SQLite store if `servers` is undefined.
 * `getStateDirectory` is called only for the SQLite store, so a NATS store works without `HOME`. `maxLogBytes`
 * is the output that the SQLite store retains per run.
 *
 * @throws {RunwatchError} `usage` if `servers` is not a NATS URL; `unavailable` if the store cannot be opened.
 */
export async function openStore(
  servers: string | undefined,
  getStateDirectory: () => string,
  maxLogBytes?: number,
): Promise<Store> {
  if (servers === undefined) {
    return new (await import("./sqlite/sqlite_store.ts")).SqliteStore(getStateDirectory(), maxLogBytes);
  }
  if (!/^(nats|tls):\/\//i.test(servers.trim())) {
    throw new RunwatchError(
      "usage",
      "--store takes NATS servers, like nats://a:4222,nats://b:4222; omit it to use the state directory.",
    );
  }
  return await (await import("./nats/nats_store.ts")).openNatsStore(servers.trim());
}
