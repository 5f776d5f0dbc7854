import { DiscardPolicy, jetstreamManager, type StreamConfig } from "@nats-io/jetstream";
import { nanos, type NatsConnection } from "@nats-io/transport-node";
import { sleep } from "../../os/timers.ts";
import { RunwatchError } from "../../model/errors.ts";
import { RequestTracker } from "./request_tracker.ts";
import { StreamClient } from "./stream_client.ts";
import { StreamPublisher } from "./stream_publisher.ts";
import {
  fetchAccountCapacity,
  getAccountTotalBytes,
  getConfiguredTotalBytes,
  LOG_STREAM_FRACTION,
  ROW_STREAM_FRACTION,
} from "./stream_sizes.ts";
import { LOG_STREAM_SUBJECTS, ROW_STREAM_SUBJECTS } from "./subjects.ts";

/** The format version, stored as each stream's description because NATS 2.9 has no stream metadata. */
const FORMAT_DESCRIPTION = "runwatch format 1";

/** The required `max_payload`. The largest message is a part, or an inline batch with `MAX_WRITERS` checkpoints. */
const MIN_PAYLOAD_LIMIT_BYTES = 1024 * 1024;

/** The message id deduplication window. It must cover a host's reboot, and costs the servers memory per message. */
const DUPLICATE_WINDOW_MS = 300_000;

/** How long opening a stream is retried while the cluster starts or elects a leader, and the delay between tries. */
const OPEN_TIMEOUT_MS = 15_000, RETRY_DELAY_MS = 250;

/** The JetStream client's own request timeout. It exceeds that of `RequestTracker`, and only frees client state. */
const CLIENT_TIMEOUT_MS = 30_000;

/** The two streams of the store. */
export interface StoreStreams {
  rowStream: StreamClient;
  logStream: StreamClient;
}

function getReplicaCount(connection: NatsConnection): number {
  const configuredCount = Deno.env.get("RUNWATCH_NATS_REPLICAS")?.trim();
  if (!configuredCount) return connection.info?.cluster ? 3 : 1;
  if (/^[1-5]$/.test(configuredCount)) return Number(configuredCount);
  throw new RunwatchError("usage", `RUNWATCH_NATS_REPLICAS must be from 1 to 5, not "${configuredCount}".`);
}

/**
 * Creates `stream` with `config` if it does not exist, and verifies its format. If a size is configured or the account
 * requires one, the stream gets `sizeFraction` of the total.
 */
async function ensureStream(stream: StreamClient, sizeFraction: number, config: Partial<StreamConfig>): Promise<void> {
  let totalBytes = getConfiguredTotalBytes(), isSizeRequired = false;
  const replicaCount = getReplicaCount(stream.connection);
  for (const deadline = performance.now() + OPEN_TIMEOUT_MS;;) {
    try {
      const info = await stream.fetchInfo();
      if (info?.config.description === FORMAT_DESCRIPTION) return;
      if (info) {
        throw new RunwatchError(
          "refused",
          `Cannot open the stream ${stream.name}: its description is ${JSON.stringify(info.config.description ?? "")}` +
            `, not "${FORMAT_DESCRIPTION}"; use the runwatch version that created it, or another NATS account.`,
        );
      }
      if (isSizeRequired) totalBytes ??= getAccountTotalBytes(await stream.fetchAccountInfo(), replicaCount);
      await stream.createStream({
        // At its storage limit, the stream rejects new messages instead of discarding old ones.
        ...totalBytes && { max_bytes: Math.floor(totalBytes * sizeFraction), discard: DiscardPolicy.New },
        description: FORMAT_DESCRIPTION,
        duplicate_window: nanos(DUPLICATE_WINDOW_MS),
        num_replicas: replicaCount,
        ...config,
      });
    } catch (error) {
      const { kind, message, cause } = error as RunwatchError;
      if (kind !== "unavailable") throw error;
      if (!isSizeRequired && /max bytes set/.test(message)) {
        isSizeRequired = true;
        continue;
      }
      if (/insufficient storage|max bytes/.test(message) || (isSizeRequired && /permission/.test(message))) {
        throw new RunwatchError(
          kind,
          `Cannot create the stream ${stream.name} (${cause}); set RUNWATCH_NATS_MAX_BYTES to a size that the account allows.`,
        );
      }
      const isPermanent = /permission|not enabled|not supported|overlap/i.test(message);
      if (isPermanent || performance.now() > deadline) {
        throw new RunwatchError(
          kind,
          `Cannot open the stream ${stream.name} (${cause}); ` +
            `check that JetStream is running on ${replicaCount} server(s) for this account.`,
        );
      }
      await sleep(RETRY_DELAY_MS);
    }
  }
}

/** Creates the streams that do not exist, and verifies the format of those that do. */
export async function openStreams(connection: NatsConnection): Promise<StoreStreams> {
  const { jetstream, cluster, max_payload } = connection.info!;
  if (!jetstream && !cluster) {
    throw new RunwatchError("refused", "Cannot use the NATS server: JetStream is disabled; start it with --jetstream.");
  }
  if (max_payload < MIN_PAYLOAD_LIMIT_BYTES) {
    throw new RunwatchError(
      "refused",
      `Cannot use the NATS server: max_payload is ${max_payload}; set it to 1MB or more.`,
    );
  }
  // `checkAPI` would publish to `$JS.API.INFO`, a permission that docs/cluster.md does not require.
  const manager = await jetstreamManager(connection, { checkAPI: false, timeout: CLIENT_TIMEOUT_MS });
  const tracker = new RequestTracker(connection);
  const context = { connection, manager, tracker, publisher: new StreamPublisher(connection, tracker) };
  const rowStream = new StreamClient("RUNWATCH_ROWS", context);
  const logStream = new StreamClient("RUNWATCH_LOG", context);
  await ensureStream(rowStream, ROW_STREAM_FRACTION, { subjects: ROW_STREAM_SUBJECTS, max_msgs_per_subject: 1 });
  await ensureStream(logStream, LOG_STREAM_FRACTION, { subjects: LOG_STREAM_SUBJECTS, discard: DiscardPolicy.New });
  // The permission to read the account's limits is optional, and each denial fails all pending requests, so try once.
  if (await rowStream.fetchAccountInfo().catch(() => undefined)) {
    const streams = [rowStream, logStream];
    for (const stream of streams) stream.fetchAccountCapacity = () => fetchAccountCapacity(streams);
  }
  return { rowStream, logStream };
}
