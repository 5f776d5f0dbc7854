import assert from "node:assert/strict";
import { ActivityWatcher } from "../../support/activity.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { TestTerminal } from "../../support/terminal.ts";
import { waitUntil } from "../../support/wait.ts";

/** Appends the variables and the event to `events`, as one line. */
const RECORD_EVENT = `printf '%s\\t%s\\t%s\\t%s\\t%s\\n' "$RUNWATCH_EVENT" "$RUNWATCH_RUN_ID" "$RUNWATCH_RUN_NAME" \
  "$RUNWATCH_MESSAGE" "$(cat)" >>events`;

async function waitForEvents(sandbox: Sandbox, count: number) {
  const readLines = () => Deno.readTextFileSync(`${sandbox.directory}/events`).split("\n").slice(0, -1);
  await waitUntil(`${count} events`, () => readLines().length >= count, { retryOnError: true });
  return readLines().map((line) => line.split("\t"));
}

Deno.test("--notify receives each question and the end as data, and outlives a stop", async () => {
  await using sandbox = new Sandbox();
  const prompt = "$(touch injected) `touch injected`?";
  const id = await sandbox.startRun([
    ...["--name", "job", "--notify", `${RECORD_EVENT}; exec sleep 999`],
    ...["--", "sh", "-c", 'while printf %s "$0"; read a; do :; done', prompt],
  ]);
  const [[type, runId, name, message, json]] = await waitForEvents(sandbox, 1);
  assert.deepEqual([type, runId, name, message], ["waiting", id, "job", `Run job is waiting for input: ${prompt}`]);
  const { activity } = await sandbox.getStatus(id);
  assert.deepEqual(JSON.parse(json), {
    type,
    id,
    name,
    at: activity.since,
    status: "running",
    exitCode: null,
    activity,
  });
  await sandbox.runCliOrThrow(["send", id, "y"]);
  await waitForEvents(sandbox, 2);
  await sandbox.runCliOrThrow(["stop", id]);
  const events = (await waitForEvents(sandbox, 3)).map((fields) => JSON.parse(fields[4]));
  assert.deepEqual(events.map(({ type, status }) => `${type} ${status}`), [
    "waiting running",
    "waiting running",
    "ended stopped",
  ]);
  await waitUntil(
    "three live notify commands",
    () => sandbox.listProcesses().filter((process) => JSON.stringify(process).includes('"sleep 999')).length === 3,
  );
  assert.throws(() => Deno.statSync(`${sandbox.directory}/injected`), Deno.errors.NotFound);
});

Deno.test("RUNWATCH_NOTIFY is the default, which an empty --notify disables, and its failure is ignored", async () => {
  await using sandbox = new Sandbox();
  const env = { RUNWATCH_NOTIFY: `${RECORD_EVENT}; echo noise; echo noise >&2; exit 9` };
  await sandbox.runCliOrThrow(["run", "--notify", "", "true"], { env });
  const { code, stdout, stderr } = await sandbox.runCli(["run", "--name", "job", "echo out; exit 3"], { env });
  assert.deepEqual([code, stdout, stderr], [3, "out\n", ""]);
  assert.deepEqual((await waitForEvents(sandbox, 1)).map((fields) => fields[3]), ["Run job ended: error (exit 3)"]);
});

Deno.test("a question that follows a viewer's keystroke causes no notification", async () => {
  await using sandbox = new Sandbox();
  const id = await sandbox.startRun(["--notify", RECORD_EVENT, "printf 'First? '; read a; printf 'Second? '; read b"]);
  const watcher = await ActivityWatcher.connect(sandbox, id);
  await waitForEvents(sandbox, 1);
  const terminal = new TestTerminal(sandbox, ["attach", id]);
  await terminal.waitForScreenText("First?");
  terminal.typeText("y\r");
  const { since } = await watcher.waitForActivity({ prompt: "Second?" });
  await waitUntil("the end of the debounce", () => Date.now() > since + 1500);
  await sandbox.runCliOrThrow(["send", id, "y"]);
  assert.deepEqual((await waitForEvents(sandbox, 2)).map(([type]) => type), ["waiting", "ended"]);
});
