import type {
  LineSearchQuery,
  LinesQuery,
  LinesReply,
  ScreenReply,
  SearchReply,
  StepsReply,
} from "../model/text_wire.ts";
import type { RequestOptions } from "./http_client.ts";

/** The routes that read a session's rendered output. A registry and a relay serve them with the same parameters. */
export type TextRouteName = "lines" | "search" | "steps" | "screen";

/** A line or a screen in a large log that the registry has not read before takes time proportional to the log. */
const TEXT_TIMEOUT_MS = 300_000;

/** Sends a GET request for `route` of session `id`, and returns the parsed reply. */
export type TextRequester = (
  id: string,
  route: TextRouteName,
  parameters: URLSearchParams,
  options: RequestOptions,
) => Promise<unknown>;

/** Reads sessions' rendered output from a registry or a relay. Not supported by Hanzo. */
export class TextClient {
  readonly #sendRequest: TextRequester;

  constructor(sendRequest: TextRequester) {
    this.#sendRequest = sendRequest;
  }

  /** Returns the lines that `query` selects, and the state of the log's index. */
  getLines(id: string, query: LinesQuery, options?: RequestOptions): Promise<LinesReply> {
    return this.requestRoute(id, "lines", query, options);
  }

  /** Returns one page of the lines that match `query`. */
  searchLines(id: string, query: LineSearchQuery, options?: RequestOptions): Promise<SearchReply> {
    return this.requestRoute(id, "search", query, options);
  }

  /** Returns one page of the steps whose `seq` is greater than `after`. */
  getSteps(id: string, after = 0, options?: RequestOptions): Promise<StepsReply> {
    return this.requestRoute(id, "steps", { after }, options);
  }

  /** Returns the current screen. */
  getScreen(id: string, options?: RequestOptions): Promise<ScreenReply> {
    return this.requestRoute(id, "screen", {}, options);
  }

  /** Returns the reply of `route`. Undefined values of `query` are omitted. */
  requestRoute<Reply>(id: string, route: TextRouteName, query: object, options?: RequestOptions): Promise<Reply> {
    const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined));
    return this.#sendRequest(id, route, parameters, { timeoutMs: TEXT_TIMEOUT_MS, ...options }) as Promise<Reply>;
  }
}
