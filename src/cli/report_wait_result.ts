import { getDisplayName } from "../control/display_name.ts";
import type { WaitResult } from "../control/run_controller.ts";
import { formatDuration } from "../text/units.ts";
import { toExitCode } from "./exit_code.ts";
import { formatStatus } from "./format/run_text.ts";
import { printDiagnostic } from "./print.ts";

/** The conditions that a wait was given, apart from the end of the run. */
export interface WaitConditionFlags {
  for?: RegExp;
  input?: boolean;
  idle?: number;
  timeout?: number;
}

/** Returns whether `flags` has a condition that the end of the run does not meet. */
export function hasWaitCondition(flags: WaitConditionFlags): boolean {
  return flags.for !== undefined || !!flags.input || flags.idle !== undefined;
}

/** Prints what `result` requires on stderr, and returns its exit code. */
export function reportWaitResult({ condition, report, message }: WaitResult, flags: WaitConditionFlags): number {
  const name = getDisplayName(report);
  if (condition === "timeout") {
    const state = report.endedAt ? "has ended, but its output was still being matched" : "is still running";
    printDiagnostic(`Timed out after ${formatDuration(flags.timeout!)}; run "${name}" ${state}.`);
    return 124;
  }
  if (condition !== "exit") {
    if (report.endedAt && report.status !== "done") {
      printDiagnostic(`The output matches, but run "${name}" has already ended: ${formatStatus(report)}.`);
    }
    return 0;
  }
  if (hasWaitCondition(flags)) {
    const cause = flags.for
      ? `with no output that matches ${flags.for.source}`
      : `before it ${flags.input ? "waited for input" : "became idle"}`;
    printDiagnostic(`Run "${name}" ended ${cause}.`);
    return 1;
  }
  try {
    return toExitCode({ ...report, message });
  } catch (error) {
    printDiagnostic(error);
    return 125;
  }
}
