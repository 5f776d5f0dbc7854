import { type ApiError, JetStreamApiError } from "@nats-io/jetstream";
import { RunwatchError } from "../../model/errors.ts";

/** Causes of an `unavailable` error. None contains a subject, since a subject can contain an org or a token hash. */
export const FAILURE_CAUSES = {
  timeout: "the request timed out; the servers may have no quorum",
  noResponders: "JetStream has no leader",
  disconnected: "no server is connected",
  closed: "the connection is closed",
  full: "its storage limit is reached",
  permission: "the NATS user lacks a permission that docs/cluster.md lists",
} as const;

/** Keyed by the `Error.name` of the NATS client's errors. */
const CAUSES_BY_ERROR_NAME: Record<string, string | undefined> = {
  TimeoutError: FAILURE_CAUSES.timeout,
  NoResponders: FAILURE_CAUSES.noResponders,
  RequestError: FAILURE_CAUSES.closed,
  ClosedConnectionError: FAILURE_CAUSES.closed,
  PermissionViolationError: FAILURE_CAUSES.permission,
};

/** Creates the error for a request that JetStream did not complete because of `cause`. */
export function createUnavailableError(cause: string): RunwatchError {
  const nextStep = cause === FAILURE_CAUSES.full ? "delete runs, or raise the limit in NATS" : "try again shortly";
  return new RunwatchError("unavailable", `The NATS store is unavailable (${cause}); ${nextStep}.`, { cause });
}

/** Creates the error for a publish that JetStream rejected. */
export function createPublishError({ description }: ApiError): RunwatchError {
  // The limits of an account, of a server and of a stream. The last shares its code with every other store failure.
  const isFull = /resource limits exceeded|insufficient (storage )?resources|maximum bytes exceeded/.test(description);
  return createUnavailableError(isFull ? FAILURE_CAUSES.full : description);
}

/** Returns whether `error` reports that a storage limit rejected a publish. */
export function isStorageFullError(error: unknown): boolean {
  return error instanceof RunwatchError && error.cause === FAILURE_CAUSES.full;
}

/** Converts a server or connection error from the NATS client to `unavailable`. Returns any other error unchanged. */
export function toStoreError(error: unknown): unknown {
  let rootCause = error;
  while (rootCause instanceof Error && rootCause.cause instanceof Error) rootCause = rootCause.cause;
  if (!(rootCause instanceof Error)) return error;
  const cause = rootCause instanceof JetStreamApiError ? rootCause.message : CAUSES_BY_ERROR_NAME[rootCause.name];
  return cause ? createUnavailableError(cause) : error;
}
