import assert from "node:assert/strict";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { createJwtVerifier } from "../../../src/registry/access/jwt.ts";
import { Sandbox } from "../../support/sandbox.ts";

Deno.test("a JWT without a kid verifies against any key of the set, within the clock tolerance", async () => {
  await using sandbox = new Sandbox();
  const [untrustedPair, ...trustedPairs] = await Promise.all([1, 2, 3].map(() => generateKeyPair("ES256")));
  const keySet = { keys: await Promise.all(trustedPairs.map(({ publicKey }) => exportJWK(publicKey))) };
  Deno.writeTextFileSync(`${sandbox.directory}/jwks`, JSON.stringify(keySet));
  await using provider = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => Response.json(keySet));
  for (const jwks of [`${sandbox.directory}/jwks`, `http://127.0.0.1:${provider.addr.port}/`]) {
    const verifyJwt = createJwtVerifier({ jwks, issuer: "iam", audience: "chat" });
    const now = Math.floor(Date.now() / 1000);
    const signAndVerify = async (claims: object, { privateKey } = trustedPairs[1]) =>
      verifyJwt(
        await new SignJWT({ iss: "iam", aud: "chat", owner: "acme", exp: now + 600, ...claims })
          .setProtectedHeader({ alg: "ES256" }).sign(privateKey),
      );
    for (const pair of trustedPairs) assert.equal((await signAndVerify({}, pair)).expiresAt, (now + 600) * 1000);
    await assert.rejects(signAndVerify({}, untrustedPair), { status: 401, message: /signature/ });
    await assert.rejects(signAndVerify({ aud: "other" }), { status: 401, message: /"aud"/ });
    assert.equal((await signAndVerify({ nbf: now + 20 })).defaultOrg, "acme");
    assert.equal((await signAndVerify({ exp: now - 1 })).expiresAt, (now + 29) * 1000);
    await assert.rejects(signAndVerify({ nbf: now + 300 }), { status: 401, message: /"nbf"/ });
    await assert.rejects(signAndVerify({ exp: now - 31 }), { status: 401, message: /"exp"/ });
  }
});
