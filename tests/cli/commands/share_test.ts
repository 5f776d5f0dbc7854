import assert from "node:assert/strict";
import { SESSIONS_PATH, startRegistry } from "../../support/registry.ts";
import { Sandbox } from "../../support/sandbox.ts";

Deno.test("share prints a link that grants read access to one run until it expires", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const id = await sandbox.startRun(["--name", "build", "--", "echo", "hello"]);
  const createShareLink = async (...args: string[]) => {
    const link = new URL(await sandbox.runCliOrThrow(["share", "build", ...args]));
    const fragment = new URLSearchParams(link.hash.slice(1));
    assert.deepEqual([link.origin, link.pathname, fragment.get("run")], [registry.origin, "/", id]);
    return { token: fragment.get("token") };
  };

  const link = await createShareLink();
  assert.equal((await (await registry.openFeed(`root=${id}`, link)).waitForEnd()).text, "hello\r\n");
  const { expiresAt, ...identity } = await registry.requestOrThrow("GET", "/whoami", undefined, link);
  assert.deepEqual(identity, { org: "local", access: "read", readOnly: true, session: id });
  assert.equal(Math.round((Date.parse(expiresAt) - Date.now()) / 3_600_000), 24);
  assert.equal(
    (await registry.requestJson("GET", `${SESSIONS_PATH}/${await registry.registerRun()}`, undefined, link)).status,
    404,
  );
  assert.equal(
    (await registry.requestJson(
      "GET",
      "/whoami",
      undefined,
      await createShareLink("--ttl", "1ms", "--url", `${registry.url}/`),
    )).status,
    401,
  );

  assert.equal((await sandbox.runCli(["share", "nope"])).code, 1);
  assert.equal((await sandbox.runCli(["share", "build", "--ttl", "0"])).code, 2);

  const publicRegistry = await startRegistry(sandbox, { args: ["--url", "https://runs.example.com/ci/"], token: "" });
  assert.match(await sandbox.runCliOrThrow(["share", "build"]), /^https:\/\/runs\.example\.com\/ci\/#token=/);
  await publicRegistry.kill();
  await createShareLink();
  await registry.kill("SIGTERM");
  assert.deepEqual([...Deno.readDirSync(`${sandbox.stateDirectory}/registries`)], []);
  const { stdout, stderr } = await sandbox.runCli(["share", "build"]);
  assert.match(stdout, /^http:\/\/127\.0\.0\.1:7433\/#token=/);
  assert.match(stderr, /No registry is running here/);
});
