/**
 * Entry point of the registry's page. The URL fragment selects the view: `run=ID`, or the list and its filters.
 *
 * @module
 */
import { getErrorMessage } from "../model/errors.ts";
import type { Identity } from "../model/wire.ts";
import { RegistryClient } from "../client/registry_client.ts";
import { getHttpStatus } from "../client/registry_error.ts";
import { retryRequest } from "../client/retry.ts";
import baseCss from "./base.css" with { type: "text" };
import { createElement, createStyleSheet, type DomChild, setChildren } from "./dom.ts";
import { createButton, createCard, createSignInChoice } from "./page/cards.ts";
import { startNotifications } from "./page/notifications.ts";
import pageCss from "./page/page.css" with { type: "text" };
import { getRunPageUrl, showRunPage } from "./page/run_page.ts";
import { createSignInForm } from "./page/sign_in_form.ts";
import {
  clearOpenedLink,
  clearSignInToken,
  consumeUrlToken,
  getOpenedLink,
  getRunParameter,
  getSharedToken,
  getSignInToken,
  parseTokenInput,
  setOpenedLink,
  setSignInToken,
} from "./page/token_storage.ts";
import { getLatestListUrl } from "./run_list/list_position.ts";
import runListCss from "./run_list/run_list.css" with { type: "text" };
import { showRunListPage } from "./run_list/run_list_page.ts";

const baseUrl = new URL("v1", location.href).href;
const nav = createElement("nav");
const main = createElement("main");
let routeController = new AbortController();
/** The identity of each token that the registry has accepted. */
const identities = new Map<string, Identity>();
/** The sign-in token at the time of the last render. */
let renderedSignInToken = "";
/** The token for which notifications have been started. They continue across views. */
let notifications: { token: string; controller: AbortController } | undefined;

/** Replaces the current view with the one that the URL fragment selects. `enteredToken` is from the sign-in form. */
async function renderRoute(enteredToken?: string): Promise<void> {
  consumeUrlToken();
  routeController.abort();
  const { signal } = routeController = new AbortController();
  const link = getOpenedLink(), signInToken = renderedSignInToken = getSignInToken();
  const token = enteredToken ?? link?.token ?? signInToken;
  if (notifications?.token !== signInToken) stopNotifications();
  document.title = "runwatch";
  showNav();
  setChildren(main);
  if (!token && enteredToken === undefined) return showSignInForm("");
  try {
    const identity = await fetchIdentity(token, signal);
    if (identity.session) return await showSharedRun(token, identity, signal);
    if (token !== signInToken) {
      const sharedToken = getSharedToken(), replacedToken = sharedToken === token ? "" : sharedToken || signInToken;
      const current = replacedToken &&
        await fetchIdentity(replacedToken, signal, { isCached: false }).catch((error) => {
          if (getHttpStatus(error) !== 401) throw error;
        });
      if (current) return showSignInChoice(token, { current, linked: identity });
      setSignInToken(renderedSignInToken = token, "browser");
    }
    clearOpenedLink();
    await showSignedInView(token, identity, signal);
  } catch (error) {
    if (!signal.aborted) showError(error, token, enteredToken !== undefined);
  }
}

async function fetchIdentity(token: string, signal: AbortSignal, { isCached = true } = {}): Promise<Identity> {
  const identity = isCached && identities.get(token) || await retryRequest(
    () => new RegistryClient({ baseUrl, token }).getIdentity({ signal }),
    { signal, onRetry: () => setChildren(main, createElement("p.connection", { role: "status" }, "Reconnecting…")) },
  );
  signal.throwIfAborted();
  identities.set(token, identity);
  return identity;
}

