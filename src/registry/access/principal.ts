import type { Run } from "../../model/run.ts";
import type { Store, StoredToken } from "../../store/store.ts";
import { createSessionNotFoundError, HttpError } from "../http_error.ts";
import type { HttpRequest } from "../http_request.ts";
import type { VerifyJwt } from "./jwt.ts";
import { computeSha256, findValidToken, formatOrg, hasExpired, TOKEN_PREFIX } from "./tokens.ts";

/** The authenticated identity of a request. */
export interface Principal extends Pick<StoredToken, "org" | "access" | "input" | "session" | "expiresAt"> {
  /** The hash of the stored token. Undefined for a JWT. */
  tokenHash?: string;
  /** The key under which the principal's quota usage is counted. */
  quotaKey: string;
  /** The default `actor` of the runs and events that the principal creates. */
  actor: string;
}

/** Saves hashing a token for each request. The token is still looked up, so a revocation applies immediately. */
const tokenHashesByHeader = new Map<string, string>();

const MAX_CACHED_HASHES = 4096, MAX_CACHED_HEADER_LENGTH = 64;

/** Returns the hash of `secret`, which is the token in the `Authorization` header `header`. */
function getTokenHash(header: string, secret: string): string {
  if (header.length > MAX_CACHED_HEADER_LENGTH) return computeSha256(secret);
  if (tokenHashesByHeader.size >= MAX_CACHED_HASHES) tokenHashesByHeader.clear();
  return tokenHashesByHeader.getOrInsertComputed(header, () => computeSha256(secret));
}

/**
 * Returns the principal of the bearer token of `request`. `X-Org-Id` selects one of a JWT's orgs, and is ignored for a
 * stored token.
 *
 * @throws {HttpError} 401 if the token is missing or invalid, and 403 if a JWT names no org.
 */
export async function authenticateRequest(
  { store, verifyJwt }: { store: Store; verifyJwt?: VerifyJwt },
  request: HttpRequest,
): Promise<Principal> {
  const header = request.getHeader("authorization") ?? "", secret = /^Bearer +(\S+)$/i.exec(header)?.[1];
  if (!secret) throw new HttpError(401, "a bearer token is required");
  if (verifyJwt && !secret.startsWith(TOKEN_PREFIX)) {
    const { user, defaultOrg, orgs, expiresAt } = await verifyJwt(secret);
    const requestedOrg = request.getHeader("x-org-id") ?? "";
    const org = orgs.includes(requestedOrg) ? requestedOrg : defaultOrg;
    if (org === undefined) throw new HttpError(403, "an org scope is required");
    return { org, access: "write", expiresAt, quotaKey: `user:${user}`, actor: `${org}/${user}` };
  }
  const token = await findValidToken(store, getTokenHash(header, secret));
  if (!token) throw new HttpError(401, "the token is unknown, revoked or expired");
  const { org, access, input, session, expiresAt, hash } = token;
  const actor = `${formatOrg(org)}/${hash.slice(0, 8)}`;
  return { org, access, input, session, expiresAt, tokenHash: hash, quotaKey: hash, actor };
}

/** Returns false if the credential of `principal` has expired or has been revoked since authentication. */
export async function isCredentialValid(store: Store, principal: Principal): Promise<boolean> {
  const { tokenHash } = principal;
  return tokenHash === undefined ? !hasExpired(principal) : await findValidToken(store, tokenHash) !== undefined;
}

/** Creates the 403 error for an operation that the `access` level of `principal` does not permit. */
export function createAccessDeniedError({ access }: Principal): HttpError {
  return new HttpError(403, access === "read" ? "the token is read-only" : "the token is append-only");
}

/** Returns the run whose id a client sent as `requestedId`, whoever may access it. */
export function findRequestedRun(store: Store, requestedId: string): Promise<Run | undefined> | undefined {
  const id = requestedId.trim().toLowerCase();
  return /^[\da-f-]{36}$/.test(id) ? store.getRun(id) : undefined;
}

/** Returns whether `run` exists and `principal` can access it. */
export function canAccessRun({ org, session }: Principal, run: Run | undefined): run is Run {
  return run?.org === org && (session ?? run.id) === run.id;
}

/** Returns the run with `requestedId`, or undefined if it does not exist or `principal` cannot access it. */
export async function findAccessibleRun(
  store: Store,
  principal: Principal,
  requestedId: string,
): Promise<Run | undefined> {
  const run = await findRequestedRun(store, requestedId);
  return canAccessRun(principal, run) ? run : undefined;
}

/**
 * Returns the result of {@linkcode findAccessibleRun}.
 *
 * @throws {HttpError} 404, if the run does not exist or `principal` cannot access it.
 */
export async function requireAccessibleRun(store: Store, principal: Principal, requestedId: string): Promise<Run> {
  const run = await findAccessibleRun(store, principal, requestedId);
  if (!run) throw createSessionNotFoundError();
  return run;
}
