/**
 * The list's page and scroll position. `history.state` has them for Back and reloads, and `sessionStorage` has the
 * latest, with its filter, for the "All runs" link.
 *
 * @module
 */
const STORAGE_KEY = "runwatch.list";

export interface ListPosition {
  /** The `anchor` of the page. Undefined for the first page. */
  anchor?: string;
  scrollY: number;
}

function readLatestPosition(): ListPosition & { hash: string } {
  return JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "null") ?? { hash: "", scrollY: 0 };
}

/** Stores `position` for the current history entry. */
export function saveListPosition(position: ListPosition): void {
  history.replaceState(position, "");
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ ...position, hash: location.hash }));
}

/** Returns the position of the current history entry, or the latest one if it had the same filter. */
export function loadListPosition(): ListPosition {
  const latest = readLatestPosition();
  return history.state ?? (latest.hash === location.hash ? latest : { scrollY: 0 });
}

/** Returns the relative URL of the list, with the filter that it last had in this tab. */
export function getLatestListUrl(): string {
  return readLatestPosition().hash || "#";
}

/** Returns the relative URL of the list with the non-empty conditions of `filter`. */
export function getListUrl(filter: Record<string, string>): string {
  return `#${new URLSearchParams(Object.entries(filter).filter(([, value]) => value))}`;
}
