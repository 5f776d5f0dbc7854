import { quoteShellArgument } from "../../text/shell.ts";
import type { OverviewReply } from "../../model/overview_wire.ts";
import type { Identity } from "../../model/wire.ts";
import { RegistryClient, type RegistryOptions } from "../../client/registry_client.ts";
import { createElement, type DomChild, setChildren, setText } from "../dom.ts";
import { startDurationUpdates } from "../labels.ts";
import { createNotificationToggle } from "../page/notifications.ts";
import { FilterBar } from "./filter_bar.ts";
import { toListEntries } from "./list_entries.ts";
import { getListUrl, loadListPosition, saveListPosition } from "./list_position.ts";
import { LiveRunList } from "./live_run_list.ts";
import { RunListTable } from "./run_list_table.ts";

const PAGE_SIZE = 50;

/**
 * Renders the live run list in `main` until `signal` aborts. The filter is stored in the URL fragment.
 *
 * @throws {RegistryError} If a request fails with a non-retryable error.
 */
export function showRunListPage(
  main: HTMLElement,
  { address, identity, params }: { address: RegistryOptions; identity: Identity; params: URLSearchParams },
  signal: AbortSignal,
): Promise<void> {
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  signal.addEventListener("abort", () => resolve());
  const root = params.get("root") ?? "";
  const initialPosition = loadListPosition();
  let anchor = initialPosition.anchor;
  /** The scroll position to apply once the requested page is rendered. */
  let pendingScrollY: number | undefined = initialPosition.scrollY;
  /** The fragment of this view. It differs from `location.hash` between a navigation and its `hashchange` event. */
  let hash = location.hash;

  const filterBar = new FilterBar(params, applyFilter);
  const getFilter = () => ({ ...filterBar.filter, root });
  const table = new RunListTable();
  const emptyState = createElement("div.card", { hidden: true });
  const connection = createElement("span.connection", { role: "status" });
  const failureNotice = createElement("p.notice", { role: "alert", hidden: true });
  const range = createElement("span.range", { role: "status" });
  const newerButton = createElement("button", { type: "button", onclick: () => movePage(-PAGE_SIZE) }, "Newer");
  const olderButton = createElement("button", { type: "button", onclick: () => movePage(PAGE_SIZE) }, "Older");
  const pager = createElement("div.pager", {}, range, newerButton, olderButton);
  table.element.hidden = pager.hidden = true;
  const heading = createElement(
    "h1",
    {},
    root ? "Nested runs" : "Runs",
    root && createElement("a.more", { href: "#" }, "Show all runs"),
  );
  setChildren(
    main,
    createElement("div.list-heading", {}, heading, connection, createNotificationToggle(signal)),
    filterBar.element,
    failureNotice,
    table.element,
    emptyState,
    pager,
  );
  document.title = "Runs · runwatch";
  startDurationUpdates(main, signal);
  // Safari has no `scrollend` before version 26, so a click, which precedes a navigation, also saves the position.
  for (const type of ["scrollend", "click", "pagehide"]) {
    addEventListener(type, savePosition, { capture: true, signal });
  }

  const list = new LiveRunList(new RegistryClient(address), {
    onPage: renderPage,
    onLoadFailure({ reason, message }) {
      const consequence = table.element.hidden ? "" : " The rows below are out of date.";
      showFailure(`Cannot load the list: ${(reason ?? message).replace(/\.$/, "")}.${consequence} Retrying…`);
    },
    onSessionChange: (session) => table.updateRow(session),
    onConnectionChange: (connected) => setText(connection, connected ? "" : "Reconnecting…"),
    onError: reject,
  }, signal);
  list.selectPage({ ...getFilter(), anchor, limit: PAGE_SIZE });

  function savePosition(): void {
    if (location.hash === hash) saveListPosition({ anchor, scrollY: pendingScrollY ?? scrollY });
  }

  function applyFilter(delayMs: number): void {
    const url = getListUrl(getFilter());
    history.replaceState(null, "", url === "#" ? location.pathname : url);
    [hash, anchor, pendingScrollY] = [location.hash, undefined, 0];
    savePosition();
    list.selectPage({ ...getFilter(), limit: PAGE_SIZE }, delayMs);
  }

  /** Selects the page that starts `offset` rows from the first displayed row, wherever new runs have moved that row. */
  function movePage(offset: number): void {
    pendingScrollY = 0;
    list.selectPage({ ...getFilter(), anchor, offset, limit: PAGE_SIZE });
  }

  function showFailure(message: string): void {
    setText(failureNotice, message);
    failureNotice.hidden = !message;
    table.element.classList.toggle("stale", Boolean(message));
  }

  function renderPage(page: OverviewReply): void {
    const { entries, offset, total, totalWaiting } = page, isEmpty = entries.length === 0;
    showFailure("");
    document.title = `${totalWaiting > 0 ? `(${totalWaiting}) Waiting · ` : ""}Runs · runwatch`;
    filterBar.setCounts(page.counts);
    table.setEntries(toListEntries(page, Boolean(root)));
    table.element.hidden = pager.hidden = isEmpty;
    emptyState.hidden = !isEmpty;
    if (isEmpty) {
      const isFiltered = Object.values(getFilter()).some(Boolean);
      setChildren(
        emptyState,
        ...isFiltered ? [createElement("p", {}, "No run matches.")] : createEmptyState(address, identity),
      );
    }
    const [from, to] = [offset + 1, offset + entries.length];
    setText(range, `${from.toLocaleString()}–${to.toLocaleString()} of ${total.toLocaleString()}`);
    newerButton.disabled = offset === 0;
    olderButton.disabled = to >= total;
    newerButton.hidden = olderButton.hidden = newerButton.disabled && olderButton.disabled;
    anchor = page.anchor;
    if (pendingScrollY === undefined) return;
    scrollTo(0, pendingScrollY);
    pendingScrollY = undefined;
    savePosition();
  }

  return promise;
}

/** Creates the empty-list message. Only the owner sees local runs, so other orgs' sample command has `--registry`. */
function createEmptyState({ baseUrl }: RegistryOptions, { org }: Identity): DomChild[] {
  const run = org === "local"
    ? "runwatch run -d"
    : `RUNWATCH_TOKEN=… runwatch run -d --registry ${quoteShellArgument(baseUrl)}`;
  return [
    createElement("h2", {}, "No runs yet"),
    createElement("p", {}, "Start a command, and it shows here at once:"),
    createElement("code.sample", {}, `${run} -- 'while date; do sleep 1; done'`),
  ];
}
