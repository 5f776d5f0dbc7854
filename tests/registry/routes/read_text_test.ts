import assert from "node:assert/strict";
import { createOutputEvents, createStepEvent, toBatches } from "../../../src/client/event_drafts.ts";
import { RegistryClient } from "../../../src/client/registry_client.ts";
import { RelayClient } from "../../../src/client/relay_client.ts";
import type { LineSearchQuery } from "../../../src/model/text_wire.ts";
import { Emulator } from "../../../src/terminal/emulator.ts";
import { createBlankScreen } from "../../../src/terminal/screen_state.ts";
import { toBytes } from "../../../src/text/bytes.ts";
import { createRelay } from "../../../src/watch/relay/create_relay.ts";
import { BackendSandbox } from "../../backends/support.ts";
import { NatsCluster } from "../../support/nats.ts";
import { SESSIONS_PATH, startRegistry, type TestRegistry } from "../../support/registry.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { waitUntil } from "../../support/wait.ts";

const createClient = ({ url, token }: TestRegistry) => new RegistryClient({ baseUrl: url, token });

async function appendOutput(client: RegistryClient, id: string, output: string) {
  for (const events of toBatches(createOutputEvents(toBytes(output), true))) await client.appendEvents(id, { events });
}

function formatLines(first: number, last: number) {
  const formatLine = (_: unknown, index: number) => `\x1b[31mline\x1b[0m ${first + index} ${"x".repeat(60)}\r\n`;
  return Array.from({ length: last - first + 1 }, formatLine).join("");
}

async function searchAllPages(client: RegistryClient, id: string, query: LineSearchQuery) {
  const lines: number[] = [];
  for (let from: number | null = 1; from !== null;) {
    const page = await client.text.searchLines(id, { ...query, from });
    lines.push(...page.matches.map(({ line }) => line));
    from = page.next;
  }
  return lines;
}

