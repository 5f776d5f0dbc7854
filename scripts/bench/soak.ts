import { sleep } from "../../src/os/timers.ts";
import { parseDuration } from "../../src/text/units.ts";
import { startRegistry } from "../../tests/support/registry.ts";
import { Sandbox } from "../../tests/support/sandbox.ts";
import { LIVE_RUN_COUNT, startLiveRuns, SUBSCRIBERS_PER_RUN } from "./live_runs.ts";
import { openFeed } from "./load.ts";
import { createMeasurementRow, formatNumber, readMemoryMb, type ResultRow } from "./measure.ts";
import { startBaselineServer } from "./servers.ts";

/** Returns the resident memory in MB of the baseline server with one open response per subscriber. */
async function measureBaselineMemory(): Promise<number> {
  await using sandbox = new Sandbox();
  using feeds = new DisposableStack();
  const server = await startBaselineServer(sandbox);
  for (let i = 0; i < LIVE_RUN_COUNT * SUBSCRIBERS_PER_RUN; i++) feeds.use(await openFeed(server, () => {}));
  return readMemoryMb(server.pid, "Rss");
}

/** Benchmarks a registry's resident memory over time, with live runs and subscribers. */
export default async function* (): AsyncGenerator<ResultRow> {
  const baselineMb = await measureBaselineMemory();
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox), durationMs = parseDuration(Deno.env.get("BENCH_SOAK") ?? "10m");
  await using _liveRuns = await startLiveRuns(registry, SUBSCRIBERS_PER_RUN);
  for (const [startFraction, endFraction] of [[0, 0.2], [0.2, 0.6], [0.6, 1]]) {
    await sleep(durationMs * (endFraction - startFraction));
    const workload = `Registry, 1,000 live runs and 5,000 watchers, resident after ${
      Math.round(durationMs * endFraction / 1000)
    } s`;
    yield {
      ...createMeasurementRow(workload, "MB", readMemoryMb(registry.process.child.pid, "Rss"), ["≤", 250]),
      Peer: `bare \`Deno.serve\`, 5,000 idle streams: ${formatNumber(baselineMb, "MB")}`,
    };
  }
}
