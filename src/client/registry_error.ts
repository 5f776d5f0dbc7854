import { getErrorMessage } from "../model/errors.ts";

/** The category of a failed request. */
export type FailureKind =
  /** The connection failed, broke or timed out. The server may or may not have executed the request. */
  | "network"
  /** A 5xx status, or a response that violates the protocol, such as a gateway's HTML page. */
  | "server"
  /** A 4xx status, or options from which no request can be built. It does not indicate an unhealthy registry. */
  | "client";

/** A failed request to a registry or a relay. Its message states the cause and never contains the token. */
export class RegistryError extends Error {
  /** Always `"RegistryError"`. */
  override name = "RegistryError";
  /** The category of the failure. */
  readonly kind: FailureKind;
  /** The HTTP status, if a response was received. */
  readonly status: number | undefined;
  /** The error message in the response body, if it has one. */
  readonly reason: string | undefined;

  /** Creates an error of the category `kind`. */
  constructor(kind: FailureKind, message: string, details: { status?: number; reason?: string; cause?: unknown } = {}) {
    super(message, { cause: details.cause });
    this.kind = kind;
    this.status = details.status;
    this.reason = details.reason;
  }

  /** True if a retry of the same request may succeed. */
  get transient(): boolean {
    return this.kind !== "client" || this.status === 408 || this.status === 429;
  }
}

/** Creates the error for a response from `baseUrl` whose `status` is not 2xx. */
export function createHttpError(baseUrl: string, status: number, reason?: string): RegistryError {
  const kind = status >= 400 && status < 500 ? "client" : "server";
  return new RegistryError(kind, `${baseUrl} answered ${status}${reason ? `: ${reason}` : ""}`, { status, reason });
}

/** Creates the error for a failed or broken connection. `fetch` reports the system error as the innermost cause. */
export function createNetworkError(baseUrl: string, error: unknown): RegistryError {
  let cause = error as { cause?: unknown; code?: string };
  while (cause?.cause instanceof Error) cause = cause.cause;
  const detail = getErrorMessage(cause) || cause.code;
  return new RegistryError("network", `the connection to ${baseUrl} failed: ${detail}`, { cause: error });
}

/** Returns whether `error` is a request failure that can be retried. */
export function isTransient(error: unknown): error is RegistryError {
  return error instanceof RegistryError && error.transient;
}

/** Returns the HTTP status of `error`, or undefined if it has none. */
export function getHttpStatus(error: unknown): number | undefined {
  return error instanceof RegistryError ? error.status : undefined;
}
