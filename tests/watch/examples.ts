// Checks of the documentation's examples, on the runtime that `program` starts.
import assert from "node:assert/strict";
import { follow } from "../../mod.ts";
import { Sandbox, Transcript } from "../support/sandbox.ts";
import { withDeadline } from "../support/wait.ts";
import { readUntilText, renderUpdates } from "./behaviour/harness.ts";
import { ROOT, runCommandOrThrow } from "./fixtures.ts";

/** Starts an example chat server, calls its tool, follows the run through its relay and stops it. */
export async function checkExampleServer(program: string[], env: Record<string, string>) {
  await using sandbox = new Sandbox();
  const command = ["sh", "-c", `(setsid sleep 600 &); echo "first $RUNWATCH_TOKEN$API_KEY"; sleep 600; echo second`];
  const server = sandbox.spawnCli(command, { program, env: { ...env, PORT: "0", API_KEY: "k3y-of-the-server" } });
  const [url] = await server.stdout.waitForText(/http:\S+(?=\n)/);
  const chat = new Transcript((await fetch(`${url}/chat`, { method: "POST" })).body!);
  const { session } = JSON.parse((await chat.waitForText(/data: (.*)\n/))[1]).data.delta.run;

  const feed = follow({ relay: `${url}/runs`, session });
  assert.equal(
    renderUpdates(await withDeadline("the first line", readUntilText(feed, "\n"))),
    "first [masked:API_KEY]\n",
  );
  const listCommandProcesses = () => sandbox.listProcesses().filter(({ command }) => /^(sh -c|sleep)/.test(command));
  assert.notDeepEqual(listCommandProcesses(), []);
  await assert.rejects(Array.fromAsync(follow({ relay: `${url}/runs`, session: crypto.randomUUID() })), {
    status: 403,
  });

  const headers = { "Content-Type": "application/json", Origin: url };
  const stopResponse = await fetch(`${url}/runs/stop`, { method: "POST", headers, body: JSON.stringify({ session }) });
  assert.deepEqual(await stopResponse.json(), { ok: true, stopped: 1 });
  await chat.waitForText('{"status":"stopped","exitCode":130,');
  const updates = await withDeadline("the end of the feed", Array.fromAsync(feed));
  assert.deepEqual([renderUpdates(updates), updates.at(-1).status], ["<exit: exit 130>", "stopped"]);
  assert.deepEqual([listCommandProcesses(), server.stderr.text], [[], ""]);
  await chat.ended;
}

/** Returns the JavaScript examples of the guide, each of which is a whole program. */
export function listGuideExamples() {
  return Array.from(
    Deno.readTextFileSync(`${ROOT}docs/library.md`).matchAll(
      /```js\n(.*?)```/gs,
    ),
    ([, code]) => code,
  );
}

/** Runs each JavaScript example of the guide. `program` reads a module from its stdin. */
export async function checkGuideExamples(program: string[], cwd: string, registry) {
  const outputs = [];
  for (const input of listGuideExamples()) {
    outputs.push(await runCommandOrThrow(program, { cwd, input, env: registry.env }));
  }
  const [result, announcement, ...otherOutputs] = outputs;
  assert.equal(result, "done 0 hello\n\n");
  assert.deepEqual(otherOutputs, ["12 tests passed\nexit 0\n", "ada 200\nbob 403\n"]);
  const { session } = JSON.parse(announcement.split("data: ")[1]).data.delta.run;
  const text = renderUpdates(await Array.fromAsync(follow({ baseUrl: registry.url, token: registry.token, session })));
  assert.equal(text, "<deploy: to staging>signing in with [masked:API_KEY]\n<exit: exit 0>");
}
