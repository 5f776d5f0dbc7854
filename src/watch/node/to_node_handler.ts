import type { IncomingMessage, ServerResponse } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";

/** A request, with the properties that Express and its body parsers add. */
type NodeRequest = IncomingMessage & { originalUrl?: string; body?: unknown };

/**
 * Adapts a handler from `createRelay` to `node:http` and Express. It works before and after a body parser, and closes
 * the registry's connection when the client disconnects. The returned function never rejects.
 *
 * @example
 * ```ts
 * import { createServer } from "node:http";
 * import { createRelay } from "@runwatch/runwatch";
 * import { toNodeHandler } from "@runwatch/runwatch/node";
 *
 * const relay = createRelay({ baseUrl: "http://127.0.0.1:7433/v1", credential: () => false });
 * const server = createServer(toNodeHandler(relay)); // Or, in Express: app.use("/runs", toNodeHandler(relay))
 * ```
 */
export function toNodeHandler(
  handleRequest: (request: Request) => Response | Promise<Response>,
): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  return async (request, response) => {
    const controller = new AbortController();
    response.once("close", () => controller.abort());
    if (response.destroyed) return;
    let webRequest: Request | undefined;
    try {
      webRequest = toWebRequest(request, controller.signal);
      const { status, headers, body } = await handleRequest(webRequest);
      response.setHeaders(headers).writeHead(status).flushHeaders();
      await pipeline(body ? Readable.fromWeb(body as Parameters<typeof Readable.fromWeb>[0]) : [], response);
    } catch {
      if (response.headersSent) response.destroy();
      else response.writeHead(webRequest ? 500 : 400).end();
    }
  };
}

function toWebRequest(request: NodeRequest, signal: AbortSignal): Request {
  const headers = new Headers();
  for (const [name, value] of Object.entries(request.headers)) {
    if (!name.startsWith(":")) { for (const item of [value ?? []].flat()) headers.append(name, item); }
  }
  const protocol = "encrypted" in request.socket ? "https" : "http";
  const origin = URL.parse(`${protocol}://${request.headers.host}`)?.origin ?? `${protocol}://localhost`;
  const { method = "GET" } = request;
  const body = method === "GET" || method === "HEAD" ? undefined : getBody(request);
  return new Request(
    origin + (request.originalUrl ?? request.url),
    { method, headers, body, duplex: "half", signal } as RequestInit,
  );
}

/** Returns the request's stream, or what a body parser has made of it. */
function getBody(request: NodeRequest): unknown {
  if (!request.readableEnded) return Readable.toWeb(request);
  const { body } = request;
  return typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body);
}
