import assert from "node:assert/strict";
import { FaultProxy } from "../support/fault_proxy.ts";
import { SESSIONS_PATH, startRegistry } from "../support/registry.ts";
import { Sandbox } from "../support/sandbox.ts";

/** Starts a registry in the sandbox `server`, and creates a client `sandbox` with its URL and token. */
async function startClientAndRegistry() {
  const stack = new AsyncDisposableStack();
  const server = stack.use(new Sandbox()), sandbox = stack.use(new Sandbox());
  const registry = await startRegistry(server);
  Object.assign(sandbox.env, { RUNWATCH_URL: `${registry.url}/`, RUNWATCH_TOKEN: registry.token });
  return { server, sandbox, registry, [Symbol.asyncDispose]: () => stack.disposeAsync() };
}

const LOCAL_OPTIONS = { env: { RUNWATCH_URL: "" } };

Deno.test("a forwarded run is recorded masked on client and registry, and remote subcommands work on it", async () => {
  await using fixture = await startClientAndRegistry();
  const { sandbox, server } = fixture;
  const script = String
    .raw`stty -echo; printf '\033[1mé\377 %s %s\033[0m\n' "$API_KEY" "$RUNWATCH_TOKEN"; read x; seq 100000; exit 3`;
  const events = sandbox.spawnCli(["events"]);
  const id = await sandbox.startRun(["--name", "job", script], { env: { API_KEY: "a-secret-value" } });
  assert.partialDeepStrictEqual(await sandbox.getStatus(id.slice(0, 6)), { id, name: "job", status: "running" });
  await sandbox.runCliOrThrow(["wait", "job", "--for", String.raw`\[masked:API_KEY\] $`]);
  const viewer = sandbox.spawnCli(["attach", "job", "--read-only"]);
  await viewer.stdout.waitForText("masked");
  const offset = await sandbox.runCliOrThrow(["send", "job", ""]);
  await sandbox.runCliOrThrow(["wait", "job", "--for", "^100000$", "--after", offset]);
  assert.equal((await sandbox.runCli(["wait", "job"])).code, 3);
  assert.equal(await viewer.waitForExit(), 0);
  await events.stdout.waitForText(/"type":"ended"/);
  const { bytes } = await sandbox.runCli(["logs", id], LOCAL_OPTIONS);
  for (const reader of [sandbox, server]) assert(Buffer.from((await reader.runCli(["logs", id])).bytes).equals(bytes));
  assert.equal(await sandbox.runCliOrThrow(["logs", "job", "--tail", "2", "--plain"]), "99999\n100000");
  assert.equal(
    await sandbox.runCliOrThrow(["logs", "job", "--screen"]),
    await sandbox.runCliOrThrow(["logs", "job", "--screen"], LOCAL_OPTIONS),
  );
  assert.equal((await sandbox.runCli(["wait", "job", "--for", "masked", "--after", offset])).code, 1);
  assert.partialDeepStrictEqual(JSON.parse(await sandbox.runCliOrThrow(["list", "--json"])), {
    total: 1,
    runs: [{ id, exitCode: 3 }],
  });
  assert.equal((await sandbox.runCli(["status", "other"])).code, 1);
});

Deno.test("stop through the registry terminates the process, and resume reopens the session", async () => {
  await using fixture = await startClientAndRegistry();
  const { sandbox, server } = fixture;
  const id = await sandbox.startRun(["echo ready; sleep 600"]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "ready"]);
  await sandbox.runCliOrThrow(["stop", id]);
  assert.equal((await sandbox.getStatus(id, LOCAL_OPTIONS)).status, "stopped");
  await sandbox.runCliOrThrow(["resume", id, "--", "echo again; trap '' INT; sleep 600"]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "again"]);
  await server.runCliOrThrow(["terminate", id]);
  assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "stopped", attempt: 2, exitCode: 137 });
  assert.equal(await sandbox.runCliOrThrow(["logs", id, "--plain"]), "ready\n[runwatch: attempt 2]\nagain");
});

