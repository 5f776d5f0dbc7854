import { buildCommand } from "@stricli/core";
import { selectRuns } from "../../control/select_runs.ts";
import { waitForFirstRun } from "../../control/wait_for_runs.ts";
import { toWaitReport } from "../../control/wait_until.ts";
import { RunwatchError } from "../../model/errors.ts";
import { parsePattern } from "../../model/user_pattern.ts";
import { parseDuration } from "../../text/units.ts";
import {
  createCommandDocs,
  defineBooleanFlag,
  defineValueFlag,
  GROUP_FLAG,
  MULTIPLE_RUNS_POSITIONAL,
  parseCount,
  REGISTRY_FLAG,
} from "../flags.ts";
import { formatJsonLine } from "../format/output_format.ts";
import { formatStatusLine } from "../format/run_text.ts";
import { writeStdout } from "../print.ts";
import { hasWaitCondition, reportWaitResult, type WaitConditionFlags } from "../report_wait_result.ts";
import { openSelectedClient } from "../run_client.ts";

interface WaitFlags extends WaitConditionFlags {
  input: boolean;
  any: boolean;
  group?: string;
  after?: number;
  json: boolean;
  registry?: string;
}

export const propagatesExitCode = true;

export default buildCommand({
  docs: createCommandDocs(
    "Wait for runs to end, and exit with their code; or wait for output or a question",
    "wait build",
    "wait server --for 'listening on' --timeout 30s",
    "wait --group agents --any --input",
  ),
  parameters: {
    positional: MULTIPLE_RUNS_POSITIONAL,
    flags: {
      for: defineValueFlag("REGEX", "Exit 0 once the output matches, or 1 if the run ends first", parsePattern),
      input: defineBooleanFlag("Exit 0 once the run is waiting for input, or 1 if it ends first"),
      idle: defineValueFlag(
        "DURATION",
        "Exit 0 once the run has been silent this long, or 1 if it ends first",
        parseDuration,
      ),
      after: defineValueFlag("BYTES", "With --for, match only after this log offset, which send prints", parseCount),
      timeout: defineValueFlag("DURATION", "Exit with code 124 after this duration", parseDuration),
      any: defineBooleanFlag("Wait for the first of the runs, not for all"),
      group: GROUP_FLAG,
      json: defineBooleanFlag("Print each run's result as a line of JSON"),
      registry: REGISTRY_FLAG,
    },
  },
  async func(flags: WaitFlags, ...references: string[]): Promise<void> {
    const { for: pattern, input: forInput, idle: idleMs, after: afterOffset, timeout: timeoutMs, group } = flags;
    if (afterOffset !== undefined && !hasWaitCondition(flags)) {
      throw new RunwatchError("usage", "--after requires --for; add a pattern.");
    }
    using client = await openSelectedClient(flags);
    const runs = await selectRuns(client, { references, group });
    const options = { pattern, forInput, idleMs, afterOffset, timeoutMs };
    const results = flags.any
      ? [await waitForFirstRun(runs, { ...options, skipsEndedRuns: hasWaitCondition(flags) })]
      : await Promise.all(runs.map((run) => run.waitUntil(options)));
    for (const result of results) {
      if (flags.json) writeStdout(formatJsonLine(toWaitReport(result)));
      else if (runs.length > 1 && result.condition !== "timeout") writeStdout(formatStatusLine(result.report));
    }
    const exitCodes = results.map((result) => reportWaitResult(result, flags));
    Deno.exitCode = exitCodes.find(Boolean) ?? 0;
  },
});
