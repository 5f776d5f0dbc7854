import assert from "node:assert/strict";
import { createWatch } from "../../mod.ts";
import { sleep } from "../../src/os/timers.ts";
import { toBytes } from "../../src/text/bytes.ts";
import { SESSIONS_PATH, startRegistry, type TestRegistry } from "../../tests/support/registry.ts";
import { Sandbox } from "../../tests/support/sandbox.ts";
import { OUTPUT_GENERATORS } from "./inputs.ts";
import {
  appendForDuration,
  connectToPort,
  type LogEndpoint,
  openFanOut,
  openFeed,
  replayFeed,
  sendRequest,
} from "./load.ts";
import {
  createComparisonRow,
  createMeasurementRow,
  getQuantile,
  measureDurationMs,
  measureInterleaved,
  measureMedian,
  type ResultRow,
  runShellScript,
} from "./measure.ts";
import { createRunEndpoint, startBaselineServer, startDurableStreams } from "./servers.ts";

/** Each comparison is the median of `ROUND_COUNT` interleaved rounds, after rounds in which the servers' JITs warm up. */
const ROUND_COUNT = 11, WARM_UP_ROUND_COUNT = 2;

async function measureAfterWarmUp(...measurements: (() => Promise<number>)[]): Promise<number[]> {
  await measureInterleaved(WARM_UP_ROUND_COUNT, ...measurements);
  return await measureInterleaved(ROUND_COUNT, ...measurements);
}

/** Returns the median latency in milliseconds from a write to a run's `cat` to its delivery to an SSE subscriber. */
async function measureOutputLatency(registry: TestRegistry, sandbox: Sandbox, args: string[]): Promise<number> {
  await runShellScript(sandbox, "rm -f fifo; mkfifo fifo");
  const id = await sandbox.startRun([...args, "cat fifo"], { env: { RUNWATCH_TOKEN: registry.token } });
  using fifo = await Deno.open(`${sandbox.directory}/fifo`, { write: true });
  let marker = "none", received = Promise.withResolvers<void>();
  using _subscriber = await openFeed(
    createRunEndpoint(registry, id),
    (text) => text.includes(marker) && received.resolve(),
  );
  return await measureMedian(100, async () => {
    await sleep(30);
    [marker, received] = [crypto.randomUUID(), Promise.withResolvers()];
    return measureDurationMs(() => (fifo.writeSync(toBytes(`${marker}\n`)), received.promise));
  });
}

/** Appends for a second and returns the rate. Adds the acknowledged appends of each endpoint to `totalCounts`. */
async function measureAppendRate(endpoints: LogEndpoint[], totalCounts: number[] = []): Promise<number> {
  const startTime = performance.now(), counts = await appendForDuration(endpoints, 1);
  const seconds = (performance.now() - startTime) / 1000;
  counts.forEach((count, index) => totalCounts[index] = (totalCounts[index] ?? 0) + count);
  return counts.reduce((sum, count) => sum + count) / seconds;
}

/** Returns the p99 latency of the delivery to 1,000 subscribers, for each of `endpoints`. */
async function measureFanOutLatencies(...endpoints: LogEndpoint[]): Promise<number[]> {
  using stack = new DisposableStack();
  const measurements: (() => Promise<number>)[] = [];
  for (const endpoint of endpoints) measurements.push(stack.use(await openFanOut(endpoint, 1000)).measureLatency);
  return await measureAfterWarmUp(...measurements);
}

/** Stores 50 MB of build output in 16 KB appends, and returns the SSE replay rate in MB/s, for each of `endpoints`. */
async function measureReplayRates(...endpoints: LogEndpoint[]): Promise<number[]> {
  const chunk = Array.from({ length: 300 }, (_, n) => OUTPUT_GENERATORS.plain(n)).join("").slice(0, 16_000),
    buffer = new Uint8Array(65_536);
  for (const endpoint of endpoints) {
    using connection = await connectToPort(endpoint.port);
    for (let index = 0; index <= 3125; index++) {
      await sendRequest(connection, endpoint.encodeAppendRequest(index < 3125 ? chunk : "<end>"), buffer);
    }
  }
  const measureRate = async (endpoint: LogEndpoint): Promise<number> =>
    50_000 / await measureDurationMs(async () => assert(await replayFeed(endpoint, "<end>") > 50e6));
  return await measureAfterWarmUp(...endpoints.map((endpoint) => () => measureRate(endpoint)));
}

