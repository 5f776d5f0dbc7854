import { Buffer } from "node:buffer";
import { ServerResponse } from "node:http";
import type { Http2ServerResponse } from "node:http2";
import type { Writable } from "node:stream";

/** The Node.js object of an HTTP/1 or HTTP/2 response. */
export type NodeResponse = ServerResponse | Http2ServerResponse;

/** Writes a response body to `output` and ends it, unless `output` closes first. It must be called exactly once. */
export type BodyWriter = (output: Writable) => void;

/** An HTTP response that has not been sent yet. */
export interface HttpReply {
  status: number;
  headers: Readonly<Record<string, string>>;
  body?: string | BodyWriter;
}

/** Sends `reply`. The body is omitted if the request's method is HEAD. */
export function sendReply(outgoing: NodeResponse, { status, headers, body }: HttpReply): void {
  // The two types have incompatible overloads of the methods that are used here.
  const response = outgoing as ServerResponse;
  if (body === undefined) return void response.writeHead(status, headers).end();
  if (typeof body === "string") {
    // Without `writeHead`, Deno writes the head and the body to the socket in one call, bypassing its stream buffers.
    response.statusCode = status;
    for (const name in headers) response.setHeader(name, headers[name]);
    response.setHeader("Content-Length", Buffer.byteLength(body));
    return void response.end(body);
  }
  const isHead = response.req.method === "HEAD", isEventStream = headers["Content-Type"] === "text/event-stream";
  // A pipelined response has no socket until the earlier responses have ended.
  const socket = isEventStream && !isHead && outgoing instanceof ServerResponse && outgoing.socket;
  if (socket) {
    // The end of the connection delimits the body, so frames are written directly to the socket. Chunked encoding
    // would cost each subscriber four buffered writes per frame. A truncated SSE frame is detectable without it.
    response.removeHeader("Transfer-Encoding");
    response.writeHead(status, { ...headers, Connection: "close" }).flushHeaders();
    body(socket.once("finish", socket.destroy));
  } else {
    response.writeHead(status, headers);
    if (isHead) response.end();
    body(response);
  }
}

/** Returns whether `output` accepts no more writes. An HTTP/2 response has no `destroyed`, but its `stream` has. */
export function isOutputClosed(output: Writable & { stream?: Writable }): boolean {
  return output.writableEnded || (output.stream ?? output).destroyed;
}
