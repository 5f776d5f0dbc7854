/**
 * The human-readable format of runs.
 *
 * @module
 */
import { getDisplayName } from "../../control/display_name.ts";
import type { RunStatusName } from "../../model/run.ts";
import { isWaiting, type RunReport } from "../../model/run_report.ts";
import { escapeControlCharacters } from "../../text/escapes.ts";
import { formatDuration, formatSize } from "../../text/units.ts";
import { applyAnsiStyle } from "../print.ts";
import { formatTable } from "./table.ts";

/** The SGR foreground colour of each status. */
const STATUS_STYLES: Record<ReturnType<typeof getDisplayStatus>, string> = {
  waiting: "1;33",
  suspended: "33",
  running: "36",
  paused: "33",
  done: "32",
  error: "31",
  stopped: "33",
  lost: "35",
};

const DIM_STYLE = "2";

/** Returns the status, or for a live run that is not making progress, its activity. */
function getDisplayStatus({ status, activity }: RunReport): RunStatusName | "waiting" | "suspended" {
  return activity?.state === "waiting" || activity?.state === "suspended" ? activity.state : status;
}

/** Returns the line of a multi-line `prompt` that asks the question, or else its last line. */
function summarizePrompt(prompt: string | null | undefined): string {
  const lines = (prompt ?? "").split("\n").map((line) => line.trim()).filter(Boolean);
  return lines.findLast((line) => line.includes("?")) ?? lines.at(-1) ?? "-";
}

function formatRelativeTime(isoTime: string): string {
  const elapsedMs = Date.now() - Date.parse(isoTime);
  return elapsedMs < 1000 ? "just now" : `${/\d+\D/.exec(formatDuration(elapsedMs))![0]} ago`;
}

function formatTimestamp(isoTime: string | null): string | null {
  return isoTime && `${isoTime} (${formatRelativeTime(isoTime)})`;
}

function formatRunDuration({ startedAt, endedAt }: RunReport): string {
  return formatDuration((endedAt ? Date.parse(endedAt) : Date.now()) - Date.parse(startedAt));
}

/** Formats a run's status with its details, such as `error (exit 137, SIGKILL, oom)`. */
export function formatStatus(run: RunReport): string {
  const { status, exitCode, signal, reason } = run;
  const details = [
    getDisplayStatus(run) !== status && getDisplayStatus(run),
    exitCode !== null && `exit ${exitCode}`,
    signal,
    !["exit", "signal", "stop"].includes(reason!) && reason,
  ].filter(Boolean).join(", ");
  return details ? `${status} (${escapeControlCharacters(details)})` : status;
}

/** Formats a line of the run's name, `statusPrefix` and its status, such as `build reconciled: done (exit 0)`. */
export function formatStatusLine(run: RunReport, statusPrefix = ""): string {
  return `${escapeControlCharacters(getDisplayName(run))} ${statusPrefix}${formatStatus(run)}\n`;
}

/** Formats one `run` with a field on each line. `message` is the cause of its end. */
export function formatRunDetails(run: RunReport, message?: string): string {
  const fields = {
    id: run.id,
    name: run.name,
    group: run.group,
    status: formatStatus(run),
    cause: message,
    command: run.command,
    directory: run.cwd,
    backend: run.backend,
    attempt: run.attempt > 1 ? run.attempt : null,
    pid: run.endedAt ? null : run.pid,
    started: formatTimestamp(run.startedAt),
    ended: formatTimestamp(run.endedAt),
    duration: formatRunDuration(run),
    cpu: run.cpuMs == null ? null : formatDuration(run.cpuMs),
    memory: run.maxRssBytes == null ? null : `${formatSize(run.maxRssBytes)} at its peak`,
    output: formatSize(run.logBytes) + (run.lastOutputAt ? `, the last ${formatRelativeTime(run.lastOutputAt)}` : ""),
    log: run.logPath,
  };
  return Object.entries(fields).filter(([, value]) => value != null).map(([key, value]) =>
    applyAnsiStyle(DIM_STYLE, key.padEnd(10)) +
    applyAnsiStyle(key === "status" ? STATUS_STYLES[run.status] : "", escapeControlCharacters(String(value)))
  ).join("\n");
}

/** Formats `runs` as a table. If `total` is larger, a footer gives the number of omitted runs. */
export function formatRunTable(runs: RunReport[], total: number): string {
  const hasQuestions = runs.some(isWaiting);
  const rows = runs.map((run) => ({
    ID: run.id.slice(0, 8),
    NAME: run.name ?? "-",
    STATUS: getDisplayStatus(run),
    EXIT: String(run.exitCode ?? "-"),
    BACKEND: run.backend,
    STARTED: formatRelativeTime(run.startedAt),
    TIME: formatRunDuration(run),
    COMMAND: run.command ?? "-",
    ...hasQuestions && { QUESTION: summarizePrompt(run.activity?.prompt) },
  }));
  const table = formatTable(rows as Required<typeof rows[number]>[], {
    truncatableColumns: ["COMMAND", "QUESTION", "NAME"],
    optionalColumns: ["BACKEND", "TIME", "STARTED", "COMMAND", "EXIT"],
    getStyle: (column, rowIndex) => column === "STATUS" ? STATUS_STYLES[getDisplayStatus(runs[rowIndex])] : "",
  });
  const omittedCount = total - runs.length;
  return omittedCount > 0
    ? `${table}${applyAnsiStyle(DIM_STYLE, `${omittedCount} more not shown; use --all`)}\n`
    : table;
}
