import assert from "node:assert/strict";
import { sleep } from "../../src/os/timers.ts";
import type { TestRegistry } from "../../tests/support/registry.ts";
import { connectToPort, openFeed, sendRequest } from "./load.ts";
import { createRunEndpoint } from "./servers.ts";

/** The number of concurrent runs, and of SSE subscribers per run in the benchmarks that have subscribers. */
export const LIVE_RUN_COUNT = 1000, SUBSCRIBERS_PER_RUN = 5;

/** Starts runs that each append 256 bytes per second. Disposal asserts that every subscriber received every append. */
export async function startLiveRuns(registry: TestRegistry, subscriberCount: number): Promise<AsyncDisposable> {
  const connections = new DisposableStack(), writers: Promise<void>[] = [];
  let sentCount = 0, receivedCount = 0, isRunning = true;
  for (let runIndex = 0; runIndex < LIVE_RUN_COUNT; runIndex++) {
    const endpoint = createRunEndpoint(registry, await registry.registerRun());
    for (let subscriberIndex = 0; subscriberIndex < subscriberCount; subscriberIndex++) {
      connections.use(await openFeed(endpoint, (text) => receivedCount += text.split("~").length - 1));
    }
    const connection = connections.use(await connectToPort(endpoint.port));
    const appendRequest = endpoint.encodeAppendRequest("~".padEnd(256, "x")), buffer = new Uint8Array(4096);
    writers.push((async () => {
      for (await sleep(runIndex); isRunning; sentCount++) {
        await Promise.all([sendRequest(connection, appendRequest, buffer), sleep(1000)]);
      }
    })());
  }
  return {
    async [Symbol.asyncDispose](): Promise<void> {
      using _connections = connections;
      isRunning = false;
      await Promise.all(writers);
      await sleep(2000);
      assert.equal(receivedCount, sentCount * subscriberCount);
    },
  };
}
