import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { requirePrograms } from "../support/require_programs.ts";
import { PROGRAM_ARGV, Sandbox } from "../support/sandbox.ts";
import { DEADLINE_MS, waitUntil } from "../support/wait.ts";

/** Connects the official client to `runwatch mcp`. */
async function connectClient(sandbox, args = [], { cwd = sandbox.directory, clientOptions = {} } = {}) {
  const [command, ...programArgs] = PROGRAM_ARGV, errors = [];
  const transport = new StdioClientTransport({
    command,
    args: [...programArgs, "mcp", ...args],
    cwd,
    env: sandbox.env,
  });
  const client = new Client({ name: "test", version: "1" }, clientOptions);
  client.onerror = (error) => errors.push(error);
  await client.connect(transport);
  sandbox.cleanup.defer(async () => {
    await client.close();
    assert.deepEqual(errors, []);
  });
  await client.listTools();
  const callRaw = (name, input, options = {}) =>
    client.callTool({ name, arguments: input }, { timeout: DEADLINE_MS, ...options });
  const call = async (name, input = {}, options = {}) => {
    const { isError, content: [{ text }], structuredContent } = await callRaw(name, input, options);
    assert(!isError, text);
    return { ...structuredContent, text };
  };
  const getError = async (name, input) => {
    const { isError, content: [{ text }] } = await callRaw(name, input);
    assert(isError, text);
    return text;
  };
  return { client, transport, call, getError };
}

for (const [revision, mode] of [["2025-11-25", "legacy"], ["2026-07-28", { pin: "2026-07-28" }]]) {
  Deno.test(`revision ${revision}: a short command and a [y/N] prompt each take one call`, async () => {
    await using sandbox = new Sandbox();
    const { client, call } = await connectClient(sandbox, [], { clientOptions: { versionNegotiation: { mode } } });
    assert.equal(client.getNegotiatedProtocolVersion(), revision);
    const { tools } = await client.listTools();
    assert.equal(tools.length, 7);
    assert(tools.every(({ outputSchema, annotations }) => outputSchema && "readOnlyHint" in annotations));
    assert(JSON.stringify(tools).length < 6000, `the tool list has ${JSON.stringify(tools).length} bytes`);

    const env = { API_TOKEN: "not-for-the-agent" };
    const short = await call("run_command", { command: 'stty size; echo "$PAGER $API_TOKEN"; exit 3', env });
    assert.deepEqual([short.output, short.exitCode, short.condition], ["50 200\ncat [masked:API_TOKEN]\n", 3, "exit"]);
    assert.equal(short.text, `${short.output}[run ${short.id.slice(0, 8)}: error, exit 3]`);

    const question = await call("run_command", { command: 'printf "Delete? [y/N] "; read answer; echo "got $answer"' });
    assert.deepEqual([question.output, question.condition], ["Delete? [y/N] ", "input"]);
    assert.match(question.text, /waiting for input/);
    const reply = await call("send_input", { id: question.id, text: "y" });
    assert.deepEqual([reply.output, reply.status], ["Delete? [y/N] y\ngot y\n", "done"]);
    assert.equal((await call("read_output", { id: question.id })).output, "");
  });
}

Deno.test("arguments as models write them: a final line feed, null, empty strings and inline flags", async () => {
  await using sandbox = new Sandbox();
  const { call, getError } = await connectClient(sandbox);
  const command = 'printf "One? "; read a; printf "Delete? [Y/n] "; read b; echo "GOT $a$b"; read c; read d; read e';
  const { id, condition } = await call("run_command", { command, name: "", cwd: null, waitFor: "", timeoutMs: null });
  assert.equal(condition, "input");
  assert.equal((await call("send_input", { id, text: "y\r\n", keys: null })).output, "One? y\nDelete? [Y/n] ");
  const reply = await call("send_input", { id, text: "n\n", waitFor: "(?i)^got [[:lower:]]{2}$" });
  assert.match(reply.output, /GOT yn/);
  assert.match((await call("search_output", { pattern: "(?i)^got [[:lower:]]{2}$" })).text, /:3:GOT yn/);
  assert.equal((await call("send_input", { id, text: "if x:\n  pass\n" })).condition, "exit");
  assert.match(await getError("send_input", { id, text: "" }), /has already ended as "done"/);
});

