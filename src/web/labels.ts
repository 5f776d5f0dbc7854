/** Display text for a run, shared by the run list and the run view. */
import { escapeControlCharacters } from "../text/escapes.ts";
import { formatDuration } from "../text/units.ts";
import type { AttemptInfo, RunInfo, RunStatus } from "../client/run_info.ts";
import { createElement, setText } from "./dom.ts";

export const STATUS_NAMES: Record<RunStatus, string> = {
  running: "Running",
  paused: "Paused",
  done: "Done",
  error: "Failed",
  stopped: "Stopped",
  lost: "Lost",
};

/** Labels for outcome reasons. An empty label means that the status suffices. Unlisted reasons are shown verbatim. */
const REASON_LABELS: Record<string, string> = {
  exit: "",
  signal: "",
  stop: "",
  reported: "",
  timeout: "timed out",
  oom: "out of memory",
  spawn: "could not start",
  supervisor: "supervisor died",
  lease: "lease expired",
  idle: "idle timeout",
};

/** Returns the run's name, else its command, else the first 8 characters of its id. */
export function getRunTitle(run: RunInfo): string {
  return escapeControlCharacters(run.name || run.command || run.id.slice(0, 8));
}

/** Formats the run's backend, host, or both. */
export function formatLocation({ backend, host }: RunInfo): string {
  return escapeControlCharacters([backend === "api" && host ? "" : backend, host].filter(Boolean).join(" · "));
}

/** Formats an attempt's outcome, such as `exit 124 · timed out`. Returns "" for a live attempt. */
export function formatOutcome({ exitCode, signal, reason }: AttemptInfo): string {
  const reasonLabel = reason && Object.hasOwn(REASON_LABELS, reason) ? REASON_LABELS[reason] : reason;
  return escapeControlCharacters(
    [exitCode !== null && `exit ${exitCode}`, reasonLabel || signal].filter(Boolean).join(" · "),
  );
}

/** Creates a badge with the symbol and name of `status`, or "Waiting" if `activity` is waiting for input. */
export function createStatusBadge(status: RunStatus, activity: RunInfo["activity"] = null): HTMLElement {
  const isWaiting = activity?.state === "waiting";
  const badge = createElement("span.status", {}, isWaiting ? "Waiting" : STATUS_NAMES[status] ?? status);
  badge.dataset.status = isWaiting ? "waiting" : status;
  return badge;
}

/** Creates a label with an attempt's duration. {@linkcode startDurationUpdates} refreshes it while live. */
export function createDurationLabel({ startedAt, endedAt }: AttemptInfo): HTMLElement {
  const start = Date.parse(startedAt);
  const text = endedAt ? formatDuration(Date.parse(endedAt) - start) : formatElapsedTime(start);
  const element = createElement("span.duration", { title: `Started ${formatDate(startedAt)}` }, text);
  if (!endedAt) element.dataset.since = String(start);
  return element;
}

/** Updates the live durations under `root` every second, until `signal` aborts. */
export function startDurationUpdates(root: ParentNode, signal: AbortSignal): void {
  const timer = setInterval(() => {
    for (const element of root.querySelectorAll<HTMLElement>("[data-since]")) {
      setText(element, formatElapsedTime(Number(element.dataset.since)));
    }
  }, 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
}

function formatElapsedTime(start: number): string {
  const ms = Date.now() - start;
  return ms < 1000 ? "0s" : formatDuration(ms);
}

const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Formats the ISO 8601 timestamp `iso` in the user's time zone and locale. */
export function formatDate(iso: string): string {
  const time = Date.parse(iso);
  return Number.isNaN(time) ? "at an unknown time" : DATE_FORMAT.format(time);
}
