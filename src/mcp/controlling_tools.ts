import * as z from "zod";
import { sendAndWait } from "../control/send_and_wait.ts";
import { OUTPUT_ARGUMENTS, RUN_RESULT_SCHEMA, WAIT_ARGUMENTS } from "./schemas.ts";
import { defineTool, type McpTool } from "./tool.ts";

const TERMINAL_SIZE = { cols: 200, rows: 50 };

/** A pager would block the command until it receives input. */
const PAGER_VARIABLES = {
  PAGER: "cat",
  GIT_PAGER: "cat",
  GH_PAGER: "cat",
  MANPAGER: "cat",
  SYSTEMD_PAGER: "cat",
  AWS_PAGER: "",
};

/** Removes the line ending at the end of `text`, unless it closes an indented block, as in Python's REPL. */
function removeFinalLineEnding(text: string): string {
  const body = text.replace(/(?:\r\n?|\n)$/, ""), lastLineStart = body.lastIndexOf("\n") + 1;
  return lastLineStart > 0 && !/\S/.test(body.charAt(lastLineStart)) ? text : body;
}

const annotations = { readOnlyHint: false, destructiveHint: true };

/** The tools that start, drive and stop runs. */
export const CONTROLLING_TOOLS: Record<string, McpTool> = {
  run_command: defineTool({
    description: "Run an sh script on a terminal. Returns when it ends, asks for input, prints a waitFor match, " +
      "or timeoutMs elapses. The run is never stopped by that, and outlives you. A live name returns that run.",
    annotations,
    input: z.strictObject({
      command: z.string().refine((command) => !command.includes("\0"), "must not contain NUL"),
      cwd: z.string().optional(),
      env: z.record(z.string().regex(/^[^=\0]+$/), z.string().refine((value) => !value.includes("\0"))).optional(),
      name: z.string().optional(),
      ...WAIT_ARGUMENTS,
    }),
    output: RUN_RESULT_SCHEMA,
    async handleCall(
      { command, cwd, env, name, waitFor: pattern, timeoutMs, maxBytes },
      { scope, reader, startRun, signal },
    ) {
      const namedRun = name === undefined ? undefined : await scope.findRun(name);
      const liveRun = namedRun?.report.name === name && !namedRun?.report.endedAt ? namedRun : undefined;
      const run = liveRun ?? await scope.getRun(
        await startRun({ argv: [command], cwd, name, env: { ...PAGER_VARIABLES, ...env }, terminal: TERMINAL_SIZE }),
      );
      const result = liveRun && !pattern
        ? undefined
        : await run.waitUntil({ pattern, forInput: true, timeoutMs, signal });
      const note = liveRun && `nothing was started, as this name is already running: ${liveRun.report.command}`;
      return await reader.readRun(run, { maxBytes, condition: result?.condition, note, signal });
    },
  }),

  send_input: defineTool({
    description: "Type text, then keys (Enter, Escape, Tab, Up, F5, ctrl-c). Text without keys is followed by Enter. " +
      "Returns the reply, as run_command does.",
    annotations,
    input: z.strictObject({
      id: z.string(),
      text: z.string().optional(),
      keys: z.array(z.string()).optional(),
      ...WAIT_ARGUMENTS,
    }).refine(({ text, keys }) => text !== undefined || keys?.length, "pass text or keys"),
    output: RUN_RESULT_SCHEMA,
    async handleCall({ id, waitFor: pattern, maxBytes, ...input }, { scope, reader, signal }) {
      const run = await scope.getRun(id);
      // The Enter that follows replaces the line ending. Both would answer the next question with its default.
      if (input.text && !input.keys?.length) input.text = removeFinalLineEnding(input.text);
      const { condition, inputOffset } = await sendAndWait(run, { ...input, pattern, signal });
      return await reader.readRun(run, { maxBytes, condition, defaultAfter: inputOffset, signal });
    },
  }),

  stop_run: defineTool({
    description: "Stop a run and every process that it started.",
    annotations,
    input: z.strictObject({ id: z.string() }),
    output: RUN_RESULT_SCHEMA,
    async handleCall({ id }, { scope, reader, signal }) {
      const run = await scope.getRun(id);
      await run.stopRun({ signal });
      return await reader.readRun(run, { maxBytes: OUTPUT_ARGUMENTS.maxBytes.parse(undefined), signal });
    },
  }),
};
