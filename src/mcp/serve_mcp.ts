import { type CallToolResult, McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import config from "../../deno.json" with { type: "json" };
import type { ControlContext } from "../control/control_context.ts";
import { LocalRunClient } from "../control/local/local_run_client.ts";
import { getErrorMessage } from "../model/errors.ts";
import { sleep, startTimer } from "../os/timers.ts";
import { StandbySupervisor } from "../supervisor/standby.ts";
import { CONTROLLING_TOOLS } from "./controlling_tools.ts";
import { READING_TOOLS } from "./reading_tools.ts";
import { RunReader } from "./run_reader.ts";
import { getDirectoryGroup, RunScope } from "./run_scope.ts";
import { removeEmptyArguments, toCompactSchema } from "./schemas.ts";
import type { McpTool, ToolContext } from "./tool.ts";

/** The options of `runwatch mcp`. */
export interface McpServerOptions {
  /** The group of the runs that the server starts and reaches. Default: from the working directory. */
  group?: string;
  /** Reach every run, not only the group's. */
  all?: boolean;
  readOnly?: boolean;
  /** Stop the runs that this server started when it exits or is killed. */
  stopOnExit?: boolean;
}

const PROGRESS_INTERVAL_MS = 2000;

/** The next standby supervisor starts this long after a run does, so that it does not compete with a short command. */
const STANDBY_DELAY_MS = 30;

/** Sends progress notifications, if the client asked for them, until `signal` aborts. */
async function reportProgress({ mcpReq }: ServerContext, signal: AbortSignal): Promise<void> {
  const progressToken = mcpReq._meta?.progressToken;
  for (let elapsedMs = PROGRESS_INTERVAL_MS; progressToken !== undefined; elapsedMs += PROGRESS_INTERVAL_MS) {
    await sleep(PROGRESS_INTERVAL_MS, signal);
    if (signal.aborted) return;
    const params = { progressToken, progress: elapsedMs / 1000, message: `Waited ${elapsedMs / 1000}s` };
    await mcpReq.notify({ method: "notifications/progress", params });
  }
}

async function callTool(
  tool: McpTool,
  input: unknown,
  context: Omit<ToolContext, "signal">,
  request: ServerContext,
): Promise<CallToolResult> {
  const completion = new AbortController();
  reportProgress(request, completion.signal).catch(() => {});
  try {
    const { text, structuredContent } = await tool.handleCall(input, { ...context, signal: request.mcpReq.signal });
    return { content: [{ type: "text", text }], structuredContent: structuredContent as Record<string, unknown> };
  } catch (error) {
    // A message of `control` may name a flag, which is an argument of the same name here.
    return {
      content: [{ type: "text", text: getErrorMessage(error).replace(/--(cwd|name)\b/g, "$1") }],
      isError: true,
    };
  } finally {
    completion.abort();
  }
}

/** Serves MCP on stdio until the client closes stdin. */
export async function serveMcp(context: ControlContext, options: McpServerOptions): Promise<void> {
  const { group = getDirectoryGroup(context.workingDirectory), all, readOnly, stopOnExit } = options;
  using standby = new StandbySupervisor(context.stateDirectory, context.environment);
  const client = new LocalRunClient(context);
  const toolContext: Omit<ToolContext, "signal"> = {
    client,
    scope: new RunScope(client, all ? undefined : group),
    reader: new RunReader(),
    startRun: (options) =>
      client.startRun({ ...options, group }, { spawnSupervisor: standby.spawnSupervisor, stopsWithCaller: stopOnExit })
        .finally(() => startTimer(STANDBY_DELAY_MS, () => standby.prepareProcess())),
  };
  const transport = new StdioServerTransport();
  serveStdio(() => {
    const server = new McpServer({ name: "runwatch", version: config.version });
    for (const [name, tool] of Object.entries({ ...readOnly ? {} : CONTROLLING_TOOLS, ...READING_TOOLS })) {
      const { description, annotations } = tool;
      const schemas = {
        inputSchema: toCompactSchema(tool.input, removeEmptyArguments),
        outputSchema: toCompactSchema(tool.output),
      };
      server.registerTool(
        name,
        { description, annotations, ...schemas },
        (input, request) => callTool(tool, input, toolContext, request),
      );
    }
    if (!readOnly) startTimer(STANDBY_DELAY_MS, () => standby.prepareProcess());
    return server;
  }, { transport, onerror: (error) => context.onWarning?.(error.message) });
  const closed = Promise.withResolvers<void>(), { onclose } = transport;
  transport.onclose = () => {
    onclose?.();
    closed.resolve();
  };
  await closed.promise;
}
