import type { ToolAnnotations } from "@modelcontextprotocol/server";
import type * as z from "zod";
import type { LocalRunClient } from "../control/local/local_run_client.ts";
import type { StartRunOptions } from "../control/run_client.ts";
import type { RunReader, ToolOutput } from "./run_reader.ts";
import type { RunScope } from "./run_scope.ts";

/** What a tool call works with. */
export interface ToolContext {
  client: LocalRunClient;
  scope: RunScope;
  reader: RunReader;
  /** Starts a run in the server's group, and resolves to its id. */
  startRun(options: StartRunOptions): Promise<string>;
  /** Aborts when the client cancels the call. */
  signal: AbortSignal;
}

/** An MCP tool. */
export interface McpTool<Input extends z.ZodType = z.ZodType> {
  description: string;
  annotations: ToolAnnotations;
  input: Input;
  output: z.ZodType;
  handleCall(input: z.output<Input>, context: ToolContext): Promise<ToolOutput>;
}

/** Infers the type of `tool.handleCall`'s input from its schema. */
export function defineTool<Input extends z.ZodType>(tool: McpTool<Input>): McpTool {
  return tool;
}
