// Tests authentication, TLS and start-up errors through the CLI.
import assert from "node:assert/strict";
import { nkeys } from "@nats-io/transport-node";
import { toBytes, toText } from "../../../src/text/bytes.ts";
import { DOCUMENTED_PERMISSIONS, NatsCluster } from "../../support/nats.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { startRegistry } from "../../support/registry.ts";
import { Sandbox } from "../../support/sandbox.ts";

const REQUIRES_NATS = requirePrograms("nats-server");

async function assertConnects(sandbox: Sandbox, storeUrls: string, env = {}) {
  assert.match(await sandbox.runCliOrThrow(["token", "create", "--store", storeUrls], { env }), /^\S{30,}$/);
}

async function assertFailsToConnect(
  sandbox: Sandbox,
  storeUrls: string,
  env: Record<string, string>,
  expectedError: RegExp,
) {
  const { code, stdout, stderr } = await sandbox.runCli(["token", "create", "--store", storeUrls], { env });
  assert.notEqual(code, 0);
  assert.equal(stdout, "");
  assert.match(stderr, expectedError);
  assert.equal(stderr.trim().split("\n").length, 1, stderr);
  assert.doesNotMatch(stderr, /s3cret/i);
}

const addUrlCredentials = (credentials: string, nats: NatsCluster) => nats.url.replace("//", `//${credentials}@`);

Deno.test(
  "a password in the URL or environment authenticates with the documented permissions",
  REQUIRES_NATS,
  async () => {
    await using nats = await NatsCluster.start(
      1,
      `authorization { users: [
      { user: ann, password: "s3cret,/@:é", permissions: ${DOCUMENTED_PERMISSIONS} }
      { user: bob, password: s3cret, permissions: { publish: ["other"] } }
    ] }`,
    );
    await using sandbox = new Sandbox();
    const storeUrls = addUrlCredentials(`ann:${encodeURIComponent("s3cret,/@:é")}`, nats);
    await assertConnects(sandbox, nats.url, { NATS_USER: "ann", NATS_PASSWORD: "s3cret,/@:é" });
    const registry = await startRegistry(sandbox, { args: ["--store", `${storeUrls}/, ${nats.url},`] });
    const id = await registry.registerRun(), feed = await registry.openFeed(`root=${id}`);
    await registry.appendLog(id, "hello");
    await feed.waitUntil(({ text }) => text === "hello");
    await registry.requestOrThrow(
      "DELETE",
      `/agents/sessions/${(await registry.requestOrThrow("PATCH", `/agents/sessions/${id}`, { status: "done" })).id}`,
    );
    assert.doesNotMatch(registry.process.stdout.text + registry.process.stderr.text, /s3cret/);

    await assertFailsToConnect(sandbox, nats.url, {}, /Authorization/i);
    await assertFailsToConnect(sandbox, addUrlCredentials("ann:s3cret-wrong", nats), {}, /Authorization/i);
    await assertFailsToConnect(sandbox, addUrlCredentials("ann:s3cret,s3cret", nats), {}, /percent-encode/);
    await assertFailsToConnect(sandbox, addUrlCredentials("ann:s3cret/s3cret", nats), {}, /percent-encode/);
    await assertFailsToConnect(sandbox, addUrlCredentials("ann:s3cret%", nats), {}, /percent-encode/);
    await assertFailsToConnect(
      sandbox,
      `${storeUrls},${addUrlCredentials("bob:s3cret", nats)}`,
      {},
      /different credentials/,
    );
    await assertFailsToConnect(sandbox, addUrlCredentials("bob:s3cret", nats), {}, /lacks a permission/);
  },
);

Deno.test("a NATS token in the URL or environment authenticates", REQUIRES_NATS, async () => {
  await using nats = await NatsCluster.start(1, `authorization { token: s3cret }`);
  await using sandbox = new Sandbox();
  await assertConnects(sandbox, addUrlCredentials("s3cret", nats));
  await assertConnects(sandbox, nats.url, { NATS_TOKEN: "s3cret" });
  await assertFailsToConnect(sandbox, nats.url, { NATS_TOKEN: "s3cret-wrong" }, /Authorization/i);
  await nats.servers[0].kill();
  await assertFailsToConnect(sandbox, addUrlCredentials("s3cret", nats), {}, /connection refused/);
});

Deno.test("an nkey seed file authenticates", REQUIRES_NATS, async () => {
  const user = nkeys.createUser();
  await using nats = await NatsCluster.start(1, `authorization { users: [{ nkey: ${user.getPublicKey()} }] }`);
  await using sandbox = new Sandbox();
  Deno.writeTextFileSync(`${sandbox.directory}/user.nk`, `${toText(user.getSeed())}\r\n`);
  await assertConnects(sandbox, nats.url, { NATS_NKEY: "user.nk" });
  await assertFailsToConnect(sandbox, nats.url, { NATS_NKEY: "SUs3cret" }, /NATS_NKEY must name a readable file/);
});

