import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import type { Http2ServerRequest } from "node:http2";
import type { Readable } from "node:stream";
import type { TLSSocket } from "node:tls";
import { isOutputClosed, type NodeResponse } from "./http_reply.ts";

/** The Node.js object of an HTTP/1 or HTTP/2 request. */
export type NodeRequest = IncomingMessage | Http2ServerRequest;

/** An HTTP/1 or HTTP/2 request. It wraps the Node.js objects, because web `Request` objects are slow to create. */
export class HttpRequest {
  readonly method: string;
  /** The percent-encoded path, without dot segments. */
  readonly path: string;
  readonly #url: URL;
  readonly #incoming: NodeRequest;
  readonly #outgoing: NodeResponse;
  #signal?: AbortSignal;

  /** Returns undefined if the request target is neither a path nor a URL. */
  static parse(incoming: NodeRequest, outgoing: NodeResponse): HttpRequest | undefined {
    const target = incoming.url ?? "";
    const url = URL.parse(target.startsWith("/") ? `http://localhost${target}` : target);
    return url ? new HttpRequest(url, incoming, outgoing) : undefined;
  }

  private constructor(url: URL, incoming: NodeRequest, outgoing: NodeResponse) {
    this.method = incoming.method!;
    this.path = url.pathname;
    this.#url = url;
    this.#incoming = incoming;
    this.#outgoing = outgoing;
  }

  /** The host and port that the client addressed. An HTTP/1.0 health check may name none. */
  get host(): string {
    return this.getHeader("host") ?? this.getHeader(":authority") ?? "localhost";
  }

  /** The origin that the client addressed. */
  get origin(): string {
    const { encrypted } = this.#incoming.socket as Partial<TLSSocket>;
    return new URL(`${encrypted ? "https" : "http"}://${this.host}`).origin;
  }

  get searchParams(): URLSearchParams {
    return this.#url.searchParams;
  }

  get body(): Readable {
    return this.#incoming;
  }

  /** Aborts when the client disconnects or the reply has been sent. */
  get signal(): AbortSignal {
    if (this.#signal) return this.#signal;
    const controller = new AbortController();
    if (isOutputClosed(this.#outgoing)) controller.abort();
    else this.#outgoing.once("close", () => controller.abort());
    return this.#signal = controller.signal;
  }

  getHeader(name: Lowercase<string>): string | undefined {
    // Only the value of `set-cookie` is an array.
    return (this.#incoming.headers as IncomingHttpHeaders)[name] as string | undefined;
  }
}
