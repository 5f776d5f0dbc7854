/**
 * Generates HTTP load on raw TCP sockets, because `fetch` uses more CPU per request than the server under test.
 *
 * @module
 */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { sleep } from "../../src/os/timers.ts";
import { toBytes, toText } from "../../src/text/bytes.ts";
import { getQuantile } from "./measure.ts";

/** The pre-encoded HTTP requests for one log on the server at `port`. */
export interface LogEndpoint {
  port: number;
  /** Returns the request that appends `text`. */
  encodeAppendRequest(text: string): Uint8Array;
  /** The request that opens an SSE feed from the first event. */
  feedRequest: Uint8Array;
}

/** Encodes an HTTP/1.1 request. */
export function encodeHttpRequest(
  port: number,
  methodAndPath: string,
  headers: Record<string, string>,
  body = "",
): Uint8Array {
  const allHeaders = { Host: `127.0.0.1:${port}`, ...headers, ...body && { "Content-Length": body.length } };
  return toBytes(
    `${methodAndPath} HTTP/1.1\r\n${
      Object.entries(allHeaders).map((pair) => `${pair.join(": ")}\r\n`).join("")
    }\r\n${body}`,
  );
}

/** Connects to `port` on loopback, with `TCP_NODELAY`. */
export async function connectToPort(port: number): Promise<Deno.TcpConn> {
  const connection = await Deno.connect({ hostname: "127.0.0.1", port });
  connection.setNoDelay(true);
  return connection;
}

/** Writes the request in `bytes`, reads the complete response through `buffer`, and asserts a 2xx status. */
export async function sendRequest(connection: Deno.Conn, bytes: Uint8Array, buffer: Uint8Array): Promise<void> {
  for (let offset = 0; offset < bytes.length;) offset += await connection.write(bytes.subarray(offset));
  for (let response = "";;) {
    response += toText(buffer.subarray(0, (await connection.read(buffer))!));
    const bodyOffset = response.indexOf("\r\n\r\n") + 4;
    if (bodyOffset < 4) continue;
    assert(response[9] === "2", response);
    const length = Number(/content-length: (\d+)/i.exec(response)?.[1] ?? 0);
    if (
      /transfer-encoding: chunked/i.test(response)
        ? response.endsWith("0\r\n\r\n")
        : response.length - bodyOffset >= length
    ) return;
  }
}

/** Sends 256-byte appends for `seconds`, with one writer per endpoint. Returns the acknowledged count of each. */
export function appendForDuration(endpoints: LogEndpoint[], seconds: number): Promise<number[]> {
  const deadline = performance.now() + seconds * 1000;
  return Promise.all(endpoints.map(async (endpoint) => {
    using connection = await connectToPort(endpoint.port);
    const bytes = endpoint.encodeAppendRequest("x".repeat(256)), buffer = new Uint8Array(4096);
    let count = 0;
    for (; performance.now() < deadline; count++) await sendRequest(connection, bytes, buffer);
    return count;
  }));
}

/** Opens the SSE feed of `endpoint`, and passes each chunk to `onText` until the returned connection is closed. */
export async function openFeed(endpoint: LogEndpoint, onText: (text: string) => void): Promise<Deno.Conn> {
  const connection = await connectToPort(endpoint.port), buffer = new Uint8Array(8192);
  await connection.write(endpoint.feedRequest);
  const responseHead = toText(buffer.subarray(0, (await connection.read(buffer))!));
  assert(responseHead.startsWith("HTTP/1.1 200"), responseHead);
  (async () => {
    for (let length; (length = await connection.read(buffer));) onText(toText(buffer.subarray(0, length)));
  })().catch(() => {});
  return connection;
}

/** The subscribers of one log. Disposal disconnects them. */
export interface FanOut extends Disposable {
  /** Appends 20 times, and returns the p99 latency in milliseconds from an append to its delivery to a subscriber. */
  measureLatency(): Promise<number>;
}

/** Connects `subscriberCount` subscribers and one writer to `endpoint`. */
export async function openFanOut(endpoint: LogEndpoint, subscriberCount: number): Promise<FanOut> {
  using stack = new DisposableStack();
  const latencies: number[] = [];
  let marker = "none", startTime = 0, appendCount = 0, pendingCount = 0, allReceived = Promise.withResolvers<void>();
  for (let index = 0; index < subscriberCount; index++) {
    stack.use(
      await openFeed(endpoint, (text) => {
        if (!text.includes(marker)) return;
        latencies.push(performance.now() - startTime);
        if (--pendingCount === 0) allReceived.resolve();
      }),
    );
  }
  const writer = stack.use(await connectToPort(endpoint.port)), connections = stack.move();
  return {
    async measureLatency(): Promise<number> {
      latencies.length = 0;
      for (let index = 0; index < 20; index++) {
        await sleep(50);
        [marker, pendingCount, allReceived] = [`<${appendCount++}>`, subscriberCount, Promise.withResolvers()];
        startTime = performance.now();
        await Promise.all([
          sendRequest(writer, endpoint.encodeAppendRequest(marker.padEnd(256, "x")), new Uint8Array(4096)),
          allReceived.promise,
        ]);
      }
      return getQuantile(latencies, 0.99);
    },
    [Symbol.dispose]: () => connections.dispose(),
  };
}

/** Reads the feed of `endpoint` from the start until `endMarker`, and returns the number of bytes read. */
export async function replayFeed(endpoint: LogEndpoint, endMarker: string): Promise<number> {
  using connection = await connectToPort(endpoint.port);
  await connection.write(endpoint.feedRequest);
  const buffer = Buffer.alloc(1 << 20);
  for (let totalBytes = 0;;) {
    const length = (await connection.read(buffer.subarray(64)))!;
    totalBytes += length;
    // Searching every byte would make this client slower than the server. Less than 1 KiB follows the marker.
    if (buffer.subarray(Math.max(0, length - 1024), 64 + length).includes(endMarker)) return totalBytes;
    buffer.copyWithin(0, length, length + 64);
  }
}
