import { simulateReadableStream } from "ai";
import { MockLanguageModelV4 } from "ai/test";

const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

/** A model that needs no API key. It runs the user's message as a command, and then repeats the tool's result. */
export const demoModel = new MockLanguageModelV4({
  doStream({ prompt }) {
    const [part] = prompt.at(-1)!.content;
    if (typeof part === "string") {
      throw new TypeError("The last message must be the user's or a tool's");
    }
    const chunks = part.type === "text"
      ? [{
        type: "tool-call",
        toolCallId: crypto.randomUUID(),
        toolName: "shell",
        input: JSON.stringify({ command: part.text }),
      }, { type: "finish", finishReason: { unified: "tool-calls", raw: undefined }, usage }] as const
      : [
        { type: "text-start", id: "reply" },
        {
          type: "text-delta",
          id: "reply",
          delta: `The tool returned ${JSON.stringify("output" in part && part.output)}`,
        },
        { type: "text-end", id: "reply" },
        { type: "finish", finishReason: { unified: "stop", raw: undefined }, usage },
      ] as const;
    return Promise.resolve({ stream: simulateReadableStream({ chunks: [...chunks] }) });
  },
});
