import { STATUS_CODES } from "node:http";
import { type ErrorKind, RunwatchError } from "../model/errors.ts";
import type { ErrorReply } from "../model/wire.ts";
import type { HttpReply } from "./http_reply.ts";
import { createJsonReply } from "./json_text.ts";

const STATUS_BY_ERROR_KIND: Partial<Record<ErrorKind, number>> = { usage: 400, "not-found": 404, refused: 409 };
const ERROR_CODE_BY_STATUS: Record<number, string> = { 401: "unauthorized", 403: "forbidden" };
const HEADERS_BY_STATUS: Record<number, HttpReply["headers"]> = {
  401: { "WWW-Authenticate": "Bearer" },
  429: { "Retry-After": "1" },
  503: { "Retry-After": "1" },
};

/** An error with an HTTP status. Its `message` is sent to the client. */
export class HttpError extends Error {
  override name = "HttpError";
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }

  /** Converts an expected `error` to an `HttpError`. Returns undefined for a programming error. */
  static fromError(error: unknown): HttpError | undefined {
    if (error instanceof RunwatchError) return new HttpError(STATUS_BY_ERROR_KIND[error.kind] ?? 503, error.message);
    return error instanceof HttpError ? error : undefined;
  }

  /** Creates the reply. Its body has the properties of both of the protocol's error formats. */
  toReply(): HttpReply {
    const { status, message } = this;
    const body: ErrorReply = {
      type: "about:blank",
      title: STATUS_CODES[status]!,
      status,
      detail: message,
      error: message,
      code: ERROR_CODE_BY_STATUS[status],
    };
    const reply = createJsonReply(body, status);
    return { ...reply, headers: { ...reply.headers, ...HEADERS_BY_STATUS[status] } };
  }
}

/** Creates the 404 error for a run that does not exist or that the principal cannot access. */
export function createSessionNotFoundError(): HttpError {
  return new HttpError(404, "session not found");
}