async function measureWatchOverhead(registry: TestRegistry): Promise<[number, number]> {
  const watch = createWatch({ baseUrl: registry.url, token: registry.token });
  const libraryMs: number[] = [], baselineMs: number[] = [];
  for (let index = 0; index < 300; index++) {
    libraryMs.push(
      await measureDurationMs(async () => {
        const run = await watch("sandbox", { id: "call", stepId: "step" }, "title");
        assert(run.session);
        await run.done("done");
      }),
    );
    baselineMs.push(
      await measureDurationMs(async () => {
        const { id } = await (await registry.fetch("POST", SESSIONS_PATH, { agent: "bench", title: "title" })).json();
        await (await registry.fetch("PATCH", `${SESSIONS_PATH}/${id}`, { status: "done" })).json();
      }),
    );
  }
  return [getQuantile(libraryMs, 0.5), getQuantile(baselineMs, 0.5)];
}

/** Benchmarks the registry and the library on loopback. The load generator and the server share one host. */
export default async function* (): AsyncGenerator<ResultRow> {
  await using sandbox = new Sandbox();
  await using forwardingSandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const createRun = async (): Promise<LogEndpoint & { id: string }> =>
    createRunEndpoint(registry, await registry.registerRun());
  const createForEachWriter = <T>(createEndpoint: () => Promise<T>): Promise<T[]> =>
    Promise.all(Array.from({ length: 64 }, createEndpoint));
  const [createDiskStream, createMemoryStream] = [
    await startDurableStreams(sandbox, true),
    await startDurableStreams(sandbox, false),
  ];

  yield createMeasurementRow("Output to an SSE watcher, p50", "ms", await measureOutputLatency(registry, sandbox, []), [
    "≤",
    10,
  ]);
  yield createMeasurementRow(
    "The same through `run --registry`",
    "ms",
    await measureOutputLatency(registry, forwardingSandbox, ["--registry", registry.url]),
    ["≤", 10],
  );
  const runs = await createForEachWriter(createRun), diskStreams = await createForEachWriter(createDiskStream);
  const baselineEndpoints = Array(64).fill(await startBaselineServer(sandbox)), acknowledgedCounts: number[] = [];
  const [rate, diskRate, baselineRate] = await measureAfterWarmUp(
    () => measureAppendRate(runs, acknowledgedCounts),
    () => measureAppendRate(diskStreams),
    () => measureAppendRate(baselineEndpoints),
  );
  for (const [index, { id }] of runs.entries()) {
    const { run } = await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${id}`);
    assert.equal(run.logBytes, acknowledgedCounts[index] * 256);
  }
  const workload = "Synced appends, 64 writers, 256 B", memoryPeerName = "Durable Streams in memory";
  yield createComparisonRow(workload, "/s", rate, "Durable Streams on disk", diskRate, ["≥", 8]);
  yield createComparisonRow(workload, "/s", rate, "bare `Deno.serve`, no disk", baselineRate);
  const [latencyMs, peerLatencyMs] = await measureFanOutLatencies(await createRun(), await createMemoryStream());
  yield createComparisonRow("One run to 1,000 watchers, p99", "ms", latencyMs, memoryPeerName, peerLatencyMs, [
    "≤",
    0.5,
  ]);
  const [replayRate, peerReplayRate] = await measureReplayRates(await createRun(), await createMemoryStream());
  yield createComparisonRow("Replay over SSE", "MB/s", replayRate, memoryPeerName, peerReplayRate, ["≥", 3]);
  const [libraryMs, baselineMs] = await measureWatchOverhead(registry);
  yield createComparisonRow("`watch()` plus `done()`", "ms", libraryMs, "two bare requests", baselineMs, ["≤", 2]);
}
