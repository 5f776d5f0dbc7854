/**
 * Announcers, which send a chat's client the session id of a running tool call. Each takes the send function of its
 * protocol's package as an argument, so none of those packages is a dependency.
 *
 * @module
 */

/** The tool call that a run belongs to. The default announcement forwards any additional keys. */
export interface ToolCall {
  /** The call's id. */
  id?: string;
  /** The call's id, under the AI SDK's property name. */
  toolCallId?: string;
  /** The run step that contains the call, in Hanzo chat and LibreChat. */
  stepId?: string;
}

/** The argument of an {@linkcode Announce} function. */
export interface Announcement {
  /** The session id to pass to `follow`. */
  session: string;
  /** The first argument of `watch`. */
  sandbox: string;
  /** The second argument of `watch`. */
  toolCall: ToolCall;
}

/** Sends an announcement. `watch` awaits the result for up to `timeoutMs`, and logs a failure to `logger`. */
export type Announce = (announcement: Announcement) => unknown;

/** The link between a tool call and its run, as the chat's client receives it. */
export type RunLink = { toolCallId: string | undefined; session: string; sandbox: string };

/** The destination of the default announcement. */
export interface StepTarget {
  /** The chat's SSE response. Used if `streamId` is unset. */
  res?: { write(text: string): unknown } | null;
  /** The id of a resumable stream, for `emitChunk`. */
  streamId?: string | null;
  /** Sends an event on a resumable stream, as `GenerationJobManager.emitChunk` does. */
  emitChunk?(streamId: string, event: { event: string; data: Record<string, unknown> }): unknown;
}

function toRunLink({ session, sandbox, toolCall }: Announcement): RunLink {
  return { toolCallId: toolCall.toolCallId ?? toolCall.id, session, sandbox };
}

/** The default announcer: sends Hanzo chat's and LibreChat's `on_run_step_delta` if the tool call has a `stepId`. */
export function announceOnStep({ res, streamId, emitChunk }: StepTarget): Announce {
  return ({ session, sandbox, toolCall }) => {
    const { stepId, args: _, ...call } = toolCall as ToolCall & { args?: unknown };
    if (!stepId) return;
    // The browser appends `args` to the arguments it has already received, so it must be empty.
    const delta = { type: "tool_calls", tool_calls: [{ ...call, args: "" }], run: { session, sandbox } };
    const event = { event: "on_run_step_delta", data: { id: stepId, delta } };
    if (!streamId) return res?.write(`event: message\ndata: ${JSON.stringify(event)}\n\n`);
    if (!emitChunk) throw new TypeError("streamId is set but emitChunk is not");
    return emitChunk(streamId, event);
  };
}

/**
 * Announces on the Vercel AI SDK's UI message stream, as a `data-run` part that persists in the message.
 *
 * @param writer The writer that `createUIMessageStream` passes to `execute`.
 */
export function announceToAiSdk(
  writer: { write(part: { type: "data-run"; id: string; data: RunLink }): unknown },
): Announce {
  return (announcement) => {
    const data = toRunLink(announcement);
    return writer.write({ type: "data-run", id: data.toolCallId ?? data.session, data });
  };
}

/** The AG-UI event that announces a run. */
export type AgUiEvent = {
  // deno-lint-ignore no-explicit-any -- AG-UI types this with an enum, to which no string literal is assignable
  type: any;
  messageId: string;
  activityType: "run";
  content: RunLink;
  replace: true;
};

/**
 * Announces in AG-UI, as an `ACTIVITY_SNAPSHOT` of the type `run`. Call `watch` after `TOOL_CALL_END`.
 *
 * @param emit Sends one event to the client.
 */
export function announceToAgUi(emit: (event: AgUiEvent) => unknown): Announce {
  return (announcement) => {
    const content = toRunLink(announcement);
    const messageId = `run-${content.toolCallId ?? content.session}`;
    return emit({ type: "ACTIVITY_SNAPSHOT", messageId, activityType: "run", content, replace: true });
  };
}

/** The MCP notification that announces a run. */
export type McpProgress = {
  method: "notifications/progress";
  params: { progressToken: string | number; progress: number; message: string; _meta: Record<string, unknown> };
};

/** The last argument of a tool handler, in version 1 and in version 2 of MCP's TypeScript SDK. */
export type McpRequest =
  | { _meta?: { progressToken?: string | number }; sendNotification(notification: McpProgress): unknown }
  | { mcpReq: { _meta?: { progressToken?: string | number }; notify(notification: McpProgress): unknown } };

/**
 * Announces as MCP progress 0, with `{ session, sandbox }` in `_meta["runwatch/run"]`. Sends nothing if `request`
 * has no `progressToken`.
 */
export function announceToMcp(request: McpRequest): Announce {
  return ({ session, sandbox }) => {
    const progressToken = ("mcpReq" in request ? request.mcpReq : request)._meta?.progressToken;
    if (progressToken === undefined) return;
    const message = `running in ${sandbox} as ${session}`;
    const params = { progressToken, progress: 0, message, _meta: { "runwatch/run": { session, sandbox } } };
    const notification: McpProgress = { method: "notifications/progress", params };
    return "mcpReq" in request ? request.mcpReq.notify(notification) : request.sendNotification(notification);
  };
}
