// Runs `runwatch serve` in a sandbox, and provides an HTTP client and a feed reader for it.
import assert from "node:assert/strict";
import { createParser } from "eventsource-parser";
import type { Sandbox } from "./sandbox.ts";
import { withDeadline } from "./wait.ts";

export interface TestRegistryOptions {
  /** Additional arguments of `serve`. A `--store` option is also passed to `token create`. */
  args?: string[];
  env?: Record<string, string>;
  /** An existing token. Default: a new token for the owner org. */
  token?: string;
}

export interface TestRequestOptions {
  /** The bearer token, or null for no `Authorization` header. Default: `TestRegistry.token`. */
  token?: string | null;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export const SESSIONS_PATH = "/agents/sessions";

/** Starts `serve --port 0`. Disposing of `sandbox` terminates the process. */
export async function startRegistry(sandbox: Sandbox, options: TestRegistryOptions = {}) {
  const registry = new TestRegistry(sandbox, options);
  await registry.start();
  registry.token = options.token ?? await registry.createToken();
  return registry;
}

export class TestRegistry {
  /** The base URL, which ends in /v1. */
  url = "";
  /** The default bearer token of requests. */
  token = "";
  port = 0;
  process!: ReturnType<Sandbox["spawnCli"]>;
  sandbox: Sandbox;
  #options: TestRegistryOptions;

  constructor(sandbox: Sandbox, options: TestRegistryOptions) {
    this.sandbox = sandbox;
    this.#options = options;
  }

  /** The origin of the web page. */
  get origin() {
    return new URL(this.url).origin;
  }

  /** Starts the process. A restart reuses the previous port. */
  async start() {
    const { args = [], env } = this.#options;
    this.process = this.sandbox.spawnCli(["serve", "--port", String(this.port), ...args], { env });
    [, this.url] = await this.process.stdout.waitForText(/^(\S+\/v1)\n/).catch(async (error) => {
      await this.process.stderr.ended;
      throw new Error(`serve did not start: ${this.process.stderr.text}`, { cause: error });
    });
    this.port = Number(new URL(this.url).port);
  }

  /** Sends `signal` to the process and resolves to its exit code. */
  kill(signal: Deno.Signal = "SIGKILL") {
    this.process.child.kill(signal);
    return this.process.waitForExit();
  }

  async restart(signal: Deno.Signal = "SIGKILL") {
    await this.kill(signal);
    await this.start();
  }

  /** Runs `token create` with `args`, and returns the token. */
  createToken(...args: string[]) {
    const { args: serveArgs = [], env } = this.#options;
    const storeArgs = serveArgs.includes("--store") ? serveArgs.slice(serveArgs.indexOf("--store")).slice(0, 2) : [];
    return this.sandbox.runCliOrThrow(["token", "create", ...storeArgs, ...args], { env });
  }

  /** Sends a request to `path` under /v1. A `body` that is not a string or a stream is serialized as JSON. */
  fetch(
    method: string,
    path: string,
    body?: unknown,
    { token = this.token, headers, signal }: TestRequestOptions = {},
  ) {
    return fetch(this.url + path, {
      method,
      signal,
      headers: { ...token && { Authorization: `Bearer ${token}` }, ...headers },
      body: typeof body === "string" || body instanceof ReadableStream ? body : JSON.stringify(body),
    });
  }

  /** Sends a request and returns its status and JSON body. */
  async requestJson(method: string, path: string, body?: unknown, options?: TestRequestOptions) {
    const response = await withDeadline(`${method} ${path}`, this.fetch(method, path, body, options));
    return { status: response.status, body: await response.json(), headers: response.headers };
  }

  /** Sends a request, asserts a 2xx status and returns its JSON body. */
  async requestOrThrow(method: string, path: string, body?: unknown, options?: TestRequestOptions) {
    const reply = await this.requestJson(method, path, body, options);
    assert(reply.status < 300, `${method} ${path} returned ${reply.status}: ${JSON.stringify(reply.body)}`);
    return reply.body;
  }

  /** Registers a run and returns its id. */
  async registerRun(fields: object = {}, options?: TestRequestOptions): Promise<string> {
    return (await this.requestOrThrow("POST", SESSIONS_PATH, { agent: "test", ...fields }, options)).id;
  }

  /** Appends a `log` event with `message` to run `id`. */
  appendLog(id: string, message: string, options?: TestRequestOptions) {
    return this.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/events`, { kind: "log", payload: { message } }, options);
  }

  /** Opens a feed with a `query` such as `root=ID`. Disposing of the sandbox closes it. */
  async openFeed(query = "", options?: TestRequestOptions) {
    const abortController = new AbortController();
    const response = await this.fetch("GET", `${SESSIONS_PATH}/stream?${query}`, undefined, {
      ...options,
      signal: abortController.signal,
    });
    if (!response.ok) assert.fail(`The feed request returned ${response.status}: ${await response.text()}`);
    const feed = new TestFeed(response, abortController);
    this.sandbox.cleanup.defer(() => feed.close());
    return feed;
  }
}

export interface ReceivedFrame {
  event: string;
  id?: string;
  // deno-lint-ignore no-explicit-any
  data: any;
}

/** Collects the frames of a feed. */
export class TestFeed {
  frames: ReceivedFrame[] = [];
  headers: Headers;
  #readTask: Promise<void>;
  #isClosed = false;
  #nextChange = Promise.withResolvers<void>();
  #abortController: AbortController;

  constructor(response: Response, abortController: AbortController) {
    this.headers = response.headers;
    this.#abortController = abortController;
    const parser = createParser({
      onEvent: ({ event, id, data }) => this.frames.push({ event: event!, id, data: JSON.parse(data) }),
    });
    this.#readTask = (async () => {
      try {
        for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
          parser.feed(text);
          this.#nextChange.resolve();
          this.#nextChange = Promise.withResolvers();
        }
      } catch (error) {
        if (error instanceof SyntaxError) throw error; // Any other error is a closed connection.
      } finally {
        this.#isClosed = true;
        this.#nextChange.resolve();
      }
    })();
  }

  get events() {
    return this.frames.filter(({ event }) => event === "event").map(({ data }) => data.event);
  }

  get sessions() {
    return this.frames.filter(({ event }) => event === "session").map(({ data }) => data.session);
  }

  /** The concatenated messages of the `log` events. */
  get text() {
    return this.events.filter(({ kind }) => kind === "log").map(({ payload }) => payload.message).join("");
  }

  /** Resolves to the first truthy result of `predicate`. Rejects if the feed closes first. */
  waitUntil<T>(predicate: (feed: TestFeed) => T) {
    const describeCondition = () => `${predicate} in ${JSON.stringify(this.frames.slice(-5)).slice(-2000)}`;
    return withDeadline(
      describeCondition,
      (async () => {
        for (;; await this.#nextChange.promise) {
          const result = predicate(this);
          if (result) return result;
          assert(!this.#isClosed, `The feed ended without ${describeCondition()}`);
        }
      })(),
    );
  }

  /** Resolves once the connection has closed. */
  async waitForEnd() {
    await withDeadline("the end of the feed", this.#readTask);
    return this;
  }

  close() {
    this.#abortController.abort();
    return this.#readTask;
  }
}
