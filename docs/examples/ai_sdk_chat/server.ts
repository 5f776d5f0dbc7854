// An AI SDK chat with a shell tool that you can watch and stop, also after a reload. See docs/library.md.
import type { AddressInfo } from "node:net";
import process from "node:process";
import { announceToAiSdk, createRelay, createWatch, type RunLink } from "@runwatch/runwatch";
import { runCommand, toNodeHandler } from "@runwatch/runwatch/node";
import {
  consumeStream,
  convertToModelMessages,
  createUIMessageStream,
  isStepCount,
  pipeUIMessageStreamToResponse,
  streamText,
  tool,
  toUIMessageStream,
  type UIMessage,
  type UIMessageChunk,
} from "ai";
import express, { type Response } from "express";
import { z } from "zod";
import { demoModel } from "./demo_model.ts";

export type ChatMessage = UIMessage<unknown, { run: RunLink }>;

interface Chat {
  /** The messages before the latest reply. */
  messages: ChatMessage[];
  /** The latest reply from its first chunk, finished or not. Each reader gets a branch of it. */
  reply: ReadableStream<UIMessageChunk>;
}

const { RUNWATCH_URL: baseUrl, RUNWATCH_TOKEN: token, MODEL, PORT = 3000 } = process.env;
const chats = new Map<string, Chat>();
// A production chat records the owner of each session and compares it with the request's user.
const sessions = new Set<string | undefined>();

function createReply(messages: ChatMessage[]): ReadableStream<UIMessageChunk> {
  return createUIMessageStream<ChatMessage>({
    async execute({ writer }) {
      const watch = createWatch({
        baseUrl,
        token,
        logger: console,
        announce(announcement) {
          sessions.add(announcement.session);
          return announceToAiSdk(writer)(announcement);
        },
      });
      const shell = tool({
        description: "Run a shell command",
        inputSchema: z.object({ command: z.string() }),
        execute: async ({ command }, { toolCallId }) =>
          runCommand(await watch("local", { toolCallId }, command), command, { timeoutMs: 600_000 }),
      });
      const { stream } = streamText({
        model: MODEL ?? demoModel,
        messages: await convertToModelMessages(messages),
        tools: { shell },
        stopWhen: isStepCount(10),
      });
      writer.merge(toUIMessageStream({ stream }));
    },
  });
}

function readReply(chat: Chat): ReadableStream<UIMessageChunk> {
  const [retainedBranch, branch] = chat.reply.tee();
  chat.reply = retainedBranch;
  return branch;
}

function sendReply(chat: Chat | undefined, response: Response): void {
  if (chat) {
    pipeUIMessageStreamToResponse({ response, stream: readReply(chat) });
  } else response.sendStatus(204);
}

const app = express();
// This server runs commands and has no sign-in, so it rejects a foreign host name that resolves to this machine.
app.use((req, res, next) => ["127.0.0.1", "localhost"].includes(req.hostname) ? next() : res.sendStatus(403));
app.use(express.json({ limit: "10mb" }), express.static(`${import.meta.dirname}/public`));

const relay = createRelay({ baseUrl, credential: (_request, { session }) => sessions.has(session) && token });
app.use("/runs", toNodeHandler(relay));

app.post("/api/chat", (req, res) => {
  const { id, messages }: { id: string; messages: ChatMessage[] } = req.body;
  const chat = { messages, reply: createReply(messages) };
  chats.set(id, chat);
  consumeStream({ stream: readReply(chat) }); // The reply continues after the browser disconnects.
  sendReply(chat, res);
});
app.get("/api/chat/:id", (req, res) => res.json(chats.get(req.params.id)?.messages ?? []));
app.get("/api/chat/:id/stream", (req, res) => sendReply(chats.get(req.params.id), res));

const server = app.listen(Number(PORT), "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
