/**
 * Formatters for `--output-format text`.
 *
 * @module
 */
import { escapeControlCharacters } from "../../text/escapes.ts";
import { SEPARATOR_LINE } from "./supervisor_hooks.ts";
import type { OutputFields } from "./execution_record.ts";

/** Returns a `label: value` line for each defined entry of `values`, with labels padded to `labelWidth` columns. */
function formatRows(labelWidth: number, values: OutputFields, indent = ""): string[] {
  return Object.entries(values).filter(([, value]) => value !== undefined).map(([label, value]) => {
    const text = value === null ? "N/A" : typeof value === "object" ? JSON.stringify(value) : String(value);
    return `${indent}${`${label}: `.padEnd(labelWidth)}${escapeControlCharacters(text)}`;
  });
}

/** Formats one execution record. */
export function formatStatusText(record: OutputFields): string {
  const attempt = record.attempt as OutputFields | undefined, exitCode = record.exitCode as number;
  const [, signal] = /^signal \((\w+)\)/.exec(String(record.exitReason)) ?? [];
  const options = Object.entries(record.options as OutputFields).filter(([, value]) => value !== null);
  return [
    "Execution Status",
    SEPARATOR_LINE,
    ...formatRows(19, {
      "UUID": record.uuid,
      "Status": record.status,
      "Command": record.command,
      "Exit Code": signal && exitCode > 128 ? `${exitCode} (${signal} - 128+${exitCode - 128})` : exitCode,
      "OOM Killed": record.oomKilled,
      "Exit Reason": record.exitReason,
      "Memory Exhausted": record.memoryExhausted,
      "Memory Evidence": record.memoryExhaustedReason,
      "PID": record.pid,
      "Working Directory": record.workingDirectory,
      "Shell": record.shell,
      "Platform": record.platform,
      "Start Time": record.startTime,
      "Current Time": record.currentTime,
      "End Time": record.endTime,
      "End Time Source": record.endTimeSource,
      "Log Path": record.logPath,
      "Attempt": attempt?.number,
      "Attempt Started": attempt?.startedAt,
      "Attempt Log Offset": attempt?.logOffset,
    }),
    "Options:",
    ...formatRows(0, Object.fromEntries(options), "  "),
  ].join("\n");
}

/** Formats a list of execution records. */
export function formatListText(records: OutputFields[]): string {
  return [`Executions\n${SEPARATOR_LINE}\nCount: ${records.length}`, ...records.map(formatStatusText)].join("\n\n");
}

/** Formats the result of `--resume`. */
export function formatResumeText({ mode, uuid, backend, sessionName, command, message }: OutputFields): string {
  const values = { "Resume Mode": mode, UUID: uuid, Backend: backend, "Session Name": sessionName, Command: command };
  return [...formatRows(15, values), escapeControlCharacters(String(message))].join("\n");
}

/** Formats the result of `--resume-all`. */
export function formatResumeAllText(executions: OutputFields[]): string {
  if (executions.length === 0) return "No executions are currently marked as running.";
  const blocks = executions.map(({ action, uuid, backend, sessionName, state, message }) =>
    [
      `${String(action).toUpperCase()}  ${uuid}`,
      ...formatRows(0, { Backend: backend, "Session Name": sessionName, State: state }, "  "),
      `  ${escapeControlCharacters(String(message))}`,
    ].join("\n")
  );
  return [`Executions still marked running: ${executions.length}`, ...blocks].join("\n\n");
}
