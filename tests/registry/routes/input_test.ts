import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { RegistryClient } from "../../../src/client/registry_client.ts";
import { createRelay } from "../../../src/watch/relay/create_relay.ts";
import { FaultProxy } from "../../support/fault_proxy.ts";
import { NatsCluster } from "../../support/nats.ts";
import { SESSIONS_PATH, startRegistry, type TestRegistry } from "../../support/registry.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { waitUntil } from "../../support/wait.ts";

/** Reads lines without echo, and appends each to the file `typed`. The line `quit` ends it. */
const READER_SCRIPT = `stty -echo; n=0
while n=$((n + 1)); printf 'Answer %s: ' $n; read line && [ "$line" != quit ]; do echo "$line" >> typed; echo ok; done`;

const createClient = ({ url }: { url: string }, token: string) => new RegistryClient({ baseUrl: url, token });

const readTypedLines = ({ directory }: Sandbox) => Deno.readTextFileSync(`${directory}/typed`).split("\n").slice(0, -1);

/** Waits until the registry shows question number `n` of READER_SCRIPT, and returns its `since`. */
function waitForQuestion(client: RegistryClient, id: string, n: number) {
  return waitUntil(`question ${n}`, async () => {
    const { activity } = (await client.getSession(id)).run!;
    return activity?.prompt?.includes(`Answer ${n}:`) && activity.since;
  });
}

/** Returns the paths of the files under `directory` that contain `text`. */
function findFilesContaining(directory: string, text: string): string[] {
  return [...Deno.readDirSync(directory)].flatMap(({ name, isDirectory, isFile }) => {
    const path = `${directory}/${name}`;
    if (isDirectory) return findFilesContaining(path, text);
    return isFile && Buffer.from(Deno.readFileSync(path)).includes(text) ? [path] : [];
  });
}