for (const store of ["SQLite", "NATS"]) {
  const options = store === "NATS" ? requirePrograms("nats-server") : {};
  Deno.test(`lines, search, steps and screen of a client's run on ${store}`, options, async (test) => {
    await using nats = store === "NATS" ? await NatsCluster.start() : undefined;
    await using sandbox = new BackendSandbox();
    const registry = await startRegistry(sandbox, { args: nats ? ["--store", nats.url] : [] });
    const client = createClient(registry), { text } = client;
    const createRun = () =>
      registry.registerRun({ run: { terminal: { cols: 80, rows: 24 } }, lease: { holder: "h", ms: 50_000 } });
    const id = await createRun(), startTime = Date.now();
    await appendOutput(client, id, formatLines(1, 60_000));
    await client.appendEvents(id, { events: [createStepEvent("test", "npm test")] });
    await appendOutput(client, id, `${formatLines(60_001, 120_000)}10%`);

    await test.step("the tail needs no index, and any line is found by number", async () => {
      const tail = await text.getLines(id, { tail: 2 });
      assert.deepEqual(tail.lines.map(({ line, text }) => [line, text.slice(0, 11)]), [[null, "line 120000"], [
        null,
        "10%",
      ]]);
      assert.equal(tail.total, null);
      for (const from of [119_999, 1, 55_555, 100_000]) {
        const { lines } = await text.getLines(id, { from, limit: 2 });
        assert.deepEqual(
          lines.map(({ line, text, styles }) => [line, text.split(" ")[1], styles]),
          [from, from + 1].map((line) => [line, `${line}`, [{ start: 0, end: 4, style: { foreground: 1 } }]]),
        );
        assert.equal(lines[0].offset, formatLines(1, from - 1).length);
        assert(Date.parse(lines[0].at!) >= startTime - 1000 && Date.parse(lines[0].at!) <= Date.now());
      }
    });

    await test.step("the lines on the screen change as the log grows", async () => {
      await appendOutput(client, id, "\r99%\r\ndone");
      const { lines, total, final } = await text.getLines(id, { tail: 2 });
      assert.deepEqual(lines.map(({ line, text }) => [line, text]), [[120_001, "99%"], [120_002, "done"]]);
      assert.deepEqual([total, final], [120_002, 120_002 - 24]);
      assert.deepEqual((await text.getLines(id, { from: 120_003 })).lines, []);
    });

    await test.step("a step's offset selects the line after it", async () => {
      const { steps, next } = await text.getSteps(id);
      assert.deepEqual([steps.map(({ step, message }) => [step, message]), next], [[["test", "npm test"]], null]);
      assert.equal((await text.getLines(id, { offset: steps[0].offset, limit: 1 })).lines[0].line, 60_001);
      assert.deepEqual((await text.getSteps(id, steps[0].seq)).steps, []);
    });

    await test.step("a search pages through the whole log", async () => {
      assert.deepEqual((await text.searchLines(id, { q: "ne 121 " })).matches, [
        { line: 121, offset: formatLines(1, 120).length, text: `line 121 ${"x".repeat(60)}`, start: 2, end: 9 },
      ]);
      const query = { q: String.raw`^LINE \d+0000 `, regex: true, ignoreCase: true, limit: 5 };
      assert.deepEqual(
        await searchAllPages(client, id, query),
        Array.from({ length: 12 }, (_, index) => 10_000 * (index + 1)),
      );
      assert.deepEqual(await searchAllPages(client, id, { q: "10%" }), []);
      assert.deepEqual(await searchAllPages(client, id, { q: "done" }), [120_002]);
      await assert.rejects(text.searchLines(id, { q: "(", regex: true }), { status: 400 });
      await assert.rejects(text.searchLines(id, { q: "" }), /q is required/);
    });

    await test.step("other requests are served during a search that backtracks", async () => {
      const controller = new AbortController();
      const search = text.searchLines(id, { q: String.raw`(\w+\s*)+!`, regex: true }, { signal: controller.signal });
      for (let from = 1; from < 20; from++) assert.equal((await text.getLines(id, { from })).lines[0].line, from);
      controller.abort();
      await assert.rejects(search, { name: "AbortError" });
    });

    await test.step("the screen keeps what a full-screen program drew megabytes earlier", async () => {
      assert.match((await text.getScreen(id)).text, /^line 119979 [^]*\n99%\ndone$/);
      await appendOutput(client, id, `\x1b[?1049h\x1b[Hheader${"\x1b[3;1Htick".repeat(300_000)}`);
      const screen = await text.getScreen(id);
      assert.deepEqual([screen.text, screen.fullScreen], ["header\n\ntick", true]);
      assert.equal(screen.offset, (await client.getSession(id)).run!.logBytes);
      const emulator = new Emulator({ ...createBlankScreen(0, screen.size), paint: screen.serialized });
      await emulator.write(toBytes("s"));
      assert.equal(emulator.getText(), "header\n\nticks");
    });

    await test.step("attempts, gaps and very long lines are marked", async () => {
      const id = await createRun();
      await appendOutput(client, id, `${"y".repeat(1_500_000)}z\r\n\x1b[?1049hpager`);
      await text.getScreen(id);
      await client.updateSession(id, { holder: "h", status: "running", run: { attempt: 2 } });
      await client.appendEvents(id, { events: createOutputEvents({ gap: 500 }, true) });
      await appendOutput(client, id, "again");
      const { lines } = await text.getLines(id, {});
      assert.deepEqual(lines.map(({ line, truncated, attempt, gap }) => [line, truncated, attempt, gap].join()), [
        "1,true,,",
        "2,,,",
        "3,,2,",
        "4,,,500",
        "5,,,",
      ]);
      const [match] = (await text.searchLines(id, { q: "yz" })).matches;
      assert.deepEqual([match.line, match.text.slice(match.start, match.end)], [1, "yz"]);
      const screen = await text.getScreen(id);
      assert.deepEqual([screen.text, screen.fullScreen, screen.attempt], ["again", false, 2]);
    });

    await test.step("a search matches across the parts of a long line, and numbers the lines after it", async () => {
      const id = await createRun();
      await appendOutput(client, id, `first\r\n${"x".repeat(1_048_000)}${"y".repeat(20_000)}z\r\nxyz\r\nxyz`);
      assert.deepEqual(await searchAllPages(client, id, { q: "xy+z$", regex: true, limit: 1 }), [2, 3, 4]);
      assert.deepEqual(await searchAllPages(client, id, { q: "^y|y$", regex: true }), []);
    });

    await test.step("a share link and a relay read only their own run", async () => {
      const [sharedId, { token }] = await createRun().then(async (id) =>
        [id, await client.shareSession(id, 600_000)] as const
      );
      await appendOutput(client, sharedId, "Save\x1b[1Cit\x1b[9Gnow?");
      const relay = createRelay({
        baseUrl: registry.url,
        credential: (_, { session }) => session === sharedId && token,
      });
      await using server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, relay);
      const relayed = new RelayClient({ relay: `http://127.0.0.1:${server.addr.port}/runs` }).text;
      assert.equal((await relayed.getLines(sharedId, { tail: 1 })).lines[0].text, "Save it now?");
      assert.equal((await relayed.searchLines(sharedId, { q: " it " })).matches[0].start, 4);
      assert.equal((await relayed.getScreen(sharedId)).text, "Save it now?");
      assert.deepEqual(await relayed.getSteps(sharedId), { steps: [], next: null });
      for (const route of ["lines", "search", "steps", "screen"] as const) {
        await assert.rejects(relayed.requestRoute(id, route, { q: "x" }), { status: 403 });
        assert.equal(
          (await registry.requestJson("GET", `${SESSIONS_PATH}/${id}/${route}?q=x`, undefined, { token })).status,
          404,
        );
      }
      const [session] = (await client.listSessions({ prefix: sharedId })).sessions;
      assert.deepEqual([session.run!.lastLine, (await client.getSession(sharedId)).recentEvents![0].payload.message], [
        "Save it now?",
        "Save it now?",
      ]);
    });
  });
}

