import type { JetStreamAccountStats, JetStreamUsageAccountLimits } from "@nats-io/jetstream";
import { RunwatchError } from "../../model/errors.ts";
import { parseSize } from "../../text/units.ts";
import type { Capacity } from "./size_guard.ts";
import type { StreamClient } from "./stream_client.ts";

/** The size of the two streams together in an account that requires `max_bytes` and has no storage limit. */
const DEFAULT_TOTAL_BYTES = 10 * 2 ** 30;

/** Each stream's fraction of the total size. */
export const ROW_STREAM_FRACTION = 1 / 16, LOG_STREAM_FRACTION = 15 / 16;

/** Returns the size in `RUNWATCH_NATS_MAX_BYTES`, or undefined if it is unset. */
export function getConfiguredTotalBytes(): number | undefined {
  const text = Deno.env.get("RUNWATCH_NATS_MAX_BYTES")?.trim();
  if (!text) return undefined;
  const totalBytes = parseSize(text);
  if (totalBytes >= 2 ** 20) return totalBytes;
  throw new RunwatchError("usage", `RUNWATCH_NATS_MAX_BYTES must be at least 1MiB, not "${text}".`);
}

/** Returns the largest total size of the two streams that `account` allows with `replicaCount` replicas. */
export function getAccountTotalBytes(account: JetStreamAccountStats, replicaCount: number): number {
  const { limitBytes, maxStreamBytes } = getAccountStorage(account, replicaCount);
  const totalBytes = limitBytes > 0 ? limitBytes : DEFAULT_TOTAL_BYTES;
  return maxStreamBytes > 0 ? Math.min(totalBytes, maxStreamBytes) : totalBytes;
}

/** Fetches the capacity of the account that has `streams`, or undefined if it has no storage limit. */
export async function fetchAccountCapacity(streams: StreamClient[]): Promise<Capacity | undefined> {
  const [account, ...infos] = await Promise.all([
    streams[0].fetchAccountInfo(),
    ...streams.map((stream) => stream.fetchInfo()),
  ]);
  const { limitBytes, usedBytes } = getAccountStorage(account, infos[0]?.config.num_replicas ?? 1);
  // The account's figure includes other applications' streams, but on a cluster it lags by seconds.
  const streamBytes = infos.reduce((sum, info) => sum + (info?.state.bytes ?? 0), 0);
  return limitBytes > 0 ? { limitBytes, usedBytes: Math.max(usedBytes, streamBytes) } : undefined;
}

/** Returns the file storage of `account` in bytes of one replica. A limit of 0 or less means none. */
function getAccountStorage(
  account: JetStreamAccountStats,
  replicaCount: number,
): Capacity & { maxStreamBytes: number } {
  const tier = (account.tiers as Record<string, JetStreamUsageAccountLimits> | undefined)?.[`R${replicaCount}`];
  const { limits, storage } = tier ?? account;
  return {
    // The limit of a tier counts each byte once. That of an account without tiers counts every replica.
    limitBytes: limits.max_storage / (tier ? 1 : replicaCount),
    usedBytes: storage / replicaCount,
    maxStreamBytes: limits.storage_max_stream_bytes,
  };
}
