import assert from "node:assert/strict";
import { V8_FLAGS } from "../../../src/supervisor/self_command.ts";
import { Sandbox } from "../../support/sandbox.ts";

Deno.test("grep prints lines and exits as grep does", async () => {
  await using sandbox = new Sandbox();
  await sandbox.runCliOrThrow([
    "run",
    "--name",
    "job",
    String.raw`printf '\033[31mError\033[0m: a\nb\nc\nd\nerror: e'`,
  ]);
  const runGrep = async (...args) => {
    const { code, stdout } = await sandbox.runCli(["grep", ...args]);
    return [code, stdout];
  };
  assert.deepEqual(await runGrep("-inC1", "error: "), [0, "job:1:Error: a\njob-2-b\n--\njob-4-d\njob:5:error: e\n"]);
  assert.partialDeepStrictEqual(JSON.parse((await runGrep("^[bc]", "job", "--json"))[1]), [
    { name: "job", line: 2, text: "b" },
    { name: "job", line: 3, text: "c" },
  ]);
  assert.deepEqual(await runGrep("-A1", "(?i)^ERROR"), [0, "job:1:Error: a\njob-2-b\n--\njob:5:error: e\n"]);
  assert.deepEqual(await runGrep("-wB", "2", "[e-r]"), [0, "job-3-c\njob-4-d\njob:5:error: e\n"]);
  assert.match((await sandbox.runCli(["grep", "-m1", "job"])).stderr, /Unknown option -m/);
  assert.match((await sandbox.runCli(["grep", String.raw`b\|c`])).stderr, /use \| between alternatives/);
  assert.deepEqual(await runGrep("-F", "("), [1, ""]);
  assert.deepEqual(await runGrep("("), [2, ""]);
  assert.deepEqual(await runGrep("b", "unknown"), [2, ""]);
});

Deno.test("patterns with `.*` match after a long line, which backtracking could not pass within the timeout", async () => {
  await using sandbox = new Sandbox();
  Deno.writeTextFileSync(`${sandbox.directory}/input`, `error ${"value ".repeat(120_000)}\nvalue: error, DONE\n`);
  await sandbox.runCliOrThrow(["run", "--name", "job", "cat input >&2"]);
  // A build passes these flags itself.
  const env = { DENO_V8_FLAGS: V8_FLAGS.replace("--v8-flags=", "") };
  for (const args of [["value.*error"], ["-i", ".*done"]]) {
    assert.equal(await sandbox.runCliOrThrow(["grep", ...args], { env }), "job:2:value: error, DONE");
  }
  const { match } = JSON.parse(await sandbox.runCliOrThrow(["wait", "job", "--json", "--for", "(?i).*done"]));
  assert.equal(match, "value: error, DONE");
});
