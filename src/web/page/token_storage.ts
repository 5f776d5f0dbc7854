/**
 * Token storage. The sign-in token is in `localStorage`, which all tabs share, unless the user has limited it to one
 * tab. A link's token stays in `sessionStorage`, apart from both, until it becomes the sign-in or the user leaves it.
 *
 * @module
 */
const TOKEN_KEY = "runwatch.token", LINK_KEY = "runwatch.link";

/** The token of a link that this tab has opened. */
export interface OpenedLink {
  token: string;
  /** The `run` parameter of the link. */
  run: string | null;
}

/** Returns the `run` parameter of the URL fragment. */
export function getRunParameter(): string | null {
  return new URLSearchParams(location.hash.slice(1)).get("run")?.trim() || null;
}

/** Moves the `token` parameter, if any, from the URL fragment and the history entry to storage. */
export function consumeUrlToken(): void {
  const params = new URLSearchParams(location.hash.slice(1));
  const token = params.get("token");
  if (token === null) return;
  params.delete("token");
  history.replaceState(null, "", params.size > 0 ? `#${params}` : location.pathname);
  setOpenedLink(token);
}

/** Returns the token in `input`, which is a token, an `Authorization` header value or a link. */
export function parseTokenInput(input: string): string {
  return /[#&]token=([^&\s]+)/.exec(input)?.[1] ?? input.trim().replace(/^Bearer\s+/i, "");
}

/** Stores `token` as that of a link to the current URL. */
export function setOpenedLink(token: string): void {
  sessionStorage.setItem(LINK_KEY, JSON.stringify({ token, run: getRunParameter() } satisfies OpenedLink));
}

/** Returns the link that applies to the current URL. In a signed-in tab, navigating away from a link discards it. */
export function getOpenedLink(): OpenedLink | undefined {
  const link: OpenedLink | null = JSON.parse(sessionStorage.getItem(LINK_KEY) ?? "null");
  if (link && (link.run === getRunParameter() || !getSignInToken())) return link;
  clearOpenedLink();
}

export function clearOpenedLink(): void {
  sessionStorage.removeItem(LINK_KEY);
}

/** Returns this tab's sign-in token, else that of all tabs, else "". */
export function getSignInToken(): string {
  return sessionStorage.getItem(TOKEN_KEY) ?? getSharedToken();
}

/** Returns the sign-in token of all tabs, or "". */
export function getSharedToken(): string {
  return localStorage.getItem(TOKEN_KEY) ?? "";
}

/** Makes `token` the sign-in of this tab, or of all tabs and later visits. */
export function setSignInToken(token: string, scope: "tab" | "browser"): void {
  clearOpenedLink();
  sessionStorage.removeItem(TOKEN_KEY);
  (scope === "tab" ? sessionStorage : localStorage).setItem(TOKEN_KEY, token);
}

/** Removes the sign-in token from the storage that holds it, and everything else that this tab has stored. */
export function clearSignInToken(): void {
  if (sessionStorage.getItem(TOKEN_KEY) === null) localStorage.removeItem(TOKEN_KEY);
  sessionStorage.clear();
}
