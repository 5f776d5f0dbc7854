// A chat server whose one tool runs a command that you can watch and stop. With a registry running, in a directory
// where express and the library are installed (docs/library.md):
//   export RUNWATCH_URL=http://127.0.0.1:7433/v1 RUNWATCH_TOKEN=$(runwatch token create)
//   node express_server.mjs [COMMAND…]
//   curl -N -X POST http://127.0.0.1:3000/chat
import process from "node:process";
import express from "express";
import { createRelay, createWatch } from "@runwatch/runwatch";
import { runCommand, toNodeHandler } from "@runwatch/runwatch/node";

const { RUNWATCH_URL: baseUrl = "http://127.0.0.1:7433/v1", RUNWATCH_TOKEN: token, PORT = 3000 } = process.env;
const defaultScript = 'for i in $(seq 60); do echo "line $i"; sleep 1; done';
const argv = process.argv.length > 2 ? process.argv.slice(2) : ["sh", "-c", defaultScript];
const app = express();

// A production chat records the owner of each session and compares it with the request's user.
const sessions = new Set();
const relay = createRelay({ baseUrl, credential: (_request, { session }) => sessions.has(session) && token });
app.use("/runs", toNodeHandler(relay));

app.post("/chat", async (_req, res) => {
  res.type("text/event-stream");
  const watch = createWatch({ baseUrl, token, res, logger: console });
  const run = await watch("local", { id: "call_1", stepId: "step_1" }, argv.join(" "));
  sessions.add(run.session);
  res.end(`event: result\ndata: ${JSON.stringify(await runCommand(run, argv))}\n\n`);
});

const server = app.listen(PORT, "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`http://127.0.0.1:${server.address().port}`);
});
