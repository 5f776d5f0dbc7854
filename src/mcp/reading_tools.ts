import * as z from "zod";
import { getDisplayName } from "../control/display_name.ts";
import { listRunsByPriority } from "../control/list_by_priority.ts";
import { waitForFirstRun } from "../control/wait_for_runs.ts";
import { RunwatchError } from "../model/errors.ts";
import { toBytes } from "../text/bytes.ts";
import { describeState, formatReference } from "./format_results.ts";
import { DEFAULT_TIMEOUT_MS, OUTPUT_ARGUMENTS, RUN_RESULT_SCHEMA, WAIT_ARGUMENTS } from "./schemas.ts";
import { defineTool, type McpTool } from "./tool.ts";

const MAX_LISTED_RUNS = 100;

/** The characters of a command or a question in a list, and of a line in a search result. */
const MAX_SUMMARY_LENGTH = 200, MAX_LINE_LENGTH = 1000;

const annotations = { readOnlyHint: true };

function truncateText(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength).toWellFormed()}…`;
}

/** The tools that change nothing, which are all that `--read-only` offers. */
export const READING_TOOLS: Record<string, McpTool> = {
  read_output: defineTool({
    description: "Read the output that you have not seen, or that after a log offset, or the current screen.",
    annotations,
    input: z.strictObject({
      id: z.string(),
      after: z.int().min(0).optional(),
      screen: z.boolean().optional(),
      ...OUTPUT_ARGUMENTS,
    }),
    output: RUN_RESULT_SCHEMA,
    handleCall: async ({ id, ...options }, { scope, reader, signal }) =>
      await reader.readRun(await scope.getRun(id), { ...options, signal }),
  }),

  wait_for_run: defineTool({
    description:
      "Wait until one of the runs ends, asks for input, or has unread output that matches waitFor. It reports each question once. Use it instead of polling.",
    annotations,
    input: z.strictObject({ ids: z.array(z.string()).min(1), ...WAIT_ARGUMENTS }),
    output: RUN_RESULT_SCHEMA,
    async handleCall({ ids, waitFor: pattern, timeoutMs, maxBytes }, { scope, reader, signal }) {
      const runs = await Promise.all(ids.map((id) => scope.getRun(id)));
      const pendingRuns = runs.filter(({ report }) => !reader.hasReportedEnd(report));
      const { condition, report } = await waitForFirstRun(pendingRuns.length > 0 ? pendingRuns : runs, {
        pattern,
        forInput: true,
        getRunOptions: ({ report }) => {
          const { offset, questionSince } = reader.getCursor(report.id) ?? {};
          return { afterOffset: offset, knownQuestionSince: questionSince };
        },
        timeoutMs,
        signal,
      });
      const run = runs.find((candidate) => candidate.report.id === report.id)!;
      return await reader.readRun(run, { maxBytes, condition, isWaitResult: true, signal });
    },
  }),

  search_output: defineTool({
    description: "Search the whole output of runs (default: all) with a regex.",
    annotations,
    input: z.strictObject({
      pattern: z.string(),
      ids: z.array(z.string()).optional(),
      contextLines: z.int().min(0).optional(),
      ...OUTPUT_ARGUMENTS,
    }),
    output: z.object({ lines: z.array(z.looseObject({})), truncated: z.boolean() }),
    async handleCall({ pattern, ids = [], contextLines, maxBytes }, { client, scope, signal }) {
      const references = await Promise.all(ids.map(async (id) => (await scope.getRun(id)).report.id));
      const group = ids.length > 0 ? undefined : scope.group, timeout = AbortSignal.timeout(DEFAULT_TIMEOUT_MS);
      const lines = [], textLines = [];
      let remainingBytes = maxBytes, limitNote: string | undefined;
      try {
        const options = { pattern, references, group, contextLines, signal: AbortSignal.any([signal, timeout]) };
        search: for await (const { report, lines: foundLines } of client.searchLogs(options)) {
          for (const { line, offset, text: wholeText, isMatch } of foundLines) {
            const text = truncateText(wholeText, MAX_LINE_LENGTH), prefix = getDisplayName(report);
            const textLine = isMatch ? `${prefix}:${line}:${text} [offset ${offset}]` : `${prefix}-${line}-${text}`;
            if ((remainingBytes -= toBytes(textLine).length + 1) < 0) {
              limitNote = "[more matches omitted; narrow the pattern, or raise maxBytes]";
              break search;
            }
            lines.push({ id: report.id, line, offset, text, isMatch });
            textLines.push(textLine);
          }
        }
      } catch (error) {
        const isEmptyGroup = group !== undefined && error instanceof RunwatchError && error.kind === "not-found";
        if (timeout.aborted) limitNote = "[the search timed out; simplify the pattern, or pass ids]";
        else if (!isEmptyGroup) throw error;
      }
      if (limitNote) textLines.push(limitNote);
      return { text: textLines.join("\n") || "No matches.", structuredContent: { lines, truncated: !!limitNote } };
    },
  }),

  list_runs: defineTool({
    description: "List runs, including those of earlier sessions: waiting ones first, then other live ones.",
    annotations,
    input: z.object({}),
    output: z.object({ runs: z.array(z.looseObject({})), total: z.number() }),
    async handleCall(_input, { client, scope: { group }, signal }) {
      const listing = await listRunsByPriority(client, {
        group,
        limit: MAX_LISTED_RUNS,
        includeLogStats: false,
        signal,
      });
      const lines = listing.runs.map((run) => {
        const [command, question] = [run.command, run.activity?.prompt].map((text) =>
          truncateText((text ?? "").trim().replace(/\s*\n\s*/g, " "), MAX_SUMMARY_LENGTH)
        );
        return `${formatReference(run)} [${describeState(run)}${question && `: ${question}`}] ${command}`;
      });
      if (listing.total > lines.length) lines.push(`[${listing.total - lines.length} older runs omitted]`);
      const runs = listing.runs.map(({ id, name, status, exitCode, activity, command, startedAt }) => (
        {
          id,
          name,
          status,
          exitCode,
          activity,
          command: command && truncateText(command, MAX_SUMMARY_LENGTH),
          startedAt,
        }
      ));
      return { text: lines.join("\n") || "No runs.", structuredContent: { runs, total: listing.total } };
    },
  }),
};
