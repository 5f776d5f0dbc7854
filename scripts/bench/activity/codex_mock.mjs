// A Responses API on loopback. The argument selects its reply: `permission`, `answer`, or `stall`, which never ends.
import { createServer } from "node:http";
import process from "node:process";

const item = {
  permission: {
    type: "function_call",
    call_id: "call_1",
    name: "exec_command",
    arguments: JSON.stringify({ cmd: "touch result", sandbox_permissions: "require_escalated", justification: "Test" }),
  },
  answer: { type: "message", role: "assistant", content: [{ type: "output_text", text: "Finished." }] },
}[process.argv[2]];

createServer((request, response) => {
  if (!request.url.endsWith("/responses")) return response.writeHead(404).end();
  const sendEvent = (type, fields) => response.write(`data: ${JSON.stringify({ type, ...fields })}\n\n`);
  request.resume();
  response.writeHead(200, { "content-type": "text/event-stream" });
  sendEvent("response.created", { response: { id: "response_1" } });
  if (!item) return;
  sendEvent("response.output_item.done", { item });
  sendEvent("response.completed", { response: { id: "response_1" } });
  response.end();
}).listen(8000, "127.0.0.1", () => console.log("listening"));
