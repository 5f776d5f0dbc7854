import assert from "node:assert/strict";
import { connect } from "@nats-io/transport-node";
import { sleep } from "../../src/os/timers.ts";
import { NatsCluster } from "../../tests/support/nats.ts";
import { SESSIONS_PATH, startRegistry } from "../../tests/support/registry.ts";
import { Sandbox } from "../../tests/support/sandbox.ts";
import { startLiveRuns, SUBSCRIBERS_PER_RUN } from "./live_runs.ts";
import { appendForDuration } from "./load.ts";
import {
  createComparisonRow,
  createMeasurementRow,
  getQuantile,
  readCpuSeconds,
  readMemoryMb,
  type ResultRow,
} from "./measure.ts";
import { createRunEndpoint } from "./servers.ts";

const WRITER_COUNT = 64, ROUND_COUNT = 3, ROUND_SECONDS = 2;

/** Acknowledged writes per second. */
interface ClusterRates {
  /** Appends through one registry node, with one run per writer. */
  registry: number;
  /** Direct publishes to a stream with the same replica count, with one subject per writer. */
  jetStream: number;
}

/** Measures both rates with 256-byte writes on three servers, as the medians of interleaved rounds after a warm-up. */
async function measureClusterRates(): Promise<ClusterRates> {
  await using nats = await NatsCluster.start(3);
  await using sandbox = new Sandbox();
  await nats.requestApi("STREAM.CREATE.PLAIN", { name: "PLAIN", subjects: ["plain.>"], num_replicas: 3 });
  const node = await startRegistry(sandbox, { args: ["--store", nats.url] });
  await node.kill("SIGTERM");
  // Both clients connect to their stream's leader, so that neither has an extra network hop.
  const { url } = await nats.waitForLeader("RUNWATCH_LOG");
  const registry = await startRegistry(sandbox, { args: ["--store", url], token: node.token });
  await using client = await connect({ servers: (await nats.waitForLeader("PLAIN")).url, noAsyncTraces: true });

  const endpoints = await Promise.all(
    Array.from({ length: WRITER_COUNT }, async () => createRunEndpoint(registry, await registry.registerRun())),
  );
  const body = new Uint8Array(256).fill(120);
  const publishForDuration = (seconds: number): Promise<number[]> => {
    const deadline = performance.now() + seconds * 1000;
    return Promise.all(endpoints.map(async (_, writer) => {
      let count = 0;
      for (; performance.now() < deadline; count++) {
        assert((await client.request(`plain.${writer}`, body, { timeout: 10_000 })).json<{ seq?: number }>().seq);
      }
      return count;
    }));
  };

  const getRate = (counts: number[]): number => counts.reduce((sum, count) => sum + count) / ROUND_SECONDS;
  const registryRounds = [await appendForDuration(endpoints, ROUND_SECONDS)],
    jetStreamRounds = [await publishForDuration(ROUND_SECONDS)];
  for (let round = 0; round < ROUND_COUNT; round++) {
    registryRounds.push(await appendForDuration(endpoints, ROUND_SECONDS));
    jetStreamRounds.push(await publishForDuration(ROUND_SECONDS));
  }
  for (const [writer, { id }] of endpoints.entries()) {
    const { events } = await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${id}`);
    assert.equal(events, registryRounds.reduce((sum, counts) => sum + counts[writer], 0));
  }
  const getMedianRate = (rounds: number[][]): number => getQuantile(rounds.slice(1).map(getRate), 0.5);
  return { registry: getMedianRate(registryRounds), jetStream: getMedianRate(jetStreamRounds) };
}

/** Measures the memory and CPU usage of a node and the servers, with `subscriberCount` subscribers per live run. */
async function* measureLiveRunCosts(subscriberCount: number): AsyncGenerator<ResultRow> {
  await using nats = await NatsCluster.start(3);
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox, { args: ["--store", nats.url] }), { pid } = registry.process.child;
  if (subscriberCount === 0) yield createMeasurementRow("An idle node, resident", "MB", readMemoryMb(pid, "Rss"));
  await using _liveRuns = await startLiveRuns(registry, subscriberCount);
  await sleep(10_000);
  const pidGroups = [[pid], nats.servers.map((server) => server.pid)],
    initialCpuSeconds = pidGroups.map(readCpuSeconds);
  await sleep(30_000);
  const [node, servers] = pidGroups.map((pids, index) => (readCpuSeconds(pids) - initialCpuSeconds[index]) / 30);
  const workload = `1,000 live runs with ${subscriberCount} watchers each`;
  yield createMeasurementRow(`${workload}: the node, resident`, "MB", readMemoryMb(pid, "Rss"));
  yield createMeasurementRow(`${workload}: the node`, "cores", node);
  yield createMeasurementRow(`${workload}: the three servers together`, "cores", servers);
  if (subscriberCount > 0) return;
  const { state } = await nats.requestApi("STREAM.INFO.RUNWATCH_LOG");
  yield createMeasurementRow("A stored append of 256 B, on each server", "B", state.bytes / state.messages);
}

/** Benchmarks the registry on NATS JetStream. The servers, the registry and the load generator share one host. */
export default async function* (): AsyncGenerator<ResultRow> {
  const { registry, jetStream } = await measureClusterRates();
  yield createComparisonRow(
    "Appends on three NATS servers, 64 writers, 256 B",
    "/s",
    registry,
    "JetStream alone",
    jetStream,
  );
  for (const subscriberCount of [0, SUBSCRIBERS_PER_RUN]) yield* measureLiveRunCosts(subscriberCount);
}
