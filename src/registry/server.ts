import { getErrorMessage, RunwatchError } from "../model/errors.ts";
import { withTimeout } from "../os/timers.ts";
import { Quotas } from "./access/quota.ts";
import { StorageLimits } from "./access/storage_limits.ts";
import { createApp } from "./app.ts";
import { FeedManager } from "./feed/feed_manager.ts";
import { type HttpServer, type ListenAddress, startHttpServer } from "./http_server.ts";
import { InputAudit } from "./input/input_audit.ts";
import { InputRouter } from "./input/input_router.ts";
import { RegistryMetrics } from "./metrics.ts";
import { runReaper } from "./reaper.ts";
import type { RegistryContext, RegistryServerOptions } from "./registry_context.ts";
import { rejectTimedOutBodies } from "./request_body.ts";
import { RunCache } from "./text/run_cache.ts";

/** A listening registry. Disposal shuts it down gracefully, and does not close its store. */
export interface RunningRegistry extends AsyncDisposable {
  /** The base URL, which ends in `/v1`. */
  url: string;
}

/** The time that a shutdown waits for pending requests and stalled downloads. */
const DRAIN_TIMEOUT_MS = 5000;

/** The memory for the line indexes and the screens of recently read runs. */
const LINE_INDEX_CACHE_BYTES = 128 << 20, SCREEN_CACHE_BYTES = 64 << 20;

/**
 * Starts a registry.
 *
 * @throws {RunwatchError} `refused`, if it cannot listen on `hostname` and `port`.
 */
export async function startRegistry(options: RegistryServerOptions, address: ListenAddress): Promise<RunningRegistry> {
  const { hostname, port, tls } = address;
  const quotas = new Quotas();
  const feeds = new FeedManager(options.store, quotas, options.logError);
  const metrics = new RegistryMetrics();
  const registry: RegistryContext = {
    ...options,
    feeds,
    inputRouter: options.inputBus && new InputRouter(options.store, options.inputBus),
    inputAudit: new InputAudit(options.store),
    quotas,
    storageLimits: new StorageLimits(options.store, options),
    metrics,
    lineIndexes: new RunCache(LINE_INDEX_CACHE_BYTES),
    screens: new RunCache(SCREEN_CACHE_BYTES),
    pollCancellers: new Set(),
    isDraining: false,
  };
  const app = createApp(registry);
  let server: HttpServer;
  try {
    server = await startHttpServer(address, app, options.logError);
  } catch (cause) {
    feeds[Symbol.dispose]();
    const flagNames = `${tls ? "--cert, --key, " : ""}--host and --port`;
    const message = (cause as NodeJS.ErrnoException).code === "EADDRINUSE"
      ? `Port ${port} on ${hostname} is in use; stop the process that listens on it, or set another --port.`
      : `Cannot listen on ${hostname} port ${port}: ${getErrorMessage(cause)}. Check ${flagNames}.`;
    throw new RunwatchError("refused", message, { cause });
  }
  const bodyTimeoutInterval = setInterval(rejectTimedOutBodies, 1000);
  const reaperController = new AbortController();
  const reaperTask = runReaper(registry, reaperController.signal);
  const clientHost = { "0.0.0.0": "127.0.0.1", "::": "::1" }[hostname] ?? hostname;
  const urlHost = clientHost.includes(":") ? `[${clientHost}]` : clientHost;
  return {
    url: `${tls ? "https" : "http"}://${urlHost}:${server.port}/v1`,
    async [Symbol.asyncDispose](): Promise<void> {
      registry.isDraining = true;
      reaperController.abort();
      registry.lineIndexes[Symbol.dispose]();
      clearInterval(bodyTimeoutInterval);
      feeds[Symbol.dispose]();
      registry.inputRouter?.[Symbol.dispose]();
      for (const cancelPoll of registry.pollCancellers) cancelPoll();
      await withTimeout(DRAIN_TIMEOUT_MS, Promise.all([server.shutDown(), reaperTask]));
    },
  };
}