Deno.test("line numbers equal those of grep after the log is rotated", async () => {
  await using sandbox = new BackendSandbox();
  const client = createClient(await startRegistry(sandbox));
  const id = await sandbox.startUntilReady([
    "--max-log",
    "200KiB",
    "seq 20000; echo ready; read x; seq 90000; echo last",
  ]);
  assert.deepEqual(await searchAllPages(client, id, { q: "ready" }), [20_001]);
  await sandbox.runCliOrThrow(["send", id, "x"]);
  await sandbox.runCliOrThrow(["wait", id]);
  const { lines: [last], discardedBytes } = await client.text.getLines(id, { tail: 1 });
  assert(discardedBytes > 0);
  assert.match(await sandbox.runCliOrThrow(["grep", "last", id]), new RegExp(`:${last.line}:last$`));
});

Deno.test("the screen of a local and a forwarded pager equals logs --screen", requirePrograms("less"), async () => {
  await using sandbox = new BackendSandbox();
  await using registrySandbox = new BackendSandbox();
  const [localRegistry, remoteRegistry] = await Promise.all([startRegistry(sandbox), startRegistry(registrySandbox)]);
  const options = { env: { RUNWATCH_TOKEN: remoteRegistry.token } }, registryArgs = ["--registry", remoteRegistry.url];
  const id = await sandbox.startRun([...registryArgs, "seq 400000; seq 500 | LESS= less"], options);
  await sandbox.runCliOrThrow(["wait", id, "--for", "^:"]);
  await sandbox.runCliOrThrow(["send", id, "--key", "Space"]);
  const expected = `${Array.from({ length: 23 }, (_, index) => index + 24).join("\n")}\n:`;
  for (const registry of [localRegistry, remoteRegistry]) {
    await waitUntil("the second page", async () => (await createClient(registry).text.getScreen(id)).text === expected);
  }
  assert.equal(await sandbox.runCliOrThrow(["logs", id, "--screen"]), expected);
  assert.equal(await sandbox.runCliOrThrow(["logs", id, "--screen", ...registryArgs], options), expected);
});
