import assert from "node:assert/strict";
import { request } from "node:http";
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { ROUTES } from "../../../src/registry/routes/routes.ts";
import { SESSIONS_PATH, startRegistry, type TestRegistry } from "../../support/registry.ts";
import { Sandbox } from "../../support/sandbox.ts";

/** Requests each of `routes` with `id` as the run id, and returns the HTTP statuses keyed by method and path. */
async function requestRoutes(registry: TestRegistry, id: string, token: string | null, routes = ROUTES) {
  const statuses: Record<string, number> = {};
  for (const { method, path } of routes) {
    const body = method === "GET" ? undefined : { agent: "a", kind: "message", message: "m" };
    const response = await registry.fetch(method, `${path.replace(":id", id)}?root=${id}&q=own`, body, { token });
    await response.body?.cancel();
    statuses[`${method} ${path.replace(SESSIONS_PATH, "")}`.trim()] = response.status;
  }
  return statuses;
}

const getAllowedRoutes = (statuses: Record<string, number>) =>
  Object.keys(statuses).filter((name) => statuses[name] < 300);
const RUN_ROUTES = ROUTES.filter(({ path }) => /:id|stream/.test(path));

Deno.test("tokens", async (t) => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const [tokenA, tokenB] = await Promise.all(["a", "b"].map((org) => registry.createToken("--org", org)));
  const id = await registry.registerRun({ host: "m_1", title: "private" }, { token: tokenA });
  const childId = await registry.registerRun({ parentSessionId: id }, { token: tokenA });
  await registry.appendLog(id, "own", { token: tokenA });
  await registry.appendLog(childId, "child's", { token: tokenA });
  const createCredential = (route: string, body = {}, token = tokenA) =>
    registry.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/${route}`, body, { token });

  await t.step("every route requires a valid token", async () => {
    for (const token of [null, "rw_wrong", "a.b.c"]) {
      assert.deepEqual(new Set(Object.values(await requestRoutes(registry, id, token))), new Set([401]));
    }
  });

  await t.step("every route returns 404 for a run of another org", async () => {
    const feed = await registry.openFeed("after=0", { token: tokenB, headers: { "X-Org-Id": "a" } });
    for (const token of [tokenB, registry.token]) {
      assert.deepEqual(new Set(Object.values(await requestRoutes(registry, id, token, RUN_ROUTES))), new Set([404]));
      const options = { token, headers: { "X-Org-Id": "a" } };
      for (const query of ["all=1", `root=${id}`, `parent=${id}`, `prefix=${id}`, "q=private"]) {
        assert.deepEqual(await registry.requestOrThrow("GET", `${SESSIONS_PATH}?${query}`, undefined, options), {
          sessions: [],
          total: 0,
        });
      }
      assert.deepEqual(await registry.requestOrThrow("POST", "/sandboxes/stop", { id: "m_1" }, options), {
        stopped: 0,
      });
      assert.equal(
        (await registry.requestJson("POST", SESSIONS_PATH, { agent: "a", parentSessionId: id }, options)).status,
        400,
      );
    }
    await registry.requestOrThrow("PATCH", `${SESSIONS_PATH}/${id}`, {}, { token: tokenA });
    const ownId = await registry.registerRun({ id }, { token: tokenB });
    assert.notEqual(ownId, id);
    await registry.appendLog(ownId, "b's", { token: tokenB });
    await feed.waitUntil(({ text }) => text);
    assert.equal(feed.text, "b's");
    assert(feed.sessions.every(({ org }) => org === "b"));
  });

  await t.step("supervised runs are accessible only to the owner org", async () => {
    const supervisedId = await sandbox.startRun(["--", "true"]);
    assert.equal((await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${supervisedId}`)).org, "local");
    const token = await registry.createToken("--org", "local");
    assert.equal(
      (await registry.requestJson("GET", `${SESSIONS_PATH}/${supervisedId}`, undefined, { token })).status,
      404,
    );
  });

  await t.step("a read-only token and a share link permit only GET requests", async () => {
    const expectedRouteCount = ROUTES.filter(({ method }) => method === "GET").length;
    for (
      const token of [await registry.createToken("--org", "a", "--read-only"), (await createCredential("share")).token]
    ) {
      const statuses = await requestRoutes(registry, id, token);
      assert.equal(getAllowedRoutes(statuses).length, expectedRouteCount);
      for (const [name, status] of Object.entries(statuses)) assert.equal(status, name.startsWith("GET") ? 200 : 403);
    }
  });

  await t.step("a share link grants access to one run, but not to its children", async () => {
    const { token, url } = await createCredential("share");
    assert.equal(url, `${registry.origin}/#token=${token}&run=${id}`);
    assert.deepEqual(getAllowedRoutes(await requestRoutes(registry, childId, token, RUN_ROUTES)), []);
    for (
      const path of [
        "?all=1",
        "/overview",
        `/overview?root=${id}`,
        `?root=${id}`,
        `?parent=${id}`,
        `/${id}`,
        `/${id}/tree`,
      ]
    ) {
      assert(
        !JSON.stringify(await registry.requestOrThrow("GET", SESSIONS_PATH + path, undefined, { token })).includes(
          childId,
        ),
        path,
      );
    }
    const feed = await registry.openFeed("", { token });
    await registry.requestOrThrow("PATCH", `${SESSIONS_PATH}/${childId}`, {}, { token: tokenA });
    await registry.appendLog(id, "!", { token: tokenA });
    await feed.waitUntil(({ text }) => text.endsWith("!"));
    assert(!JSON.stringify(feed.frames).includes(childId));
  });

  await t.step("an append-only token permits only appends and status reads on its run", async () => {
    for (
      const token of [(await createCredential("token")).token, await registry.createToken("--session", id.slice(0, 8))]
    ) {
      assert.deepEqual(getAllowedRoutes(await requestRoutes(registry, id, token)).sort(), [
        "GET /:id",
        "GET /:id/control",
        "GET /whoami",
        "POST /:id/events",
        "POST /:id/heartbeat",
        "POST /:id/log",
      ]);
      assert.deepEqual(getAllowedRoutes(await requestRoutes(registry, childId, token, RUN_ROUTES)), []);
      assert.doesNotMatch(
        JSON.stringify(await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${id}`, undefined, { token })),
        /"own"|private/,
      );
      const command = { kind: "control", payload: { command: "stop" } };
      assert.equal(
        (await registry.requestJson("POST", `${SESSIONS_PATH}/${id}/events`, command, { token })).status,
        403,
      );
    }
  });

  await t.step("revocation and expiry close a token's feeds and invalidate its share links", async () => {
    const token = await registry.createToken("--org", "a");
    const linkToken = (await createCredential("share", {}, token)).token,
      expiringToken = (await createCredential("share", { ttlMs: 3000 })).token;
    const tokens = [expiringToken, token, linkToken];
    const feeds = await Promise.all(tokens.map((token) => registry.openFeed(`root=${id}`, { token })));
    await sandbox.runCliOrThrow(["token", "revoke", token]);
    for (const feed of feeds) assert.notEqual((await feed.waitForEnd()).frames.at(-1)!.event, "end");
    for (const token of tokens) {
      assert.equal((await registry.requestJson("GET", "/whoami", undefined, { token })).status, 401);
    }
  });

  await t.step("token secrets are neither stored nor logged", async () => {
    const grepResult = await sandbox.runCli(["-rlF", "-e", tokenA, "-e", registry.token, sandbox.stateDirectory], {
      program: ["grep"],
    });
    assert.equal(grepResult.code, 1, grepResult.stdout);
    assert.deepEqual([registry.process.stdout.text, registry.process.stderr.text], [`${registry.url}\n`, ""]);
  });
});

Deno.test("a JWT is verified against the key set, issuer and audience, and X-Org-Id selects only among its orgs", async () => {
  await using sandbox = new Sandbox();
  const [trustedKeys, untrustedKeys] = await Promise.all([generateKeyPair("ES256"), generateKeyPair("ES256")]);
  const keys = [await exportJWK(trustedKeys.publicKey)];
  let isProviderAvailable = false;
  await using provider = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => isProviderAvailable ? Response.json({ keys }) : new Response(null, { status: 500 }),
  );
  const args = ["--jwks", `http://127.0.0.1:${provider.addr.port}/`, "--issuer", "iam", "--audience", "chat"];
  const registry = await startRegistry(sandbox, { args });
  const now = Math.floor(Date.now() / 1000);
  const validClaims = {
    iss: "iam",
    aud: "chat",
    sub: "u1",
    exp: now + 600,
    owner: "home",
    orgs: ["b", { org: "c" }, ""],
  };
  const signJwt = (claims = {}, key = trustedKeys.privateKey) =>
    new SignJWT({ ...validClaims, ...claims }).setProtectedHeader({ alg: "ES256" }).sign(key);
  const registerWithJwt = async (jwt: Promise<string> | string, org = "") =>
    registry.requestJson("POST", SESSIONS_PATH, { agent: "a" }, { token: await jwt, headers: { "X-Org-Id": org } });

  assert.equal((await registerWithJwt(signJwt())).status, 503);
  isProviderAvailable = true;
  for (const [requestedOrg, org] of [["", "home"], ["b", "b"], ["c", "c"], ["d", "home"], ["local", "home"]]) {
    assert.partialDeepStrictEqual((await registerWithJwt(signJwt(), requestedOrg)).body, { org, actor: `${org}/u1` });
  }
  const invalidJwts = [{ iss: "x" }, { aud: "x" }, { exp: now - 31 }, { exp: undefined }].map((claims) =>
    signJwt(claims)
  );
  for (
    const jwt of [...invalidJwts, signJwt({}, untrustedKeys.privateKey), new UnsecuredJWT(validClaims).encode(), "junk"]
  ) {
    assert.equal((await registerWithJwt(jwt)).status, 401);
  }
  assert.equal((await registerWithJwt(signJwt({ owner: " ", orgs: [""] }))).status, 403);
  await (await registry.openFeed("", { token: await signJwt({ exp: Math.floor(Date.now() / 1000) + 3 }) }))
    .waitForEnd();
});

Deno.test("a foreign Host or Origin is rejected unless an option allows it", async () => {
  await using sandbox = new Sandbox();
  const defaultRegistry = await startRegistry(sandbox);
  const args = ["--cors", "https://chat.example/", "--allow-host", "Runs.example"];
  const permissiveRegistry = await startRegistry(sandbox, { args, token: defaultRegistry.token });
  const requestWhoami = ({ url, token }: TestRegistry, headers: object, method = "GET") =>
    new Promise((resolve, reject) => {
      const options = { method, agent: false, headers: { Authorization: `Bearer ${token}`, ...headers } };
      request(`${url}/whoami`, options, (response) => {
        response.resume().on(
          "end",
          () => resolve([response.statusCode, response.headers["access-control-allow-origin"]]),
        );
      }).on("error", reject).end();
    });

  const chatHeaders = { Origin: "https://chat.example" };
  for (const headers of [{ Origin: defaultRegistry.origin }, { Host: "localhost:1" }, { Host: "[::1]" }]) {
    assert.deepEqual(await requestWhoami(defaultRegistry, headers), [200, undefined]);
  }
  for (
    const headers of [chatHeaders, { Origin: "null" }, { Origin: permissiveRegistry.origin }, { Host: "runs.example" }]
  ) {
    assert.deepEqual(await requestWhoami(defaultRegistry, headers), [403, undefined]);
  }
  assert.deepEqual(await requestWhoami(permissiveRegistry, { Host: "runs.example:8" }), [200, undefined]);
  assert.deepEqual(await requestWhoami(permissiveRegistry, chatHeaders), [200, chatHeaders.Origin]);
  assert.deepEqual(
    await requestWhoami(permissiveRegistry, { ...chatHeaders, "Access-Control-Request-Method": "PATCH" }, "OPTIONS"),
    [
      204,
      chatHeaders.Origin,
    ],
  );
  assert.deepEqual(await requestWhoami(permissiveRegistry, { Origin: "https://chat.example.net" }), [403, undefined]);
});
