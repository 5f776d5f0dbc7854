import assert from "node:assert/strict";
import { createWatch, follow } from "../../mod.ts";
import { startRegistry } from "../support/registry.ts";
import { Sandbox } from "../support/sandbox.ts";
import { withDeadline } from "../support/wait.ts";
import { LONG_TIMEOUT_MS, readUntilText, renderUpdates } from "./behaviour/harness.ts";

Deno.test("a run and its reader survive SIGKILL of the registry, and the CLI reads the run", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const options = { baseUrl: registry.url, token: registry.token };
  await using run = await createWatch({ ...options, timeoutMs: LONG_TIMEOUT_MS })("box", null, "count");
  const feed = follow({ ...options, session: run.session });
  let expectedText = "";
  const writeInterval = setInterval(() => {
    const line = `${expectedText.length}\n`;
    expectedText += line;
    run.write(line);
  }, 2);
  const received = [];
  try {
    for (let i = 0; i < 2; i++) {
      received.push(...await withDeadline("output", readUntilText(feed, "\n")));
      await registry.restart();
    }
  } finally {
    clearInterval(writeInterval);
  }
  await run.done("error", { exitCode: 7 });
  assert.equal(
    renderUpdates([...received, ...await withDeadline("the end", Array.fromAsync(feed))]),
    `${expectedText}<exit: exit 7>`,
  );
  const [logs, wait] = await Promise.all([
    sandbox.runCli(["logs", run.session]),
    sandbox.runCli(["wait", run.session]),
  ]);
  assert.deepEqual([logs.stdout, wait.code], [expectedText, 7]);
});
