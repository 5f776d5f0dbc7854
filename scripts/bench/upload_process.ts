/**
 * `upload_process.ts writable|runCommand FILE` uploads the output of `cat FILE` through the library. It prints the
 * session id, the duration and its own peak memory as JSON.
 *
 * @module
 */
import process from "node:process";
import { createWatch } from "../../mod.ts";
import { runCommand } from "../../node.ts";

const [method, path] = Deno.args;
const { RUNWATCH_URL: baseUrl, RUNWATCH_TOKEN: token } = process.env;
const run = await createWatch({ baseUrl, token, logger: console })("bench");
const startTime = performance.now();
if (method === "runCommand") await runCommand(run, ["cat", path]);
else {
  await new Deno.Command("cat", { args: [path], stdout: "piped" }).spawn().stdout.pipeTo(run.writable);
  await run.done("done");
}
const durationMs = performance.now() - startTime;
console.log(JSON.stringify({ id: run.session, durationMs, peakMb: process.resourceUsage().maxRSS * 1024 / 1e6 }));
