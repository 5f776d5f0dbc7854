// The behaviour suite runs twice: against mod.ts under Deno and, bundled, against the packed library under Node.
// Its files therefore use no Deno API.
import assert from "node:assert/strict";
import { createWatch, follow } from "@runwatch/runwatch";
import { FaultProxy } from "../../support/fault_proxy.ts";
import { waitUntil, withDeadline } from "../../support/wait.ts";
import { HanzoRegistry } from "./hanzo_registry.ts";
import { MockClock } from "./mock_clock.ts";

/** A running registry, and the argv that runs chat_process.mjs on the runtime under test. */
export interface RegistryFixture {
  url: string;
  token: string;
  readToken: string;
  otherOrgToken: string;
  chatProcessArgv: string[];
}

/** A `timeoutMs` above the test deadline, so that a call that wrongly waits for it fails the test. */
export const LONG_TIMEOUT_MS = 600_000;

export const testCases: { name: string; usesMockClock: boolean; runTest(fixture: RegistryFixture): Promise<void> }[] =
  [];

/** Registers a test case. */
export function test(name: string, body: (t: TestContext) => Promise<void>, usesMockClock = false) {
  testCases.push({
    name,
    usesMockClock,
    async runTest(fixture) {
      const t = new TestContext(fixture, await FaultProxy.start(fixture.url));
      try {
        await withDeadline(() => `the test to end. Log lines: ${t.logLines.join("\n")}`, body(t));
      } finally {
        for (const callback of t.cleanupCallbacks) callback();
      }
    },
  });
}

/** Registers a test case in which the library's timers fire only when `clock` is advanced. */
export function testWithMockClock(name: string, body: (t: TestContext, clock: MockClock) => Promise<void>) {
  test(name, (t) => {
    const clock = new MockClock();
    t.cleanupCallbacks.unshift(() => clock[Symbol.dispose]());
    return body(t, clock);
  }, true);
}

/** Concatenates the output text of `updates`, with steps as `<step: message>` and gaps as `<gap size>`. */
export function renderUpdates(updates) {
  return updates.map((update) =>
    ({ output: update.text, step: `<${update.step}: ${update.message}>`, gap: `<gap ${update.size}>` })[update.type] ??
      ""
  ).join("");
}

/** Reads from `feed` until the rendered updates contain `text`, and returns those updates. */
export async function readUntilText(feed, text: string) {
  const updates = [];
  while (!renderUpdates(updates).includes(text)) {
    const { done, value } = await withDeadline(`"${text}" in the feed`, feed.next());
    assert(!done, `The feed ended without "${text}"`);
    updates.push(value);
  }
  return updates;
}

export class TestContext {
  logLines: string[] = [];
  logger = { warn: (line: string) => this.logLines.push(line) };
  cleanupCallbacks: (() => void)[] = [];
  fixture: RegistryFixture;
  proxy: FaultProxy;

  constructor(fixture: RegistryFixture, proxy: FaultProxy) {
    this.fixture = fixture;
    this.proxy = proxy;
    this.cleanupCallbacks.push(() => proxy.close());
  }

  /** Calls `createWatch` with the proxy as its registry. */
  createWatch(options = {}) {
    const { proxy, fixture, logger } = this;
    return createWatch({ baseUrl: proxy.url, token: fixture.token, logger, timeoutMs: LONG_TIMEOUT_MS, ...options });
  }

  /** Opens a watched run, retrying while the circuit breaker is open. */
  openRun(options = {}) {
    return waitUntil("a watched run", async () => {
      const run = await this.createWatch(options)("box");
      return run.session ? run : undefined;
    });
  }

  /** Follows a run, bypassing the proxy unless `options` sets `baseUrl` or `relay`. */
  followRun(session: string, options = {}) {
    const controller = new AbortController();
    this.cleanupCallbacks.push(() => controller.abort());
    return follow({
      baseUrl: this.fixture.url,
      token: this.fixture.token,
      session,
      signal: controller.signal,
      ...options,
    });
  }

  /** Follows a run until it ends. Returns its updates, rendered text and final state. */
  async waitForResult(session: string, options = {}) {
    const updates = await Array.fromAsync(this.followRun(session, options));
    const { run } = updates.findLast(({ type }) => type === "status");
    return { updates, text: renderUpdates(updates), run, status: run.status };
  }

  /** Waits until the log of a run has `byteCount` offsets, and returns its bytes. */
  async waitForLog(session: string, byteCount: number) {
    await waitUntil(
      "the log",
      async () => (await this.requestSessions("GET", `/${session}`)).run.logBytes >= byteCount,
    );
    const headers = { Authorization: `Bearer ${this.fixture.token}` };
    return (await fetch(`${this.fixture.url}/agents/sessions/${session}/log`, { headers })).bytes();
  }

  /** Sends a request for `path` under the sessions route, bypassing the proxy. */
  async requestSessions(method: string, path: string, body?: unknown) {
    const headers = { Authorization: `Bearer ${this.fixture.token}`, "Content-Type": "application/json" };
    const response = await fetch(`${this.fixture.url}/agents/sessions${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    const reply = await response.json();
    assert(response.ok, JSON.stringify(reply));
    return reply;
  }

  /** Starts a mock Hanzo registry and makes it the proxy's target. */
  async startHanzoRegistry() {
    const registry = await HanzoRegistry.start();
    this.cleanupCallbacks.push(() => registry.close());
    this.proxy.targetUrl = registry.url;
    return registry;
  }

  assertLogged(pattern: RegExp) {
    assert(this.logLines.some((line) => pattern.test(line)), `${pattern} is not in ${JSON.stringify(this.logLines)}`);
  }
}

export const isCreateRequest = ({ method, path }) => method === "POST" && path === "/agents/sessions";
export const isAppendRequest = ({ method, path }) => method === "POST" && /\/(events$|log\?)/.test(path);
export const isCloseRequest = ({ method }) => method === "PATCH";
export const isFeedRequest = ({ path }) => path.startsWith("/agents/sessions/stream");