Deno.test("a credentials file authenticates", REQUIRES_NATS, async () => {
  const toBase64Url = (bytes: Uint8Array) => bytes.toBase64({ alphabet: "base64url", omitPadding: true });
  type KeyPair = ReturnType<typeof nkeys.createUser>;
  const createJwt = (issuer: KeyPair, subject: KeyPair, nats: object) => {
    const claims = { iat: 1, iss: issuer.getPublicKey(), sub: subject.getPublicKey(), nats: { version: 2, ...nats } };
    const text = [{ typ: "JWT", alg: "ed25519-nkey" }, claims].map((part) =>
      toBase64Url(toBytes(JSON.stringify(part)))
    );
    return `${text.join(".")}.${toBase64Url(issuer.sign(toBytes(text.join("."))))}`;
  };
  const operator = nkeys.createOperator(), system = nkeys.createAccount(), account = nkeys.createAccount();
  const user = nkeys.createUser(), unlimited = { subs: -1, data: -1, payload: -1 };
  const limits = { ...unlimited, conn: -1, mem_storage: -1, disk_storage: -1, streams: -1, consumer: -1 };
  await using nats = await NatsCluster.start(
    1,
    `operator: ${createJwt(operator, operator, { type: "operator" })}
    system_account: ${system.getPublicKey()}
    resolver: MEMORY
    resolver_preload: {
      ${system.getPublicKey()}: ${createJwt(operator, system, { type: "account" })}
      ${account.getPublicKey()}: ${createJwt(operator, account, { type: "account", limits })}
    }`,
  );
  await using sandbox = new Sandbox();
  const formatPemBlock = (name: string, text: string) =>
    `-----BEGIN ${name}-----\r\n${text}\r\n------END ${name}------`;
  const blocks = [
    formatPemBlock("NATS USER JWT", createJwt(account, user, { type: "user", ...unlimited })),
    formatPemBlock("USER NKEY SEED", toText(user.getSeed())),
  ];
  Deno.writeTextFileSync(`${sandbox.directory}/user.creds`, blocks.join("\r\n\r\n"));
  await assertConnects(sandbox, nats.url, { NATS_CREDS: "user.creds" });
  Deno.writeTextFileSync(`${sandbox.directory}/bad.creds`, "s3cret");
  await assertFailsToConnect(sandbox, nats.url, { NATS_CREDS: "bad.creds" }, /credentials/);
});

Deno.test(
  "TLS verifies the server certificate and presents a client certificate",
  requirePrograms("nats-server", "openssl"),
  async () => {
    await using sandbox = new Sandbox();
    const createCertificate = (name: string, ...args: string[]) => {
      const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
      return sandbox.runCliOrThrow(["req", "-x509", ...key, "-out", `${name}.pem`, "-subj", `/CN=${name}`, ...args], {
        program: ["openssl"],
      });
    };
    await createCertificate("ca");
    for (
      const [name, subjectAltName] of [["ip", "IP:127.0.0.1"], ["named", "DNS:localhost"], ["client", "DNS:client"]]
    ) {
      const extensions = ["-addext", `subjectAltName=${subjectAltName}`, "-addext", "basicConstraints=CA:FALSE"];
      await createCertificate(name, "-CA", "ca.pem", "-CAkey", "ca.key", ...extensions);
    }
    const startTlsServer = (name: string, extraOptions = "") =>
      NatsCluster.start(
        1,
        `tls { cert_file: "${sandbox.directory}/${name}.pem", key_file: "${sandbox.directory}/${name}.key", timeout: 30, ${extraOptions} }`,
      );
    const getTlsUrl = (nats: NatsCluster, host = "127.0.0.1") => `tls://${host}:${nats.servers[0].port}`;
    const ca = { NATS_CA: "ca.pem" };

    await using mutualTlsServer = await startTlsServer("ip", `verify: true, ca_file: "${sandbox.directory}/ca.pem"`);
    await assertConnects(sandbox, getTlsUrl(mutualTlsServer), {
      ...ca,
      NATS_CERT: "client.pem",
      NATS_KEY: "client.key",
    });
    await assertFailsToConnect(sandbox, getTlsUrl(mutualTlsServer), ca, /Cannot connect/);
    await assertFailsToConnect(sandbox, getTlsUrl(mutualTlsServer), { ...ca, NATS_CERT: "client.pem" }, /set both/);

    await using hostnameServer = await startTlsServer("named");
    await assertConnects(sandbox, getTlsUrl(hostnameServer, "localhost"), ca);
    await assertFailsToConnect(sandbox, getTlsUrl(hostnameServer), ca, /altnames|not valid for/i);
    await assertFailsToConnect(sandbox, getTlsUrl(hostnameServer, "localhost"), {}, /\(.*(issuer|verify).*\)/i);

    await using plaintextServer = await NatsCluster.start();
    await assertFailsToConnect(sandbox, getTlsUrl(plaintextServer), {}, /\(.*tls.*\)/i);
  },
);

Deno.test("an unsupported server or stream configuration fails with its cause", REQUIRES_NATS, async () => {
  await using sandbox = new Sandbox();
  await using serverWithoutJetStream = await NatsCluster.start(1, "jetstream: disabled");
  await assertFailsToConnect(sandbox, serverWithoutJetStream.url, {}, /JetStream is disabled/);
  await using smallPayloadServer = await NatsCluster.start(1, "max_payload: 64KB");
  await assertFailsToConnect(sandbox, smallPayloadServer.url, {}, /max_payload is 65536/);
  await using singleServer = await NatsCluster.start();
  await assertFailsToConnect(sandbox, singleServer.url, { RUNWATCH_NATS_REPLICAS: "many" }, /from 1 to 5/);
  await assertFailsToConnect(sandbox, singleServer.url, { RUNWATCH_NATS_REPLICAS: "3" }, /replicas/);
  await singleServer.requestApi("STREAM.CREATE.RUNWATCH_LOG", {
    name: "RUNWATCH_LOG",
    description: "runwatch format 2",
  });
  await assertFailsToConnect(sandbox, singleServer.url, {}, /"runwatch format 2", not "runwatch format 1"/);
});