async function listInputEvents(registry: TestRegistry, id: string) {
  const { events } = await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${id}/events`);
  return events.filter(({ kind }) => kind === "event");
}

Deno.test("input to a local run", async (t) => {
  await using sandbox = new Sandbox();
  const keys = await generateKeyPair("ES256"), jwksPath = `${sandbox.directory}/jwks.json`;
  Deno.writeTextFileSync(jwksPath, JSON.stringify({ keys: [await exportJWK(keys.publicKey)] }));
  const jwtArgs = ["--jwks", jwksPath, "--issuer", "i", "--audience", "a"];
  const registry = await startRegistry(sandbox, { args: ["--allow-input", ...jwtArgs] });
  const token = await registry.createToken("--input"), client = createClient(registry, token);
  const id = await sandbox.startRun([READER_SCRIPT]), inputPath = `${SESSIONS_PATH}/${id}/input`;
  const firstQuestion = await waitForQuestion(client, id, 1);

  await t.step("requires --allow-input and a token created with --input", async () => {
    const defaultRegistry = await startRegistry(sandbox, { token });
    const deniedClients = [createClient(defaultRegistry, token), createClient(registry, registry.token)];
    for (const route of ["share", "token"]) {
      const credential = await registry.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/${route}`, { input: true }, {
        token,
      });
      deniedClients.push(createClient(registry, credential.token));
    }
    for (const deniedClient of deniedClients) {
      await assert.rejects(deniedClient.sendInput(id, { text: "denied" }), { status: 403 });
      assert.equal((await deniedClient.getIdentity()).input, undefined);
    }
    assert.equal((await client.getIdentity()).input, true);
    assert.equal((await client.getSession(id)).run!.acceptsInput, true);
    assert.match(await sandbox.runCliOrThrow(["token", "list"]), /write\+input/);
    assert.equal((await sandbox.runCli(["token", "create", "--input", "--read-only"])).code, 2);
  });

  await t.step("no JWT claim grants the permission, and a relay does not pass it on", async () => {
    const claims = { iss: "i", aud: "a", exp: 4e9, owner: "acme", input: true };
    const jwt = await new SignJWT(claims).setProtectedHeader({ alg: "ES256" }).sign(keys.privateKey);
    const apiId = await registry.registerRun({}, { token: jwt });
    await assert.rejects(createClient(registry, jwt).sendInput(apiId, { text: "denied" }), /no input permission/);
    const relay = createRelay({ baseUrl: registry.url, credential: () => token });
    for (const path of [`/${id}/input`, inputPath]) {
      const response = await relay(new Request(`http://localhost${path}`, { method: "POST", body: '{"text":"x"}' }));
      assert.equal(response.status, 404);
    }
  });

  await t.step("refuses an invalid body without quoting it", async () => {
    const bodies = [{}, { keys: ["hunter2"] }, { keys: "hunter2" }, { text: "hunter2".repeat(10_000) }, '{"hunter2'];
    for (const body of [...bodies, { text: "x", questionSince: "hunter2" }, { text: ["hunter2"] }]) {
      const reply = await registry.requestJson("POST", inputPath, body, { token });
      assert.equal(reply.status, 400);
      assert.doesNotMatch(JSON.stringify(reply.body), /hunter2/);
    }
  });

  await t.step("types one answer to a question, and refuses the others", async () => {
    const sendAnswer = () => client.sendInput(id, { text: "hunter2", questionSince: firstQuestion });
    const results = await Promise.allSettled([sendAnswer(), sendAnswer(), sendAnswer()]);
    assert.deepEqual(results.map((result) => result.reason?.status ?? 200).sort(), [200, 409, 409]);
    await waitForQuestion(client, id, 2);
    await assert.rejects(sendAnswer(), /409: .*no longer waiting/);
    assert.deepEqual(readTypedLines(sandbox), ["hunter2"]);
    assert.deepEqual(findFilesContaining(sandbox.stateDirectory, "hunter2"), []);
    const [event, ...otherEvents] = await listInputEvents(registry, id);
    assert.deepEqual([event.payload, otherEvents], [{ type: "runwatch.input" }, []]);
    const forgedEvent = { kind: event.kind, actor: "someone-else", payload: event.payload };
    for (const body of [forgedEvent, { events: [forgedEvent] }]) {
      await assert.rejects(registry.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/events`, body), /is reserved/);
    }
  });

  await t.step("send stays local under RUNWATCH_URL, and a finished run refuses input", async () => {
    await sandbox.runCliOrThrow(["send", id, "quit", "--wait"], {
      env: { RUNWATCH_URL: registry.url, RUNWATCH_TOKEN: registry.token },
    });
    await assert.rejects(client.sendInput(id, { text: "late" }), /409: .*the run is done/);
    assert.equal((await client.getSession(id)).run!.acceptsInput, undefined);
  });
});

/** The run connects to one registry process through a proxy, and the input arrives at another. */
async function testForwardedInput(t: Deno.TestContext, storeArgs: string[], storeDirectories: string[]) {
  await using sandbox = new Sandbox();
  await using machine = new Sandbox();
  const args = ["--allow-input", ...storeArgs];
  const runNode = await startRegistry(sandbox, { args });
  const inputNode = await startRegistry(sandbox, { args, token: runNode.token });
  const token = await runNode.createToken("--input"), client = createClient(inputNode, token);
  using proxy = await FaultProxy.start(runNode.url);
  const env = { RUNWATCH_URL: proxy.url, RUNWATCH_TOKEN: runNode.token };
  const id = await machine.startRun(["--allow-input", READER_SCRIPT], { env });
  const expectedLines: string[] = [];
  const assertTyped = async (...lines: string[]) => {
    await waitForQuestion(client, id, expectedLines.push(...lines) + 1);
    assert.deepEqual(readTypedLines(machine), expectedLines);
  };

  await t.step("only a run with --allow-input takes input, and only its supervisor receives it", async () => {
    assert.equal((await client.getSession(id)).run!.acceptsInput, true);
    const otherId = await machine.startRun([READER_SCRIPT], { env });
    await waitForQuestion(client, otherId, 1);
    assert.equal((await client.getSession(otherId)).run!.acceptsInput, undefined);
    await assert.rejects(client.sendInput(otherId, { text: "denied" }), /403: .*run --allow-input/);
    const pipedId = await machine.startRun(["--allow-input", "--no-tty", "sleep 600"], { env });
    await assert.rejects(client.sendInput(pipedId, { text: "denied" }), /403: .*and a terminal/);
    for (const runId of [id, otherId]) {
      await assert.rejects(client.openInputStream(runId, "guess", new AbortController().signal), { status: 403 });
    }
  });

  await t.step("keystrokes through either node arrive in order, and only their sender is stored", async () => {
    const clients = [client, createClient(runNode, token)], password = "hunter2-ünï-0123456789";
    const questionSince = await waitForQuestion(client, id, 1);
    for (const [index, text] of [...password].entries()) {
      await clients[index % 2].sendInput(id, { text, appendEnter: false });
    }
    await client.sendInput(id, { keys: ["Enter"] });
    await assertTyped(password);
    await assert.rejects(client.sendInput(id, { text: "stale", questionSince }), /409: .*no longer waiting/);
    const answer = { text: "hunter2", questionSince: await waitForQuestion(client, id, 2) };
    const results = await Promise.allSettled(clients.map((client) => client.sendInput(id, answer)));
    assert.deepEqual(results.map((result) => result.reason?.status ?? 200).sort(), [200, 409]);
    await assertTyped("hunter2");

    const events = await listInputEvents(runNode, id);
    assert(events.length >= 1 && events.length <= 4, JSON.stringify(events));
    for (const { actor, payload } of events) {
      assert.match(actor, /^local\/[\da-f]{8}$/);
      assert.deepEqual(payload, { type: "runwatch.input" });
    }
    const directories = [machine.stateDirectory, ...storeArgs.length ? storeDirectories : [sandbox.stateDirectory]];
    assert.deepEqual(directories.flatMap((directory) => findFilesContaining(directory, "hunter2")), []);
    for (const { origin, process } of [runNode, inputNode]) {
      assert.doesNotMatch(await (await fetch(`${origin}/metrics`)).text(), /hunter2/);
      assert.equal(process.stderr.text, "");
    }
  });

  await t.step("send --registry --wait ignores the answered question while the registry still shows it", async () => {
    const outputAllowed = Promise.withResolvers<undefined>();
    proxy.selectFault = ({ path }) => path.includes("/input/") ? undefined : outputAllowed.promise;
    using senderProxy = await FaultProxy.start(inputNode.url);
    const reply = sandbox.runCliOrThrow(["send", "--registry", senderProxy.url, id, "cli", "--wait"], {
      env: { RUNWATCH_TOKEN: token },
    });
    await senderProxy.waitForRequests((requests) => requests.filter(({ path }) => /stream/.test(path)).length >= 2);
    await client.getSession(id);
    outputAllowed.resolve(undefined);
    assert.match(await reply, /ok\nAnswer 4:$/);
    await assertTyped("cli");
  });

  await t.step("input whose acknowledgement is lost is not repeated after the node dies", async () => {
    proxy.selectFault = ({ path }) => path.endsWith("/ack") ? "hang" : undefined;
    const rejection = assert.rejects(client.sendInput(id, { text: "once" }), /504: .*may have been typed/);
    await assertTyped("once");
    await runNode.kill("SIGTERM");
    await rejection;
    await assert.rejects(client.sendInput(id, { text: "offline" }), /409: .*not connected/);
    proxy.selectFault = () => undefined;
    proxy.targetUrl = inputNode.url;
    await sendOnceConnected(client, id, "reconnected");
    await assertTyped("reconnected");
  });

  await t.step("the input that ends the run is acknowledged, and a resumed run takes input again", async () => {
    await client.sendInput(id, { text: "quit" });
    await machine.runCliOrThrow(["wait", id], { env });
    await machine.runCliOrThrow(["resume", id], { env });
    await sendOnceConnected(client, id, "resumed");
    await waitForQuestion(client, id, 2);
    assert.deepEqual(readTypedLines(machine), [...expectedLines, "resumed"]);
  });
}

/** Repeats the input after a 409 only, which means that it was not typed. */
function sendOnceConnected(client: RegistryClient, id: string, text: string) {
  return waitUntil(
    "the supervisor to connect",
    () => client.sendInput(id, { text }).catch((error) => assert.equal(error.status, 409)),
  );
}

Deno.test("input to a forwarded run, on a state directory", (t) => testForwardedInput(t, [], []));

Deno.test("input to a forwarded run, on NATS", requirePrograms("nats-server"), async (t) => {
  const documentedPermissions = /```text\n(publish.*?)```/s.exec(
    Deno.readTextFileSync(new URL("../../../docs/cluster.md", import.meta.url)),
  )![1];
  const users = `[{ user: ann, password: s3cret, permissions: { ${documentedPermissions} } }]`;
  await using nats = await NatsCluster.start(1, `authorization { users: ${users} }`);
  await testForwardedInput(t, ["--store", nats.url.replace("//", "//ann:s3cret@")], [nats.servers[0].storeDirectory]);
});

Deno.test("a supervisor warns if input is refused, and discards input that was delayed in transit", async () => {
  await using machine = new Sandbox();
  const sessionJson = JSON.stringify({ id: crypto.randomUUID(), events: 0 }), acknowledgedNumbers: number[] = [];
  const toFrame = (clockMs: number, n?: number) =>
    `data: ${JSON.stringify({ channel: "c", clockMs, delivery: n && { n, input: { text: `line ${n}` } } })}\n\n`;
  // Relative to the first frame, the second was sent a minute before it arrived.
  const streamBodies = [toFrame(60_000) + toFrame(0, 1), toFrame(0) + toFrame(0, 2)];
  let allowsInput = false;
  await using server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    if (request.url.endsWith("/input/ack")) acknowledgedNumbers.push((await request.json()).n);
    if (!request.url.endsWith("/input/stream")) return new Response(sessionJson);
    if (!allowsInput) return Response.json({ error: "input is off" }, { status: 403 });
    return new Response(streamBodies.shift() ?? "", { headers: { "Content-Type": "text/event-stream" } });
  });
  const env = { RUNWATCH_URL: `http://127.0.0.1:${server.addr.port}/v1`, RUNWATCH_TOKEN: "token" };
  const refusedRun = await machine.runCli(["run", "-d", "--allow-input", READER_SCRIPT], { env });
  await machine.runCliOrThrow(["terminate", refusedRun.stdout.trim()]);
  assert.match(refusedRun.stderr, /gets no input from the registry: .*403: input is off/);
  assert.match(
    (await machine.runCli(["run", "--allow-input", "--into", "x", "true"], { env })).stderr,
    /Cannot combine/,
  );

  allowsInput = true;
  const id = await machine.startRun(["--allow-input", READER_SCRIPT], { env });
  await machine.runCliOrThrow(["wait", id, "--for", "ok"]);
  await waitUntil("an acknowledgement", () => acknowledgedNumbers.length > 0);
  assert.deepEqual([readTypedLines(machine), acknowledgedNumbers], [["line 2"], [2]]);
  await machine.runCliOrThrow(["terminate", id]);
});
