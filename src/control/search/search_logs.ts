import { RunwatchError } from "../../model/errors.ts";
import type { SearchLogsOptions, SearchResult } from "../run_client.ts";
import { iterateSelection, type RunSelector } from "../select_runs.ts";
import { compilePattern } from "./line_pattern.ts";
import { searchLog } from "./search_log.ts";

/** Bounds the memory for the lines before a match. */
const MAX_CONTEXT_LINES = 10_000;

/** Implements `RunClient.searchLogs` for local and remote runs. */
export async function* searchLogs(client: RunSelector, options: SearchLogsOptions): AsyncGenerator<SearchResult> {
  const pattern = compilePattern(options);
  const contextLines = Math.max(options.contextLines ?? 0, options.beforeLines ?? 0, options.afterLines ?? 0);
  if (contextLines > MAX_CONTEXT_LINES) {
    throw new RunwatchError(
      "usage",
      `Cannot include ${contextLines} context lines: the limit is ${MAX_CONTEXT_LINES}.`,
    );
  }
  for await (const run of iterateSelection(client, options, options)) {
    if (run instanceof RunwatchError) throw run;
    for await (const lines of searchLog(run, pattern, options)) yield { report: run.report, lines };
  }
}
