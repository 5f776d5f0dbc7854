// A fault-injecting reverse proxy on loopback, for a registry that a test started. Runs under Deno and Node.
import { Buffer } from "node:buffer";
import { EventEmitter, once } from "node:events";
import http from "node:http";
import { withDeadline } from "./wait.ts";

/** The fault to inject into one request. `undefined` forwards the request and its response unchanged. */
export type ProxyFault =
  | undefined
  /** Never responds. */
  | "hang"
  /** Destroys the connection without forwarding the request. */
  | "reset"
  /** Forwards the request, then destroys the connection instead of responding. */
  | "lose-reply"
  /** Responds 200 with an HTML page, as a captive portal does. */
  | "html"
  /** Responds with this HTTP status and the error message "upstream detail". */
  | number
  /** Forwards `cutAfter` body bytes, then ends the response normally if `cleanly`, or else destroys the connection. */
  | { cutAfter: number; cleanly?: boolean };

export interface RecordedRequest {
  method: string;
  /** The request path and query string, relative to the base URL. */
  path: string;
  headers: http.IncomingHttpHeaders;
  body: string;
  /** True once the response has completed or its connection has closed. */
  closed: boolean;
}

export class FaultProxy {
  /** The base URL to give a client. Its path is unique, so that no client confuses two proxies on a reused port. */
  url = "";
  /** The registry's base URL. */
  targetUrl: string;
  /** Selects the fault for each request. Returning a promise delays the request until it resolves. */
  selectFault: (request: RecordedRequest) => ProxyFault | Promise<ProxyFault> = () => undefined;
  requests: RecordedRequest[] = [];
  #changes = new EventEmitter().setMaxListeners(0);
  #basePath = `/${crypto.randomUUID().slice(0, 8)}/v1`;
  #server = http.createServer((request, response) =>
    this.#handleRequest(request, response).catch(() => response.destroy())
  );
  #activeResponses = new Set<http.ServerResponse>();

  private constructor(targetUrl: string) {
    this.targetUrl = targetUrl;
  }

  static async start(targetUrl: string) {
    const proxy = new FaultProxy(targetUrl);
    await once(proxy.#server.listen(0, "127.0.0.1"), "listening");
    proxy.url = `http://127.0.0.1:${(proxy.#server.address() as { port: number }).port}${proxy.#basePath}`;
    return proxy;
  }

  /** Resolves to the first truthy result of `predicate`, which is evaluated whenever a request arrives or closes. */
  waitForRequests<T>(predicate: (requests: RecordedRequest[]) => T) {
    const findResult = async () => {
      for (;;) {
        const result = predicate(this.requests);
        if (result) return result;
        await once(this.#changes, "change");
      }
    };
    return withDeadline(`proxied requests that satisfy ${predicate}`, findResult());
  }

  /** Destroys the connection of every in-flight request. */
  destroyConnections() {
    for (const response of this.#activeResponses) response.destroy();
  }

  close() {
    this.destroyConnections();
    this.#server.close();
    this.#server.closeAllConnections();
  }

  [Symbol.dispose]() {
    this.close();
  }

  async #handleRequest(request: http.IncomingMessage, response: http.ServerResponse) {
    const chunks = [];
    for await (const chunk of request) chunks.push(chunk);
    const body = Buffer.concat(chunks);
    const { method = "GET", headers } = request;
    const recordedRequest = {
      method,
      path: request.url!.slice(this.#basePath.length),
      headers,
      body: body.toString(),
      closed: false,
    };
    this.requests.push(recordedRequest);
    this.#activeResponses.add(response);
    response.on("close", () => {
      recordedRequest.closed = true;
      this.#activeResponses.delete(response);
      this.#changes.emit("change");
    });
    const pendingFault = this.selectFault(recordedRequest);
    this.#changes.emit("change");
    const fault = await pendingFault;
    if (fault === "hang") return;
    if (fault === "reset") return void response.destroy();
    if (fault === "html") return void response.writeHead(200, { "Content-Type": "text/html" }).end("<h1>Sign in</h1>");
    if (typeof fault === "number") return void response.writeHead(fault).end('{"error":"upstream detail"}');

    const { host: _, ...forwardedHeaders } = headers;
    const upstream = http.request(this.targetUrl + recordedRequest.path, {
      method,
      headers: forwardedHeaders,
      agent: false,
    });
    upstream.on("error", () => response.destroy());
    response.on("close", () => upstream.destroy());
    const [upstreamResponse] = await once(upstream.end(body), "response") as [http.IncomingMessage];
    if (fault === "lose-reply") return void response.destroy();
    response.writeHead(upstreamResponse.statusCode!, { "Content-Type": upstreamResponse.headers["content-type"] ?? "" })
      .flushHeaders();
    let remainingBytes = fault?.cutAfter ?? Infinity;
    for await (const chunk of upstreamResponse) {
      await new Promise((resolve) => response.write(chunk.subarray(0, remainingBytes), resolve));
      if ((remainingBytes -= chunk.length) <= 0) return void (fault!.cleanly ? response.end() : response.destroy());
    }
    response.end();
  }
}