Deno.test("a registry outage does not affect the command, and every byte is delivered exactly once", async () => {
  await using fixture = await startClientAndRegistry();
  const { sandbox, registry, server } = fixture;
  using proxy = await FaultProxy.start(registry.url);
  proxy.selectFault = () => 503;
  const { code, stdout, stderr } = await sandbox.runCli([
    "run",
    "--registry",
    proxy.url,
    "--name",
    "job",
    "seq 300000; exit 4",
  ]);
  assert.equal(code, 4);
  assert.match(stderr, /registry is behind.*503/);
  let requestCount = 0;
  proxy.selectFault = () => ++requestCount % 2 ? "lose-reply" : undefined;
  await proxy.waitForRequests((requests) => requests.some(({ method, closed }) => method === "PATCH" && closed));
  assert.equal((await server.runCli(["wait", "job"])).code, 4);
  assert.equal((await server.runCli(["logs", "job"])).stdout, stdout);
});

Deno.test("--into forwards with a session-scoped token, appends the exit step and leaves the session open", async () => {
  await using fixture = await startClientAndRegistry();
  const { sandbox, registry } = fixture;
  const sessionId = await registry.registerRun();
  const env = { RUNWATCH_TOKEN: await registry.createToken("--session", sessionId) };
  const feed = await registry.openFeed(`root=${sessionId}`);
  const { code, stderr } = await sandbox.runCli(["run", "--into", sessionId, "echo hi; exit 2"], { env });
  assert.deepEqual([code, stderr], [2, ""]);
  await feed.waitUntil(({ events }) => events.length === 2);
  assert.deepEqual(feed.events.map(({ payload }) => payload), [{ message: "hi\n" }, {
    step: "exit",
    message: "exit 2",
  }]);
  assert.equal((await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${sessionId}`)).status, "running");
  assert.equal(
    (await sandbox.runCli(["wait", await sandbox.startRun(["--into", sessionId, "exit 6"], { env })], { env })).code,
    6,
  );
  const foregroundRun = sandbox.spawnCli(["run", "--into", sessionId, "echo waiting; sleep 600"], { env });
  await feed.waitUntil(({ text }) => text.includes("waiting"));
  await registry.requestOrThrow("POST", `${SESSIONS_PATH}/${sessionId}/stop`, {});
  assert.equal(await foregroundRun.waitForExit(), 130);
});

Deno.test("a rejected token is reported, and the command still runs", async () => {
  await using fixture = await startClientAndRegistry();
  const { code, stdout, stderr } = await fixture.sandbox.runCli(["run", "echo hi"], {
    env: { RUNWATCH_TOKEN: "not-a-real-token" },
  });
  assert.deepEqual([code, stdout], [0, "hi\n"]);
  assert.match(stderr, /not on the registry.*401/);
});

Deno.test("a run forwarded to a registry on the same state directory is stored once, with its child runs", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  sandbox.installOnPath();
  const env = { RUNWATCH_URL: registry.url, RUNWATCH_TOKEN: registry.token };
  await sandbox.runCliOrThrow(["run", "--name", "outer", "runwatch run --name inner echo hi"], { env });
  const [outer, inner] = [await sandbox.getStatus("outer"), await sandbox.getStatus("inner")];
  assert.equal(JSON.parse(await sandbox.runCliOrThrow(["list", "--json"])).total, 2);
  assert.equal((await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${inner.id}`)).parentSessionId, outer.id);
  assert.equal((await (await registry.openFeed(`root=${outer.id}`)).waitForEnd()).text, "hi\nhi\n");
});

Deno.test("a stop request whose timeoutMs is a duration string kills a forwarded run at that timeout", async () => {
  await using fixture = await startClientAndRegistry();
  const { sandbox, registry } = fixture;
  const id = await sandbox.startRun(["trap '' INT TERM; echo ready; sleep 600"]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "ready"]);
  await registry.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/stop`, { payload: { timeoutMs: "1s" } });
  assert.equal((await sandbox.runCli(["wait", id], LOCAL_OPTIONS)).code, 137);
});
