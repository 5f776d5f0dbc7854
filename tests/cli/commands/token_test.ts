import assert from "node:assert/strict";
import { Sandbox } from "../../support/sandbox.ts";

Deno.test("tokens are created, listed without their secrets, and revoked by id or by value", async () => {
  await using sandbox = new Sandbox();
  const listTokens = async () => JSON.parse(await sandbox.runCliOrThrow(["token", "list", "--json"])).tokens;
  const ownerToken = await sandbox.runCliOrThrow(["token", "create"]);
  assert.match(ownerToken, /^rw_[\w-]{43}$/);
  await sandbox.runCliOrThrow(["token", "create", "--org", " acme ", "--read-only", "--ttl", "1h"]);

  const [acmeRecord, ownerRecord] = await listTokens();
  assert.partialDeepStrictEqual(ownerRecord, { org: null, access: "write", expiresAt: null });
  assert.partialDeepStrictEqual(acmeRecord, { org: "acme", access: "read" });
  assert.equal(Math.round((Date.parse(acmeRecord.expiresAt) - Date.parse(acmeRecord.createdAt)) / 60_000), 60);
  const table = await sandbox.runCliOrThrow(["token", "list"]);
  assert.match(table, new RegExp(`^${acmeRecord.id} +acme +read +all `, "m"));
  assert(!table.includes(ownerToken.slice(3, 12)));

  await sandbox.runCliOrThrow(["token", "revoke", acmeRecord.id]);
  await sandbox.runCliOrThrow(["token", "revoke", `${ownerToken}\r\n`]);
  assert.deepEqual(await listTokens(), []);
  const secondRevoke = await sandbox.runCli(["token", "revoke", ownerToken]);
  assert.deepEqual([secondRevoke.code, secondRevoke.stderr], [
    1,
    'runwatch: No token matches; see "runwatch token list".\n',
  ]);
});

Deno.test("token create rejects an empty --org and an unknown --session", async () => {
  await using sandbox = new Sandbox();
  for (const [option, value, code] of [["--org", " ", 2], ["--session", "", 1], ["--session", "nope", 1]] as const) {
    const result = await sandbox.runCli(["token", "create", option, value]);
    assert.deepEqual([result.code, result.stdout], [code, ""]);
  }
});

Deno.test("token without a subcommand prints its help", async () => {
  await using sandbox = new Sandbox();
  assert.match(await sandbox.runCliOrThrow(["token"]), /token revoke/);
});
