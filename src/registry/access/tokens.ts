import { hash, randomBytes } from "node:crypto";
import { OWNER_ORG } from "../../model/run.ts";
import type { Store, StoredToken } from "../../store/store.ts";

/** The prefix of every token secret. No JWT starts with it. */
export const TOKEN_PREFIX = "rw_";

/** The default lifetime of a share link or an append-only token. */
export const DEFAULT_TOKEN_TTL_MS = 24 * 3_600_000;

/** The maximum `ttlMs` of a credential request. */
export const MAX_TOKEN_TTL_MS = 3650 * DEFAULT_TOKEN_TTL_MS;

/** The maximum lifetime of a share link that outlives the sign-in token that created it. */
export const MAX_SIGN_IN_SHARE_TTL_MS = 7 * DEFAULT_TOKEN_TTL_MS;

/** Returns the hexadecimal SHA-256 digest of `secret`. */
export function computeSha256(secret: string): string {
  return hash("sha256", secret);
}

/** Stores a new token with the properties in `grant`, and returns its secret. */
export async function createToken(store: Store, grant: Omit<StoredToken, "hash" | "createdAt">): Promise<string> {
  const secret = TOKEN_PREFIX + randomBytes(32).toString("base64url");
  await store.putToken({ ...grant, hash: computeSha256(secret), createdAt: Date.now() });
  return secret;
}

/** Returns the token with `tokenHash`, or undefined if it is expired or revoked, or its parent no longer backs it. */
export async function findValidToken(store: Store, tokenHash: string): Promise<StoredToken | undefined> {
  const token = await store.getToken(tokenHash);
  if (!token || hasExpired(token)) return undefined;
  if (token.parent === undefined) return token;
  // A token with a parent is limited to one run and cannot create tokens, so a parent has no parent.
  const parent = await store.getToken(token.parent);
  return parent && !isObsolete(parent) ? token : undefined;
}

/** Returns true if `token` has expired, and so has every token that it can have created. */
export function isObsolete({ expiresAt, isSignIn }: StoredToken): boolean {
  return hasExpired({ expiresAt: expiresAt && expiresAt + (isSignIn ? MAX_SIGN_IN_SHARE_TTL_MS : 0) });
}

/** Returns true if `expiresAt` is defined and not in the future. */
export function hasExpired({ expiresAt }: { expiresAt?: number }): boolean {
  return expiresAt !== undefined && expiresAt <= Date.now();
}

/** Returns true if `name` is a valid org name. `OWNER_ORG` is not one. */
export function isOrgName(name: string): boolean {
  return name !== OWNER_ORG && name.isWellFormed() && !/\p{Cc}/u.test(name) && new Blob([name]).size <= 128;
}

/** Returns the display name of `org`, which is `local` for `OWNER_ORG`. */
export function formatOrg(org: string): string {
  return org === OWNER_ORG ? "local" : org;
}

/** Returns the URL of a registry's web page. The `/v1` suffix of `baseUrl` is optional. */
export function getPageUrl(baseUrl: string): string {
  return baseUrl.trim().replace(/\/+$/, "").replace(/\/v1$/, "");
}

/** Returns a sign-in URL for the web page. `secret` is in the fragment, which browsers omit from requests. */
export function createSignInLink(baseUrl: string, secret: string, runId?: string): string {
  return `${getPageUrl(baseUrl)}/#token=${secret}${runId ? `&run=${runId}` : ""}`;
}
