import { concatBytes, toText } from "../text/bytes.ts";
import { HttpError } from "./http_error.ts";
import type { HttpRequest } from "./http_request.ts";

/** The maximum nesting depth of arrays and objects in a request body. */
const MAX_BODY_DEPTH = 64;

/** The timeout for receiving a complete request body. */
const BODY_TIMEOUT_MS = 30_000;

/**
 * The deadline of each pending body read, keyed by its reject function, in deadline order. One timer per read would
 * slow every append.
 */
const readDeadlines = new Map<(error: HttpError) => void, number>();

/** Rejects with HTTP 408 each body read whose deadline has passed. Call it once per second. */
export function rejectTimedOutBodies(): void {
  for (const [rejectRead, deadline] of readDeadlines) {
    if (deadline > performance.now()) break;
    rejectRead(new HttpError(408, `the body was not received within ${BODY_TIMEOUT_MS / 1000} seconds`));
  }
}

/**
 * Parses the `chunks` of a body as a JSON object. An empty body yields an empty object.
 *
 * @throws {HttpError} 400, if the body is malformed.
 */
export function parseJsonBody(chunks: Uint8Array[]): object {
  const text = toText(chunks.length === 1 ? chunks[0] : concatBytes(chunks)).replace(/^\ufeff/, "");
  let value: unknown;
  try {
    value = text.trim() === "" ? {} : JSON.parse(text);
  } catch {
    throw new HttpError(400, "the body must be valid JSON");
  }
  if (typeof value !== "object" || !value || Array.isArray(value)) {
    throw new HttpError(400, "the body must be a JSON object");
  }
  if (!isWithinDepth(value, MAX_BODY_DEPTH)) {
    throw new HttpError(400, `the body is nested more than ${MAX_BODY_DEPTH} levels deep`);
  }
  return value;
}

/**
 * Reads the body of `request`. `reserveBytes` is called before bytes are buffered, and throws to reject the request.
 *
 * @throws {HttpError} 400 if the body is truncated, 408 if it times out, and 413 if it exceeds `maxBytes`.
 */
export function readBodyChunks(
  request: HttpRequest,
  maxBytes: number,
  reserveBytes: (byteCount: number) => void,
): Uint8Array[] | Promise<Uint8Array[]> {
  const stream = request.body, contentLength = request.getHeader("content-length");
  if (Number(contentLength) > maxBytes) throw createBodyTooLargeError(maxBytes);
  if (contentLength !== undefined) reserveBytes(Number(contentLength));
  // A small body has usually arrived, and needs no deadline. V8 retains a deleted `readDeadlines` entry, and with it
  // the whole request, until the next major collection.
  if (stream.readableLength > 0 && stream.readableLength === Number(contentLength) && !stream.destroyed) {
    return [stream.read(stream.readableLength)];
  }
  return new Promise((resolve, reject) => {
    const chunks: Uint8Array[] = [];
    let byteCount = 0;
    const failRead = (error: unknown): void => {
      if (!readDeadlines.delete(failRead)) return;
      stream.off("data", addChunk);
      reject(error);
    };
    const addChunk = (chunk: Uint8Array): void => {
      try {
        if ((byteCount += chunk.length) > maxBytes) throw createBodyTooLargeError(maxBytes);
        if (contentLength === undefined) reserveBytes(chunk.length);
        chunks.push(chunk);
      } catch (error) {
        failRead(error);
      }
    };
    const handleDisconnection = (): void => {
      if (readDeadlines.has(failRead)) failRead(new HttpError(400, "the connection closed before the end of the body"));
    };
    readDeadlines.set(failRead, performance.now() + BODY_TIMEOUT_MS);
    if (stream.destroyed) return handleDisconnection();
    // An HTTP/2 request that the client resets also emits `end`, after `aborted`.
    stream.on("data", addChunk).on("aborted", handleDisconnection).on("close", handleDisconnection).on("end", () => {
      if (byteCount < Number(contentLength)) return handleDisconnection();
      readDeadlines.delete(failRead);
      // The listeners outlive the request until the next major collection, so they must not retain its chunks.
      resolve(chunks.splice(0));
    });
  });
}

function createBodyTooLargeError(maxBytes: number): HttpError {
  return new HttpError(413, `body too large: the limit is ${maxBytes} bytes`);
}

function isWithinDepth(value: unknown, maxDepth: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return maxDepth > 0 && Object.values(value).every((child) => isWithinDepth(child, maxDepth - 1));
}
