// Run by announce_test.ts. This directory has its own lock file, to keep these large packages controller of the main one.
import assert from "node:assert/strict";
import { type BaseEvent, EventType, HttpAgent } from "@ag-ui/client";
import { EventEncoder } from "@ag-ui/encoder";
import * as mcpClient2 from "@modelcontextprotocol/client";
// @ts-types="@modelcontextprotocol/sdk/client/index"
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
// @ts-types="@modelcontextprotocol/sdk/inMemory"
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
// @ts-types="@modelcontextprotocol/sdk/server/mcp"
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import * as mcpServer2 from "@modelcontextprotocol/server";
import { createUIMessageStream, createUIMessageStreamResponse, DefaultChatTransport, readUIMessageStream } from "ai";
import { type Announce, announceToAgUi, announceToAiSdk, announceToMcp, createWatch } from "../../../mod.ts";

const { RUNWATCH_URL: baseUrl, RUNWATCH_TOKEN: token } = Deno.env.toObject();

/** Runs a tool call that ends once `receipt` resolves. Returns its session id. */
async function runTool(announce: Announce, receipt: Promise<unknown>) {
  const run = await createWatch({ baseUrl, token, announce, timeoutMs: 60_000 })("box", { id: "call_1" });
  assert.notEqual(run.session, "");
  await receipt;
  await run.done("done");
  return run.session;
}

function startServer(handler: () => Response) {
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, handler);
  return { url: `http://127.0.0.1:${server.addr.port}`, [Symbol.asyncDispose]: () => server.shutdown() };
}

Deno.test("ai-sdk", async () => {
  const receipt = Promise.withResolvers<void>();
  let session;
  await using server = startServer(() =>
    createUIMessageStreamResponse({
      stream: createUIMessageStream({
        async execute({ writer }) {
          writer.write({ type: "tool-input-available", toolCallId: "call_1", toolName: "sh", input: { cmd: "ls" } });
          session = await runTool(announceToAiSdk(writer), receipt.promise);
          writer.write({ type: "tool-output-available", toolCallId: "call_1", output: "ok" });
        },
      }),
    })
  );
  const stream = await new DefaultChatTransport({ api: server.url })
    .sendMessages({ chatId: "c", messages: [], trigger: "submit-message", messageId: "m", abortSignal: undefined });
  let parts;
  for await ({ parts } of readUIMessageStream({ stream, terminateOnError: true })) {
    if (parts.some(({ type }) => type === "data-run")) receipt.resolve();
  }
  const [tool, ...otherParts] = JSON.parse(JSON.stringify(parts));
  assert.deepEqual([tool.input, tool.output], [{ cmd: "ls" }, "ok"]);
  assert.deepEqual(otherParts, [{
    type: "data-run",
    id: "call_1",
    data: { toolCallId: "call_1", session, sandbox: "box" },
  }]);
});

Deno.test("ag-ui", async () => {
  const receipt = Promise.withResolvers<void>();
  const encoder = new EventEncoder();
  const ids = { threadId: "t", runId: "r" }, toolCallId = "call_1";
  let session;
  await using server = startServer(() => {
    const body = new ReadableStream({
      async start(controller) {
        const emitEvent = (event: BaseEvent) => controller.enqueue(encoder.encode(event));
        emitEvent({ type: EventType.RUN_STARTED, ...ids });
        emitEvent({ type: EventType.TOOL_CALL_START, toolCallId, toolCallName: "sh" });
        emitEvent({ type: EventType.TOOL_CALL_END, toolCallId });
        session = await runTool(announceToAgUi(emitEvent), receipt.promise);
        emitEvent({ type: EventType.TOOL_CALL_RESULT, toolCallId, messageId: "m", content: "ok" });
        emitEvent({ type: EventType.RUN_FINISHED, ...ids });
        controller.close();
      },
    });
    const headers = { "Content-Type": encoder.getContentType() };
    return new Response(body.pipeThrough(new TextEncoderStream()), { headers });
  });
  const agent = new HttpAgent({ url: server.url, threadId: "t" });
  await agent.runAgent({ runId: "r" }, { onActivitySnapshotEvent: () => receipt.resolve() });
  assert.deepEqual(agent.messages.filter(({ role }) => role === "activity"), [
    { id: "run-call_1", role: "activity", activityType: "run", content: { toolCallId, session, sandbox: "box" } },
  ]);
  assert.equal(agent.messages.find(({ role }) => role === "tool")?.content, "ok");
});

function assertProgress(notifications: unknown[], result: unknown) {
  const session = (result as { content: { text: string }[] }).content[0].text;
  const _meta = { "runwatch/run": { session, sandbox: "box" } };
  assert.deepEqual(notifications, [{ progress: 0, message: `running in box as ${session}`, _meta }]);
}

const implementationInfo = { name: "test", version: "1" };

Deno.test("mcp-1", async () => {
  const receipt = Promise.withResolvers<number>(), notifications: unknown[] = [];
  const server = new McpServer(implementationInfo), client = new Client(implementationInfo);
  server.registerTool("sh", {}, async (extra) => ({
    content: [{ type: "text", text: await runTool(announceToMcp(extra), receipt.promise) }],
  }));
  const [clientTransport, serverTransport] = InMemoryTransport.createLinkedPair();
  await Promise.all([server.connect(serverTransport), client.connect(clientTransport)]);
  client.onerror = (error) => notifications.push(error);
  const result = await client.callTool({ name: "sh" }, undefined, {
    onprogress: (progress) => receipt.resolve(notifications.push(progress)),
  });
  assert(!(await client.callTool({ name: "sh" })).isError); // Without a progress token, no notification is sent.
  assertProgress(notifications, result);
  await client.close();
});

Deno.test("mcp-2", async () => {
  const receipt = Promise.withResolvers<number>(), notifications: unknown[] = [];
  const server = new mcpServer2.McpServer(implementationInfo), client = new mcpClient2.Client(implementationInfo);
  server.registerTool("sh", {}, async (context) => ({
    content: [{ type: "text", text: await runTool(announceToMcp(context), receipt.promise) }],
  }));
  const [clientTransport, serverTransport] = mcpServer2.InMemoryTransport.createLinkedPair();
  await Promise.all([server.connect(serverTransport), client.connect(clientTransport)]);
  assertProgress(
    notifications,
    await client.callTool({ name: "sh" }, { onprogress: (progress) => receipt.resolve(notifications.push(progress)) }),
  );
  await client.close();
});