Deno.test("a dev server outlives a killed MCP server, and the next one finds it and stops its process tree", async () => {
  await using sandbox = new Sandbox();
  const first = await connectClient(sandbox);
  const server = `require("http").createServer((_, reply) => reply.end("hello"))
    .listen(0, "127.0.0.1", function () { console.log("ready on", this.address().port) })`;
  const input = { command: `setsid sleep 601 & exec node -e '${server}'`, name: "dev", waitFor: "ready on \\d+$" };
  const started = await first.call("run_command", input);
  assert.equal(started.condition, "pattern");
  Deno.kill(first.transport.pid, "SIGKILL");

  const { call } = await connectClient(sandbox);
  assert.equal(await (await fetch(`http://127.0.0.1:${/\d+/.exec(started.output)}`)).text(), "hello");
  assert.deepEqual((await call("list_runs")).runs.map(({ id, status }) => [id, status]), [[started.id, "running"]]);
  const again = await call("run_command", input);
  assert.equal(again.id, started.id);
  assert.match(again.text, /already running/);
  assert.equal((await call("stop_run", { id: "dev" })).status, "stopped");
  assert.doesNotMatch(JSON.stringify(sandbox.listProcesses()), /sleep.601|createServer/);
});

Deno.test(
  "pdb is driven a step at a time, and less returns its screen",
  requirePrograms("python3", "less"),
  async () => {
    await using sandbox = new Sandbox();
    const { call } = await connectClient(sandbox);
    Deno.writeTextFileSync(`${sandbox.directory}/sum.py`, "total = 6 * 7\nprint(total)\n");
    const { id, output } = await call("run_command", { command: "python3 -m pdb sum.py" });
    assert.match(output, /-> total = 6 \* 7\n\(Pdb\) $/);
    assert.match((await call("send_input", { id, text: "next" })).output, /-> print\(total\)\n\(Pdb\) $/);
    assert.equal((await call("send_input", { id, text: "p total" })).output, "(Pdb) p total\n42\n(Pdb) ");

    const pager = await call("run_command", { command: "seq 500 > numbers; less numbers" });
    const page = await call("send_input", { id: pager.id, keys: ["Space"] });
    assert.deepEqual(page.output.split("\n"), [...Array.from({ length: 49 }, (_, index) => `${index + 50}`), ":"]);
  },
);

Deno.test("one error is found in 100 MB of output, of which a result has only the start and the end", async () => {
  await using sandbox = new Sandbox();
  const { call } = await connectClient(sandbox);
  const filler = `yes "$(printf %0998d 0)" | head -n 50000`;
  const command = `echo first; ${filler}; printf '\\033[31merror\\033[0m: TS2345\\n'; ${filler}; echo last`;
  let result = await call("run_command", { command, name: "build", timeoutMs: DEADLINE_MS });
  assert.match(result.output, /^first\n[^]*bytes omitted[^]*\nlast\n$/);
  assert(result.output.length <= 16_000 && result.omittedBytes > 99e6);
  assert.match(result.text, /use search_output/);
  const { lines: [{ offset }], text } = await call("search_output", { pattern: "error: TS\\d+" });
  assert.equal(text, `build:50002:error: TS2345 [offset ${offset}]`);
  result = await call("read_output", { id: "build", after: offset, maxBytes: 200 });
  assert.match(result.output, /^error: TS2345\n/);
});

Deno.test("a wait reports progress, covers several runs, and when cancelled leaves them running", async () => {
  await using sandbox = new Sandbox();
  const { call } = await connectClient(sandbox);
  const [first, second] = await Promise.all(
    ["echo one; sleep 600", "while [ ! -e go ]; do sleep 0.1; done; exit 4"].map((command) =>
      call("run_command", { command, timeoutMs: 0 })
    ),
  );
  assert.equal(first.condition, "timeout");
  const ids = [first.id, second.id], controller = new AbortController();
  await assert.rejects(
    call("wait_for_run", { ids }, { signal: controller.signal, onprogress: () => controller.abort() }),
  );
  Deno.writeTextFileSync(`${sandbox.directory}/go`, "");
  const result = await call("wait_for_run", { ids });
  assert.deepEqual([result.id, result.exitCode], [second.id, 4]);
  const unread = await call("read_output", { id: first.id });
  assert.deepEqual([first.output + unread.output, unread.status], ["one\n", "running"]);
});

