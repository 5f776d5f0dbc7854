import { RegistryError } from "../../client/registry_error.ts";
import type { ErrorLogger } from "../logger.ts";

/** The registry's error statuses that the relay forwards, with the relay's own messages. Any other becomes 502. */
const STATUS_MESSAGES: Record<number, string> = {
  400: "the registry rejected the request as malformed",
  401: "the registry did not accept the credential",
  402: "the registry requires payment",
  403: "this action is not permitted for this run",
  404: "there is no such run",
  429: "too many requests",
};

/** An error response that originates in the relay. Its message is sent to the browser. */
export class RelayHttpError extends Error {
  readonly status: number;

  constructor(status: number, message: string = STATUS_MESSAGES[status]) {
    super(message);
    this.status = status;
  }
}

/** Returns the response status for `error`. Logs an upstream or host error, unless `clientSignal` has aborted. */
export function getResponseStatus(error: unknown, clientSignal: AbortSignal, logError: ErrorLogger): number {
  if (error instanceof RelayHttpError) return error.status;
  if (!clientSignal.aborted) logError("Cannot relay a request", error);
  if (!(error instanceof RegistryError)) return 500;
  return error.status && error.status in STATUS_MESSAGES ? error.status : 502;
}

/** Returns the response for `error`. It contains no text from the registry or from the host's `credential` callback. */
export function toErrorResponse(error: unknown, clientSignal: AbortSignal, logError: ErrorLogger): Response {
  const status = getResponseStatus(error, clientSignal, logError);
  const defaultMessage = status === 500 ? "the relay failed" : "the registry cannot be reached";
  const message = error instanceof RelayHttpError ? error.message : STATUS_MESSAGES[status] ?? defaultMessage;
  return Response.json({ error: message }, { status });
}

/**
 * Forwards `source` with back-pressure, and aborts `upstream` when the browser disconnects. An error in `source` closes
 * the body normally: clients detect the end of a run from its frames, and the host need not handle a stream error.
 */
export function createRelayedBody(
  source: ReadableStream<Uint8Array>,
  upstream: AbortController,
): ReadableStream<Uint8Array> {
  const reader = source.getReader();
  let isCancelled = false;
  upstream.signal.addEventListener("abort", () => reader.cancel().catch(() => {}));
  return new ReadableStream({
    async pull(controller) {
      const chunk = await reader.read().then(({ value }) => value, () => undefined);
      if (isCancelled) return;
      if (chunk) controller.enqueue(chunk);
      else controller.close();
    },
    cancel() {
      isCancelled = true;
      upstream.abort();
    },
  });
}

/** Creates an SSE response whose headers disable buffering in proxies and compression middleware. */
export function createEventStreamResponse(body: ReadableStream<Uint8Array>): Response {
  return new Response(body, {
    headers: {
      "Content-Type": "text/event-stream",
      "Cache-Control": "no-cache, no-transform",
      "Content-Encoding": "identity",
      "X-Accel-Buffering": "no",
    },
  });
}
