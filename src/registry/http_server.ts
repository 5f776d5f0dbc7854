/**
 * The registry's listener. It uses `node:http`, because `Deno.serve` holds 50 KB of native memory for each open
 * streaming response, which is several times the rest of a feed's cost.
 *
 * @module
 */
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { createSecureServer, type ServerHttp2Session } from "node:http2";
import type { AddressInfo } from "node:net";
import { HttpError } from "./http_error.ts";
import { type HttpReply, type NodeResponse, sendReply } from "./http_reply.ts";
import { HttpRequest, type NodeRequest } from "./http_request.ts";

/** The socket address and TLS configuration of a registry. */
export interface ListenAddress {
  hostname: string;
  port: number;
  /** The certificate and private key, in PEM format. */
  tls?: { cert: string; key: string };
}

/** Returns the reply to `request`. */
export type RequestHandler = (request: HttpRequest) => HttpReply | Promise<HttpReply>;

/** A listening HTTP server. */
export interface HttpServer {
  port: number;
  /** Stops listening, closes each connection once it is idle, and resolves when all are closed. */
  shutDown(): Promise<void>;
}

/**
 * Connections have no timeouts. A server that closes an idle connection races with the client or proxy that reuses it,
 * and `./request_body.ts` limits the time for a body.
 */
const HTTP1_OPTIONS = { keepAliveTimeout: 0, headersTimeout: 0, requestTimeout: 0, maxHeaderSize: 64 << 10 };

/** The flow-control window of an HTTP/2 upload. The default allows only 64 KiB per round trip. */
const HTTP2_WINDOW_BYTES = 1 << 20;

const HTTP2_OPTIONS = {
  allowHTTP1: true,
  noDelay: true,
  settings: { initialWindowSize: HTTP2_WINDOW_BYTES, maxConcurrentStreams: 200 },
  // In megabytes. The default of 10 would refuse new streams on a connection that has a few stalled feeds.
  maxSessionMemory: 256,
};

const LISTEN_BACKLOG = 4096;

/** The time that a client has to finish sending a body after the reply to its request. */
const DISCARD_TIMEOUT_MS = 500;

/** The interval at which a shutdown closes the connections that have become idle. */
const IDLE_CHECK_INTERVAL_MS = 10;

/** Serves HTTP/1.1 on `address`, and with TLS also HTTP/2. Rejects with a Node.js error if it cannot listen. */
export async function startHttpServer(
  address: ListenAddress,
  handleRequest: RequestHandler,
  logError: (error: unknown) => void,
): Promise<HttpServer> {
  const { hostname, port, tls } = address;
  const listener = async (incoming: NodeRequest, outgoing: NodeResponse): Promise<void> => {
    try {
      const request = HttpRequest.parse(incoming, outgoing);
      const reply = request ? await handleRequest(request) : new HttpError(400, "malformed request target").toReply();
      sendReply(outgoing, reply);
      if (!incoming.complete) discardBody(incoming);
    } catch (error) {
      logError(error);
      outgoing.destroy();
    }
  };
  const server = tls
    ? createSecureServer({ ...tls, ...HTTP2_OPTIONS }, listener)
    : createServer({ requireHostHeader: false }, listener);
  Object.assign(server, HTTP1_OPTIONS);
  const sessions = new Set<ServerHttp2Session>();
  server.on("session", (session: ServerHttp2Session) => {
    session.setLocalWindowSize(HTTP2_WINDOW_BYTES);
    sessions.add(session.once("close", () => sessions.delete(session)));
  });
  await once(server.listen({ host: hostname, port, backlog: LISTEN_BACKLOG }), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    async shutDown(): Promise<void> {
      const idleCheck = setInterval(() => (server as Server).closeIdleConnections(), IDLE_CHECK_INTERVAL_MS);
      for (const session of sessions) session.close();
      await new Promise((resolve) => server.close(resolve));
      clearInterval(idleCheck);
    },
  };
}

/** Discards the rest of a request body. Closing the connection immediately could make the client miss the reply. */
function discardBody(incoming: NodeRequest): void {
  const { socket } = incoming.resume();
  setTimeout(() => incoming.complete || socket.destroy(), DISCARD_TIMEOUT_MS).unref();
}
