import assert from "node:assert/strict";
import { listRunsByPriority } from "../../src/control/list_by_priority.ts";
import { sendAndWait } from "../../src/control/send_and_wait.ts";
import { readText } from "../../src/control/text/read_text.ts";
import { waitForFirstRun } from "../../src/control/wait_for_runs.ts";
import { seedRuns } from "../support/seed.ts";
import { withDeadline } from "../support/wait.ts";
import { createControlFixture, testBothClients } from "./fixture.ts";

testBothClients("waits end on a question, on silence, or with the run", async ({ local, client }) => {
  const startScript = async (script) => await client.getRun(await local.startRun({ argv: [script] }));
  const [asking, sleeping, exiting] = await Promise.all(
    ["printf 'Name? '; read name", "sleep 600", "true"].map(startScript),
  );
  const first = await waitForFirstRun([sleeping, exiting, asking], { forInput: true, skipsEndedRuns: true });
  assert.deepEqual([first.condition, first.report.id, first.report.activity?.prompt?.trim()], [
    "input",
    asking.report.id,
    "Name?",
  ]);
  assert.equal((await sleeping.waitUntil({ forInput: true, idleMs: 100 })).condition, "idle");
  assert.equal((await sleeping.waitUntil({ forInput: true, idleMs: 600_000, timeoutMs: 50 })).condition, "timeout");
  assert.equal((await exiting.waitUntil({ forInput: true, idleMs: 0 })).condition, "exit");
});

testBothClients(
  "a list has waiting runs first, then live ones, and can be filtered",
  async ({ local, client, sandbox }) => {
    const askingId = await local.startRun({ argv: ["read line"], name: "asking", group: "a" });
    await local.startRun({ argv: ["sleep 600"], name: "sleeping" });
    await (await client.getRun(askingId)).waitUntil({ forInput: true });
    const state = { status: "error", exitCode: 1, signal: null, reason: "exit", endedAt: 1 } as const;
    const createdAt = Date.now() + 1000;
    seedRuns(sandbox.env.RUNWATCH_HOME, [
      { name: "lost", state: { ...state, status: "lost" } },
      { name: "failed", group: "a", state, createdAt },
      { name: "newest", createdAt: createdAt + 1 },
    ]);
    const listNames = async (options) => {
      const { runs, total } = await listRunsByPriority(client, options);
      return [runs.map(({ name }) => name).join(), total];
    };
    assert.deepEqual(await listNames({ limit: 3 }), ["asking,sleeping,newest", 5]);
    assert.deepEqual(await listNames({ group: "a" }), ["asking,failed", 2]);
    assert.deepEqual(await listNames({ waitingOnly: true }), ["asking", 1]);
    assert.deepEqual(await listNames({ status: "error", limit: 1 }), ["failed", 1]);
  },
);

testBothClients("events report a group's starts, questions and ends once each", async ({ local, client }) => {
  const events = client.subscribeEvents({ group: "agents", since: Date.now() })[Symbol.asyncIterator]();
  const readEvent = async () => {
    const { type, name, exitCode } = (await withDeadline("an event", events.next())).value;
    return [type, name, exitCode];
  };
  await local.startRun({ argv: ["true"], name: "other" });
  const run = await local.getRun(
    await local.startRun({ argv: ["read a; read b; exit 3"], name: "agent", group: "agents" }),
  );
  assert.deepEqual([await readEvent(), await readEvent()], [["started", "agent", null], ["waiting", "agent", null]]);
  await run.sendInput({ text: "a" });
  assert.deepEqual([await readEvent(), await readEvent()], [["working", "agent", null], ["waiting", "agent", null]]);
  await run.sendInput({ text: "b" });
  let event = await readEvent();
  if (event[0] === "working") event = await readEvent();
  assert.deepEqual(event, ["ended", "agent", 3]);
  await events.return!();
});

Deno.test("a reply is not satisfied by the previous prompt or by the echo", async () => {
  await using fixture = await createControlFixture("local");
  const { local } = fixture;
  for (const argv of [["sh", "-i"], ["bash", "--norc", "-i"]]) {
    const id = await local.startRun({ argv, env: { PS1: "ready> " } });
    await (await local.getRun(id)).waitUntil({ forInput: true });
    const run = await local.getRun(id);
    const { condition, inputOffset } = await sendAndWait(run, { text: "sleep 0.2; echo $((6 * 7))" });
    assert.equal(condition, "input");
    assert.match((await readText(await run.reloadRun(), { after: inputOffset })).output, /\n42\nready> $/);
    const result = await sendAndWait(await run.reloadRun(), {
      text: "sleep 0.2; echo end$((1)); sleep 600",
      pattern: /end.|ready>/,
    });
    assert.deepEqual([result.condition, result.match], ["pattern", "end1"]);
  }
});
