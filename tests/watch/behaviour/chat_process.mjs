// A minimal chat server process: it makes one tool call and holds no handle that would prevent its exit.
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { createWatch } from "@runwatch/runwatch";

const { command, finalStatus, delayMs = 0, ...options } = JSON.parse(process.argv[2]);
const run = await createWatch(options)("box");
run.write("hello\n");
if (command) {
  await (await import("@runwatch/runwatch/node")).runCommand(run, command);
}
await sleep(delayMs);
if (finalStatus) await run.done(finalStatus);
console.log(run.session);
