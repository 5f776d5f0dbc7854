import assert from "node:assert/strict";
import { seedRuns } from "../support/seed.ts";
import { createControlFixture, readText, testBothClients } from "./fixture.ts";

testBothClients("a run's output, screen and result are read as it ran", async ({ local, client, sandbox }) => {
  const id = await local.startRun({
    argv: ['echo "$GREETING"; pwd; read line; echo "got $line"; exit 3'],
    env: { GREETING: "hi" },
  });
  const run = await client.getRun(id), followedText = readText(run.readOutput({ follow: true }));
  assert.equal((await run.waitUntil({ pattern: /\/rw-/ })).condition, "pattern");
  assert.equal((await run.waitUntil({ timeoutMs: 0 })).condition, "timeout");
  await (await local.getRun(id)).sendInput({ text: "x" });
  const { report } = await run.waitForExit();
  assert.deepEqual([report.status, report.exitCode], ["error", 3]);
  const expected = `hi\r\n${sandbox.directory}\r\nx\r\ngot x\r\n`, finishedRun = await client.getRun(id.slice(0, 8));
  assert.equal(await followedText, expected);
  assert.equal(await readText(finishedRun.readOutput({ from: 4 })), expected.slice(4));
  assert.equal(await finishedRun.readScreen(), expected.replaceAll("\r", "").trim());
});

testBothClients("a name selects the live run, and stopRun ends it", async ({ local, client }) => {
  const olderId = await local.startRun({ argv: ["true"], name: "build" }), olderRun = await local.getRun(olderId);
  await olderRun.waitForExit();
  await (await local.getRun(await local.startRun({ argv: ["true"], name: "build" }))).waitForExit();
  await (await local.getRun(olderId)).resumeRun({ argv: ["sleep", "600"] });
  const { runs, total } = await client.listRuns({ liveOnly: true });
  assert.deepEqual([runs.map(({ id, attempt }) => [id, attempt]), total], [[[olderId, 2]], 1]);
  const report = await (await client.getRun("build")).stopRun();
  assert.deepEqual([report.id, report.status], [olderId, "stopped"]);
  assert.equal((await client.listRuns({ limit: 1 })).total, 2);
});

testBothClients("an unknown or ambiguous reference is refused", async ({ client, sandbox }) => {
  const ids = ["0", "1"].map((digit) => `abcd${digit}000-0000-4000-8000-000000000000`);
  seedRuns(sandbox.env.RUNWATCH_HOME, ids.map((id) => ({ id })));
  await assert.rejects(client.getRun("missing"), { kind: "not-found" });
  await assert.rejects(client.getRun("abcd"), { kind: "refused", message: /ambiguous/ });
  assert.equal((await client.getRun(" ABCD1 ")).report.id, ids[1]);
});

testBothClients("every wait can be aborted, and the run continues", async ({ local, client }) => {
  const id = await local.startRun({ argv: ["sleep", "600"] }), run = await client.getRun(id);
  const controller = new AbortController(), { signal } = controller, reason = new Error("cancelled");
  const waits = Promise.allSettled([
    run.waitForExit({ signal }),
    run.waitUntil({ pattern: /never/, signal }),
    readText(run.readOutput({ follow: true, signal })),
  ]);
  await client.listRuns();
  controller.abort(reason);
  assert.deepEqual(await waits, Array(3).fill({ status: "rejected", reason }));
  assert.equal((await client.getRun(id)).report.status, "running");
});

Deno.test("the local client removes and prunes runs, and the remote client refuses what a registry cannot do", async () => {
  await using fixture = await createControlFixture("remote");
  const { local, client, sandbox } = fixture;
  seedRuns(sandbox.env.RUNWATCH_HOME, [{ name: "first" }, { name: "second" }]);
  const remoteRun = await client.getRun("first");
  await assert.rejects(client.startRun({ argv: ["true"] }), { kind: "refused" });
  await assert.rejects(remoteRun.resumeRun(), { kind: "refused" });
  await (await local.getRun("second")).removeRun();
  assert.deepEqual(await Array.fromAsync(local.pruneRuns({ olderThanMs: 0 })), [{ id: remoteRun.report.id }]);
  assert.equal((await client.listRuns()).total, 0);
});
