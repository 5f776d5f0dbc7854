import assert from "node:assert/strict";
import { computeSha256, createToken, findValidToken, isObsolete } from "../../../src/registry/access/tokens.ts";
import { SqliteStore } from "../../../src/store/sqlite/sqlite_store.ts";
import { Sandbox } from "../../support/sandbox.ts";

const DAY_MS = 86_400_000;

Deno.test("a share link outlives the expiry of a sign-in token, but not its revocation or another token", async () => {
  await using sandbox = new Sandbox();
  await using store = new SqliteStore(sandbox.stateDirectory);
  const storeToken = async (grant) => computeSha256(await createToken(store, { org: "", access: "write", ...grant }));
  for (const [isSignIn, expiredDays, isLinkValid] of [[true, 6, true], [true, 7, false], [undefined, 0, false]]) {
    const parent = await storeToken({ isSignIn, expiresAt: Date.now() - expiredDays * DAY_MS });
    const link = await storeToken({ access: "read", session: "id", parent, expiresAt: Date.now() + DAY_MS });
    assert.equal(await findValidToken(store, parent), undefined);
    assert.equal(await findValidToken(store, link) !== undefined, isLinkValid);
    assert.equal(isObsolete(await store.getToken(parent)), !isLinkValid);
    await store.deleteToken(parent);
    assert.equal(await findValidToken(store, link), undefined);
  }
});