Deno.test("a wait skips the questions and ends that a wait has reported", async () => {
  await using sandbox = new Sandbox();
  const { call } = await connectClient(sandbox);
  const ended = await call("run_command", { command: "true" });
  const asking = await call("run_command", { command: "printf 'Name: '; read a; printf 'Age: '; read b" });
  const ids = [ended.id, asking.id];
  assert.equal(asking.condition, "input");
  const firstResults = [await call("wait_for_run", { ids }), await call("wait_for_run", { ids })];
  assert.deepEqual(firstResults.map(({ condition }) => condition).sort(), ["exit", "input"]);
  assert.equal((await call("wait_for_run", { ids, timeoutMs: 500 })).condition, "timeout");
  for (const expected of [["input", "Ann\nAge:"], ["exit", "3"]]) {
    const pendingResult = call("wait_for_run", { ids });
    await sandbox.runCliOrThrow(["send", asking.id, expected[0] === "input" ? "Ann" : "3"]);
    const { id, condition, output } = await pendingResult;
    assert.deepEqual([id, condition], [asking.id, expected[0]]);
    assert(output.trimEnd().endsWith(expected[1]), output);
  }
  assert.equal((await call("wait_for_run", { ids })).condition, "exit");
});

Deno.test("a server reaches only its group, and names the cause of bad input", async () => {
  await using sandbox = new Sandbox();
  const { call, getError } = await connectClient(sandbox);
  const own = await call("run_command", { command: "echo own", name: "job" });
  const foreignId = await sandbox.startRun(["--name", "job", "echo private; sleep 600"]);
  await sandbox.runCliOrThrow(["wait", foreignId, "--for", "private"]);
  assert.equal((await call("stop_run", { id: "job" })).id, own.id);
  assert.equal((await call("search_output", { pattern: "private" })).text, "No matches.");
  for (
    const [name, input, cause] of [
      ["stop_run", { id: foreignId }, /No run in the group/],
      ["search_output", { pattern: "x", ids: [foreignId] }, /No run in the group/],
      ["search_output", { pattern: "(" }, /Unterminated group/],
      ["run_command", { command: "true", waitFor: "(" }, /waitFor.*Unterminated group/s],
      ["run_command", { command: "true", cwd: "missing" }, /directory "missing" \(No such file/],
      ["run_command", { command: "true", timeout: 5 }, /timeout/],
      ["send_input", { id: own.id, text: "x" }, /not running/],
      ["send_input", { id: own.id, keys: ["Entr"] }, /"Entr" is not a key/],
    ]
  ) assert.match(await getError(name, input), cause);

  const reader = await connectClient(sandbox, ["--all", "--read-only"]);
  const { tools } = await reader.client.listTools();
  assert.deepEqual(tools.map(({ name }) => name), ["read_output", "wait_for_run", "search_output", "list_runs"]);
  assert.equal((await reader.call("read_output", { id: "job" })).output, "private\n");
});

Deno.test("--stop-on-exit stops the server's own runs when it is killed, and leaves no supervisor", async () => {
  await using sandbox = new Sandbox();
  const otherId = await sandbox.startRun(["--group", "shared", "sleep 600"]);
  const { call, transport } = await connectClient(sandbox, ["--stop-on-exit", "--group", "shared"]);
  const { id } = await call("run_command", { command: "echo ready; sleep 600", waitFor: "ready" });
  Deno.kill(transport.pid, "SIGKILL");
  await sandbox.runCli(["wait", id]);
  assert.deepEqual([(await sandbox.getStatus(id)).status, (await sandbox.getStatus(otherId)).status], [
    "stopped",
    "running",
  ]);
  await sandbox.runCliOrThrow(["stop", otherId]);
  await waitUntil("every process to exit", () => sandbox.listProcesses().length === 0);
});
