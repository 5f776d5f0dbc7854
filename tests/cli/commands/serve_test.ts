import assert from "node:assert/strict";
import { requirePrograms } from "../../support/require_programs.ts";
import { SESSIONS_PATH, startRegistry } from "../../support/registry.ts";
import { PROGRAM_ARGV, Sandbox } from "../../support/sandbox.ts";

Deno.test("serve prints only its URL, exposes health, metrics and OpenAPI routes, and drains on SIGTERM", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  assert.match(registry.process.stdout.text, /^http:\/\/127\.0\.0\.1:\d+\/v1\n$/);
  const id = await registry.registerRun();
  const poll = registry.requestJson("POST", `${SESSIONS_PATH}/${id}/heartbeat`, { waitMs: 25_000 });
  const feed = await registry.openFeed(`root=${id}`);
  await registry.appendLog(id, "a");

  assert.deepEqual(await (await fetch(`${registry.origin}/healthz`)).json(), { status: "ok" });
  const metrics = await (await fetch(`${registry.origin}/metrics`)).text();
  for (const line of metrics.trimEnd().split("\n")) {
    assert.match(line, /^(# (HELP|TYPE) \w+ .+|\w+(\{.+\})? [\d.e-]+)$/);
  }
  assert.match(metrics, /^runwatch_events_appended_total 1$/m);
  assert.match(metrics, /^runwatch_open_feeds 1$/m);
  assert(!metrics.includes(id));
  const { paths } = await registry.requestOrThrow("GET", "/openapi.json", undefined, { token: null });
  assert.deepEqual(paths["/v1/agents/sessions"].post.requestBody.content["application/json"].schema.required, [
    "agent",
  ]);
  assert.deepEqual(Object.keys(paths["/v1/agents/sessions/{id}"]).sort(), ["delete", "get", "patch"]);

  const portConflict = await sandbox.runCli(["serve", "--port", String(registry.port)]);
  assert.equal(portConflict.code, 1);
  assert.match(portConflict.stderr, /^runwatch: Port \d+ on 127.0.0.1 is in use;.*\n$/);

  assert.equal(await registry.kill("SIGTERM"), 0);
  assert.deepEqual((await poll).body.commands, []);
  assert.equal((await feed.waitForEnd()).frames.at(-1)!.event, "event");
  assert.equal((await sandbox.getStatus(id)).status, "running");
  assert.equal(registry.process.stderr.text, "");
});

Deno.test("serve prints a sign-in link on a terminal", requirePrograms("script"), async () => {
  await using sandbox = new Sandbox();
  const command = [...PROGRAM_ARGV, "serve", "--port", "0"].map((argument) => `'${argument}'`).join(" ");
  const { stdout } = sandbox.spawnCli(["-qec", command, "/dev/null"], { program: ["script"] });
  const [, origin, token] = await stdout.waitForText(/(http:\S+)\/#token=(\S+)\r\n/);
  const response = await fetch(`${origin}/v1/whoami`, { headers: { Authorization: `Bearer ${token}` } });
  assert.partialDeepStrictEqual(await response.json(), { org: "local", access: "write" });
});

Deno.test("serve enables TLS with --cert and --key", requirePrograms("openssl"), async () => {
  await using sandbox = new Sandbox();
  const request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test";
  const extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  await sandbox.runCliOrThrow(`${request} ${extensions}`.split(" "), { program: ["openssl"] });
  const { url, token, origin } = await startRegistry(sandbox, { args: ["--cert", "cert.pem", "--key", "key.pem"] });
  assert.match(url, /^https:/);
  using client = Deno.createHttpClient({ caCerts: [Deno.readTextFileSync(`${sandbox.directory}/cert.pem`)] });
  const getStatusForOrigin = async (Origin: string) => {
    const response = await fetch(`${url}/whoami`, { client, headers: { Authorization: `Bearer ${token}`, Origin } });
    await response.body?.cancel();
    return response.status;
  };
  assert.deepEqual([await getStatusForOrigin(origin), await getStatusForOrigin("https://other.example")], [200, 403]);
});

Deno.test("serve rejects invalid options with a one-line error", async () => {
  await using sandbox = new Sandbox();
  await Promise.all(
    Object.entries({
      "--port 70000": /is not a port/,
      "--cert a.pem": /--cert and --key must be used together/,
      "--cert a.pem --key b.pem": /Cannot read the certificate/,
      "--jwks keys.json": /must be used together/,
      "--jwks keys.json --issuer a --audience b": /Cannot read keys from keys.json/,
      "--cors *": /not a plain http\(s\) URL/,
      "--store /tmp": /--store takes NATS servers/,
    }).map(async ([args, message]) => {
      const { code, stdout, stderr } = await sandbox.runCli(["serve", ...args.split(" ")]);
      assert.deepEqual([code, stdout, stderr.split("\n").length], [2, "", 2], args);
      assert.match(stderr, message);
    }),
  );
});
