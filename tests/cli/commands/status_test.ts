import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { seedRuns } from "../../support/seed.ts";
import { Sandbox } from "../../support/sandbox.ts";

Deno.test("a run reference resolves by id, then by name, then by unique id prefix", async () => {
  await using sandbox = new Sandbox();
  const [firstId, secondId, thirdId] = ["aaaa1111", "aaaa2222", "bbbb1111"].map((prefix) =>
    `${prefix}-0000-4000-8000-000000000000`
  );
  seedRuns(sandbox.stateDirectory, [{ id: firstId, name: thirdId }, { id: secondId, name: "bbbb" }, { id: thirdId }]);
  const expectedIds = {
    [thirdId]: thirdId,
    "bbbb": secondId,
    "bbbb1": thirdId,
    "AAAA1": firstId,
    [`${firstId}\r`]: firstId,
  };
  for (const [reference, id] of Object.entries(expectedIds)) {
    assert.equal((await sandbox.getStatus(reference)).id, id);
  }
  const expectedErrors = { "aaaa": /ambiguous/, "bbb": /No run matches/, "": /No run matches/ };
  for (const [reference, expectedMessage] of Object.entries(expectedErrors)) {
    const { code, stdout, stderr } = await sandbox.runCli(["status", reference]);
    assert.deepEqual([code, stdout, stderr.split("\n").length], [1, "", 2]);
    assert.match(stderr, expectedMessage);
  }
  assert.equal((await sandbox.runCli(["wait", "nope"])).code, 125);
  assert.equal((await sandbox.runCli(["status"])).code, 2);
});

Deno.test("names and commands are printed with their control characters escaped", async () => {
  await using sandbox = new Sandbox();
  const id = await sandbox.startRun(["--name", "a\x1b[2Jb", "true", "\x07\x9b\n"]);
  for (const args of [["status", id], ["list"], ["status", id, "--json"], ["stop", id]]) {
    const text = await sandbox.runCliOrThrow(args);
    assert.doesNotMatch(text.replaceAll("\n", ""), /\p{Cc}/u);
    assert.match(text, /a\\(e|u001b)\[2Jb/);
  }
});

Deno.test("a corrupt database is reported and not modified", async () => {
  await using sandbox = new Sandbox();
  seedRuns(sandbox.stateDirectory, Array.from({ length: 100 }, () => ({})));
  const path = `${sandbox.stateDirectory}/runwatch.db`, validBytes = Deno.readFileSync(path);
  for (
    const bytes of [
      new Uint8Array(),
      new TextEncoder().encode("not a database\n".repeat(400)),
      validBytes.slice(0, 5000),
    ]
  ) {
    Deno.writeFileSync(path, bytes);
    for (const [args, expectedCode] of [[["list"], 1], [["run", "touch", "started"], 125]] as const) {
      const { code, stderr } = await sandbox.runCli([...args]);
      assert.equal(code, expectedCode);
      assert.match(stderr, /^runwatch: The database .* is damaged .*\n$/);
    }
    assert.deepEqual(Deno.readFileSync(path), bytes);
  }
  assert.throws(() => Deno.statSync(`${sandbox.directory}/started`));
});

Deno.test("a database with a newer format version is rejected", async () => {
  await using sandbox = new Sandbox();
  seedRuns(sandbox.stateDirectory, []);
  {
    using db = new DatabaseSync(`${sandbox.stateDirectory}/runwatch.db`);
    db.exec("PRAGMA user_version = 99");
  }
  assert.match((await sandbox.runCli(["list"])).stderr, /format 99, from a newer runwatch/);
});

Deno.test("a run keeps its output and result while another process holds the database write lock", async () => {
  await using sandbox = new Sandbox();
  const id = await sandbox.startRun(["read x; seq 100000; exit 9"]);
  using db = new DatabaseSync(`${sandbox.stateDirectory}/runwatch.db`);
  db.exec("PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE");
  await sandbox.runCliOrThrow(["send", id, ""]);
  assert.equal((await sandbox.runCli(["wait", id])).code, 9);
  assert.equal(await sandbox.runCliOrThrow(["logs", id, "--tail", "1"]), "100000");
});
