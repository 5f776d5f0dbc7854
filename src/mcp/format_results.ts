import { getDisplayName } from "../control/display_name.ts";
import type { TextResult } from "../control/text/read_text.ts";
import type { RunReport } from "../model/run_report.ts";

/** Describes the state of a run, such as `waiting for input` or `error, exit 2`. */
export function describeState({ status, exitCode, signal, reason, activity }: RunReport): string {
  if (activity?.state === "waiting") {
    return `waiting for input${activity.kind === "prompt" ? "" : ` (${activity.kind})`}`;
  }
  if (activity?.state === "suspended") return "suspended";
  const hasSpecificReason = !["exit", "signal", "stop"].includes(reason!);
  return [status, exitCode !== null && `exit ${exitCode}`, signal, hasSpecificReason && reason].filter(Boolean).join(
    ", ",
  );
}

/** Returns the reference that is shown for a run: the start of its id, and its name if it has one. */
export function formatReference({ id, name }: Pick<RunReport, "id" | "name">): string {
  return id.slice(0, 8) + (name === null ? "" : ` "${name}"`);
}

/** Formats a run's output and state as text that is complete without `structuredContent`. */
export function formatRunResult(
  report: RunReport,
  { output, omittedBytes, nextOffset, condition }: TextResult & { condition: string | null },
  notes: string[],
): string {
  const { activity } = report, question = activity?.prompt?.trim();
  const footer = [
    `run ${formatReference(report)}: ${describeState(report)}`,
    condition === "pattern" && "waitFor matched",
    condition === "timeout" && !report.endedAt && "timeoutMs elapsed and the run continues; call wait_for_run",
    question && !output.includes(question.split("\n").at(-1)!.trim()) && `the question: ${question}`,
    activity?.kind === "auth" && `a person can answer with: runwatch attach ${getDisplayName(report)}`,
    omittedBytes > 0 &&
    `${omittedBytes} bytes omitted of the log's ${nextOffset}; use search_output, or read_output with after`,
    ...notes,
  ];
  return `${output}${output === "" || output.endsWith("\n") ? "" : "\n"}[${footer.filter(Boolean).join("; ")}]`;
}
