import { HttpClient } from "./http_client.ts";
import { encodeFeeds } from "./multiplex.ts";
import type { FeedQuery } from "./registry_client.ts";
import { TextClient } from "./text_client.ts";

/** A relay's address, as seen from a browser. Cookies are sent as for any `fetch` call. */
export interface RelayAddress {
  /** The URL at which the chat server has mounted `createRelay`. In a page it may be relative. */
  relay: string;
  /** Additional request headers, such as the chat's own `Authorization`. */
  headers?: Record<string, string>;
}

/** A relay's HTTP API, with one method for each route. Errors are those of {@linkcode HttpClient}. */
export class RelayClient {
  /** The routes that read a session's rendered lines, steps and screen. */
  readonly text: TextClient = new TextClient((root, route, parameters, options) =>
    this.#http.requestJson("GET", `/${route}?${new URLSearchParams([["root", root], ...parameters])}`, options)
  );
  readonly #http: HttpClient;

  constructor({ relay, headers }: RelayAddress) {
    const documentUrl = (globalThis as { document?: { baseURI: string } }).document?.baseURI;
    this.#http = new HttpClient(URL.parse(relay, documentUrl)?.href ?? relay, headers);
  }

  /** The absolute base URL, without trailing slashes. */
  get baseUrl(): string {
    return this.#http.baseUrl;
  }

  /** Opens one SSE response that multiplexes the feeds of `queries`. Aborting `signal` closes it. */
  openFeeds(queries: readonly FeedQuery[], signal: AbortSignal): Promise<Response> {
    return this.#http.openEventStream(`/stream?feeds=${encodeURIComponent(encodeFeeds(queries))}`, signal);
  }

  /** Opens the raw output of session `id`. The caller reads or cancels the response body. */
  openLog(id: string): Promise<Response> {
    return this.#http.openStream(`/log?${new URLSearchParams({ root: id })}`);
  }

  /** Sends a `stop` command to session `id`. Does nothing if `attempt` has already ended. */
  async stopSession(id: string, attempt?: number): Promise<void> {
    await this.#http.requestJson("POST", "/stop", { body: { session: id, attempt } });
  }
}
