import assert from "node:assert/strict";
import { follow } from "../../mod.ts";
import { SESSIONS_PATH, startRegistry } from "../support/registry.ts";
import { Sandbox } from "../support/sandbox.ts";
import { DEADLINE_MS } from "../support/wait.ts";

Deno.test("follow yields the questions, title and group of a forwarded run", async () => {
  await using server = new Sandbox();
  await using client = new Sandbox();
  const { url: baseUrl, token } = await startRegistry(server);
  const script = `printf '\\033]0;Deploy\\007Sure? '; read a; printf 'Really? '; read b`;
  const id = await client.startRun(["--registry", baseUrl, "--group", "ci", script], {
    env: { RUNWATCH_TOKEN: token },
  });
  const questions = new Map();
  let output = "", lastRun;
  for await (const update of follow({ baseUrl, token, session: id, signal: AbortSignal.timeout(DEADLINE_MS) })) {
    if (update.type === "output") output += update.text;
    if (update.type !== "status") continue;
    const { activity } = lastRun = update.run;
    if (activity?.state !== "waiting" || questions.has(activity.since)) continue;
    questions.set(activity.since, activity.prompt);
    assert.deepEqual(activity, (await client.getStatus(id)).activity);
    await client.runCliOrThrow(["send", id, "y"]);
  }
  assert.deepEqual([...questions.values()], ["Sure?", "Really?"]);
  assert.equal(output.replaceAll("\r", ""), "Sure? y\nReally? y\n");
  assert.deepEqual([lastRun?.status, lastRun?.activity, lastRun?.title, lastRun?.group], [
    "done",
    null,
    "Deploy",
    "ci",
  ]);
});

Deno.test("a client's blocked progress is a question, and an invalid activity is refused", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox), path = `${SESSIONS_PATH}/${await registry.registerRun()}`;
  const reportProgress = async (payload: object) => {
    await registry.requestOrThrow("POST", `${path}/events`, { kind: "progress", payload });
    return (await registry.requestOrThrow("GET", path)).run.activity;
  };
  const question = await reportProgress({ phase: "blocked", activity: "Approve?" });
  assert.deepEqual([question.state, question.prompt, question.source], ["waiting", "Approve?", "program"]);
  assert.deepEqual(await reportProgress({ phase: "blocked", activity: "Approve?", pct: 5 }), question);
  const { state, kind, prompt, since } = await reportProgress({ phase: "running", activity: "Building" });
  assert.deepEqual([state, kind, prompt], ["working", null, null]);
  assert(since > question.since);
  assert.equal((await registry.requestJson("PATCH", path, { run: { activity: { state: "asleep" } } })).status, 400);
});
