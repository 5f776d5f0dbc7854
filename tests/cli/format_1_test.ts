// The fixture is a state directory written by version 0.1.0 and interrupted by a reboot: one run is still marked
// running, and the write-ahead log has uncheckpointed changes. Never edit or regenerate it.
import assert from "node:assert/strict";
import { SESSIONS_PATH, startRegistry } from "../support/registry.ts";
import { Sandbox } from "../support/sandbox.ts";
import { formatSequence } from "../support/seq.ts";

/** The fixture stores the hashes of these two tokens. They are valid nowhere else. */
const OWNER_TOKEN = "rw_mZ7mfHUg_VxnuXn3XTMoCwy1nPOHMhnt2Ne69KUUasU",
  ACME_TOKEN = "rw_x9EHmZWL8ygQZvJKDYtfHsGTppswxVmwWHWZezEpHMQ";
const API_RUN_ID = "11111111-1111-4111-8111-111111111111";

const SEQUENCE_OUTPUT = formatSequence(1, 100_000);
/** The fixture's runs, newest first, as `[name or id, status, exitCode, output]`. */
const EXPECTED_RUNS = [
  ["rebooted", "lost", null, "before\r\n"],
  [API_RUN_ID, "done", null, "12 passed\n"],
  ["child", "done", 0, "nested\n"],
  ["parent", "done", 0, "nested\n"],
  ["stopped", "stopped", 130, "\x1b[?1049h\x1b[2;3Hdrawn"],
  ["resumed", "done", 0, "first\r\nsecond\r\n"],
  ["masked", "done", 0, "[masked:API_TOKEN]\n"],
  [
    "capped",
    "done",
    0,
    `${SEQUENCE_OUTPUT.slice(0, 16_384)}\r\n[runwatch: 540668 bytes dropped]\r\n${SEQUENCE_OUTPUT.slice(557_052)}`,
  ],
  ["failed", "error", 3, Uint8Array.of(111, 117, 116, 255, 0)],
  ["coloured", "done", 0, "\x1b[32mgreen\x1b[0m ünï\r\n"],
] as const;

async function restoreFixture() {
  const sandbox = new Sandbox();
  const fixture = `${import.meta.dirname}/../fixtures/format-1`;
  await sandbox.runCliOrThrow(["-c", 'cp -R "$0" state && chmod -R go= state', fixture], { program: ["sh"] });
  return sandbox;
}

Deno.test("format 1: every run has its result and its exact output", async () => {
  await using sandbox = await restoreFixture();
  const { runs } = JSON.parse(await sandbox.runCliOrThrow(["list", "--json"]));
  assert.deepEqual(
    runs.map((run) => [run.name ?? run.id, run.status, run.exitCode]),
    EXPECTED_RUNS.map((run) => run.slice(0, 3)),
  );
  for (const [id, , , output] of EXPECTED_RUNS) {
    const { stdout, bytes } = await sandbox.runCli(["logs", id]);
    assert.deepEqual(typeof output === "string" ? stdout : bytes, output, id);
  }
  assert.equal((await sandbox.getStatus("capped")).logBytes, SEQUENCE_OUTPUT.length);
  assert.equal(await sandbox.runCliOrThrow(["logs", "stopped", "--screen"]), "drawn");
});

Deno.test("format 1: a stored command resumes, with its secret substituted from the environment", async () => {
  await using sandbox = await restoreFixture();
  assert.match((await sandbox.runCli(["resume", "masked"])).stderr, /API_TOKEN/);
  await sandbox.runCliOrThrow(["resume", "masked"], { env: { API_TOKEN: "another-secret" } });
  await sandbox.runCliOrThrow(["wait", "masked"]);
  assert.equal(await sandbox.runCliOrThrow(["logs", "masked"]), "[masked:API_TOKEN]\n[masked:API_TOKEN]");
  assert.equal((await sandbox.getStatus("masked")).attempt, 2);
});

Deno.test("format 1: tokens, session trees, attempts, events and cursors keep their semantics", async () => {
  await using sandbox = await restoreFixture();
  const registry = await startRegistry(sandbox, { token: OWNER_TOKEN });
  const getSessionPath = async (name) => `${SESSIONS_PATH}/${(await sandbox.getStatus(name)).id}`;

  const { childSessions } = await registry.requestOrThrow("GET", await getSessionPath("parent"));
  assert.deepEqual(childSessions.map(({ run }) => run.name), ["child"]);

  const resumedFeed = await (await registry.openFeed(`root=${(await sandbox.getStatus("resumed")).id}&after=1`))
    .waitForEnd();
  assert.deepEqual(
    resumedFeed.events.map(({ seq, payload }) => [seq, payload.message]),
    [[2, "exit 1"], [3, "second\r\n"], [4, "exit 0"]],
  );

  const acmeOptions = { token: ACME_TOKEN };
  assert.equal((await registry.requestJson("GET", await getSessionPath("parent"), undefined, acmeOptions)).status, 404);
  const duplicateBatch = { writer: "w", n: 1, events: [{ kind: "log", payload: { message: "12 passed\n" } }] };
  await registry.requestOrThrow("POST", `${SESSIONS_PATH}/${API_RUN_ID}/events`, duplicateBatch, acmeOptions);
  const apiRunFeed = await (await registry.openFeed(`root=${API_RUN_ID}`, acmeOptions)).waitForEnd();
  assert.deepEqual([apiRunFeed.sessions[0].title, apiRunFeed.text, apiRunFeed.events.length], [
    "npm test",
    "12 passed\n",
    2,
  ]);
});
