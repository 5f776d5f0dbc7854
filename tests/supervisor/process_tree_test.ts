import assert from "node:assert/strict";
import { BackendSandbox, createUniqueSleepCommand, findCommandLines } from "../backends/support.ts";

Deno.test("terminate kills a command whose arguments are runwatch's hidden subcommands", async () => {
  await using sandbox = new BackendSandbox();
  await Promise.all([["__emulate", "x"], ["__supervise", "x", "y.sock"]].map(async (args) => {
    const sleepCommand = createUniqueSleepCommand();
    const id = await sandbox.startUntilReady(["sh", "-c", `trap '' USR2; echo ready; ${sleepCommand}; :`, ...args]);
    await sandbox.runCliOrThrow(["terminate", id]);
    assert.deepEqual(findCommandLines(sleepCommand), []);
  }));
});
