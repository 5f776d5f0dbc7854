// A chat server whose one tool runs a command that you can watch and stop. With a registry running:
//   export RUNWATCH_URL=http://127.0.0.1:7433/v1 RUNWATCH_TOKEN=$(runwatch token create)
//   deno run -A docs/examples/deno_server.ts [COMMAND…]
// Then open http://127.0.0.1:3000 in a browser, or:
//   curl -N -X POST http://127.0.0.1:3000/chat
import { createRelay, createWatch } from "@runwatch/runwatch";
import { runCommand } from "@runwatch/runwatch/node";

const baseUrl = Deno.env.get("RUNWATCH_URL") ?? "http://127.0.0.1:7433/v1";
const token = Deno.env.get("RUNWATCH_TOKEN");
const defaultScript = 'for i in $(seq 60); do echo "line $i"; sleep 1; done';
const argv = Deno.args.length > 0 ? Deno.args : ["sh", "-c", defaultScript];

// A production chat records the owner of each session and compares it with the request's user.
const sessions = new Set<string | undefined>();
const relay = createRelay({ baseUrl, credential: (_request, { session }) => sessions.has(session) && token });

async function runTool(res: { write(text: string): void }): Promise<void> {
  const watch = createWatch({ baseUrl, token, res, logger: console });
  const run = await watch("local", { id: "call_1", stepId: "step_1" }, argv.join(" "));
  if (run.session) sessions.add(run.session);
  else res.write("event: unwatched\ndata: {}\n\n");
  res.write(`event: result\ndata: ${JSON.stringify(await runCommand(run, argv))}\n\n`);
}

function handleChat(): Response {
  const { readable, writable } = new TextEncoderStream();
  const writer = writable.getWriter();
  const ignoreDisconnect = () => {}; // The run continues after the browser disconnects.
  runTool({ write: (text) => void writer.write(text).catch(ignoreDisconnect) }).catch(console.error).finally(() =>
    writer.close().catch(ignoreDisconnect)
  );
  return new Response(readable, { headers: { "Content-Type": "text/event-stream" } });
}

async function servePage(): Promise<Response> {
  const html = await Deno.readTextFile(new URL("chat.html", import.meta.url));
  return new Response(html, { headers: { "Content-Type": "text/html" } });
}

Deno.serve({
  hostname: "127.0.0.1",
  port: Number(Deno.env.get("PORT") ?? 3000),
  onListen: ({ port }) => console.log(`http://127.0.0.1:${port}`),
}, (request) => {
  const { pathname } = new URL(request.url);
  if (pathname.startsWith("/runs/")) return relay(request);
  if (pathname === "/chat" && request.method === "POST") return handleChat();
  if (pathname === "/") return servePage();
  // A page with a bundler imports `@runwatch/runwatch/element` instead.
  if (pathname === "/run-watch.js") {
    return fetch(new URL("/run-watch.js", baseUrl));
  }
  return new Response("Not found", { status: 404 });
});