function showSharedRun(token: string, identity: Identity, signal: AbortSignal): Promise<void> {
  const session = identity.session!;
  if (getRunParameter() !== session) history.replaceState(null, "", getRunPageUrl(session));
  setOpenedLink(token);
  showNav(
    getSignInToken() && createAllRunsLink(),
    createElement("span.hint", {}, "Shared run, read-only"),
    !getSignInToken() && createElement("a.back", { href: "#", onclick: leaveLink }, "Sign in"),
  );
  return showRunPage(main, { session, address: { baseUrl, token }, identity }, signal);
}

function showSignedInView(token: string, identity: Identity, signal: AbortSignal): Promise<void> {
  const address = { baseUrl, token }, session = getRunParameter();
  if (notifications?.token !== token) {
    stopNotifications();
    notifications = { token, controller: new AbortController() };
    startNotifications(address, identity.org, notifications.controller.signal);
  }
  showNav(
    session && createAllRunsLink(),
    createElement("span.hint", {}, identity.org),
    createElement("button.plain", { type: "button", onclick: signOut }, "Sign out"),
  );
  return session
    ? showRunPage(main, { session, address, identity }, signal)
    : showRunListPage(main, { address, identity, params: new URLSearchParams(location.hash.slice(1)) }, signal);
}

function stopNotifications(): void {
  notifications?.controller.abort();
  notifications = undefined;
}

function createAllRunsLink(): HTMLElement {
  return createElement("a.back", { href: getLatestListUrl() }, "All runs");
}

function showNav(...items: DomChild[]): void {
  setChildren(
    nav,
    createElement("span.brand", {}, createElement("img", { src: "icon.svg", alt: "" }), "runwatch"),
    ...items,
  );
}

function showSignInForm(errorMessage: string): void {
  showNav();
  setChildren(main, createSignInForm(errorMessage, (input) => renderRoute(parseTokenInput(input))));
}

function showSignInChoice(token: string, choices: Parameters<typeof createSignInChoice>[0]): void {
  const card = createSignInChoice(choices, (scope) => {
    if (scope) setSignInToken(token, scope);
    else clearOpenedLink();
    renderRoute();
  });
  setChildren(main, card);
}

/** Discards the opened link, and displays the list or the sign-in form. */
function leaveLink(event?: Event): void {
  event?.preventDefault();
  clearOpenedLink();
  history.pushState(null, "", location.pathname);
  renderRoute();
}

function signOut(): void {
  clearSignInToken();
  renderRoute();
}

/** Displays `error`, which a request with `token` has caused. `isEntered` is true for a token from the form. */
function showError(error: unknown, token: string, isEntered: boolean): void {
  routeController.abort();
  document.title = "runwatch";
  const status = getHttpStatus(error);
  if (status === 404) {
    return setChildren(main, createCard("No such run", "It may have been deleted, or belong to someone else."));
  }
  // Only an authentication or authorization error invalidates a token that was accepted before.
  if (identities.has(token) && status !== 401 && status !== 403) {
    return setChildren(main, createCard("This cannot be shown", getErrorMessage(error)));
  }
  identities.delete(token);
  if (token === getSignInToken()) {
    clearSignInToken();
    stopNotifications();
  } else if (!isEntered || token === getOpenedLink()?.token) {
    const cause = status === 401 ? "It has expired, was revoked, or is incomplete." : `${getErrorMessage(error)}.`;
    const leaveButton = createButton(getSignInToken() ? "All runs" : "Sign in", leaveLink);
    showNav();
    const text = `${cause} Ask whoever sent it for a new link.`;
    return setChildren(main, createCard("This link no longer works", text, leaveButton));
  }
  showSignInForm(status === 401 ? "This token has expired, was revoked, or is not valid." : getErrorMessage(error));
}

document.adoptedStyleSheets = [baseCss, pageCss, runListCss].map(createStyleSheet);
// The list restores its own position, once its rows have loaded.
history.scrollRestoration = "manual";
setChildren(document.body, nav, main);
addEventListener("hashchange", () => renderRoute());
// Another tab has signed in or out.
addEventListener("storage", () => getSignInToken() !== renderedSignInToken && renderRoute());
renderRoute();
