import assert from "node:assert/strict";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { CliOptions, Sandbox } from "../support/sandbox.ts";

export const REPOSITORY_ROOT = fileURLToPath(new URL("../../", import.meta.url));

/** The test process's environment, from which Deno reads its cache location and npm configuration. */
export const BUILD_ENV = {
  ...Deno.env.toObject(),
  PATH: `${dirname(Deno.execPath())}:${Deno.env.get("PATH")}`,
  NO_COLOR: "1",
};

/** The options of a command that builds or installs, which takes many times as long as a subcommand. */
export const BUILD_OPTIONS = { env: BUILD_ENV, deadlineMs: 600_000 };

/** Exercises `run`, `wait`, `send`, `logs --screen` and `serve`. */
export async function runSmokeTest(sandbox: Sandbox, options: CliOptions) {
  const id = await sandbox.startRun(["stty -echo; echo ready; read x; echo got $x; exit 7"], options);
  await sandbox.runCliOrThrow(["wait", id, "--for", "ready"], options);
  await sandbox.runCliOrThrow(["send", id, "it"], options);
  assert.equal((await sandbox.runCli(["wait", id], options)).code, 7);
  assert.equal(await sandbox.runCliOrThrow(["logs", id, "--screen"], options), "ready\ngot it");
  const server = sandbox.spawnCli(["serve", "--port", "0"], options);
  const [url] = await server.stdout.waitForText(/http\S+(?=\/v1\n)/);
  assert.match(await (await fetch(`${url}/run-watch.js`)).text(), /run-watch/);
  server.child.kill("SIGTERM");
  assert.equal(await server.waitForExit(), 0);
}
