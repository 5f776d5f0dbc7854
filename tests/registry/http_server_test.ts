import assert from "node:assert/strict";
import { requirePrograms } from "../support/require_programs.ts";
import { SESSIONS_PATH, startRegistry } from "../support/registry.ts";
import { Sandbox } from "../support/sandbox.ts";
import { waitUntil, withDeadline } from "../support/wait.ts";

const CHUNK_BYTES = 4 << 20, LOG_BYTES = 8 * CHUNK_BYTES;

for (const protocol of ["HTTP/1.1", "HTTP/1.1 with TLS", "HTTP/2 with TLS"]) {
  Deno.test(`streaming responses on ${protocol}`, requirePrograms("openssl"), async (t) => {
    await using sandbox = new Sandbox();
    const opensslArgs = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test " +
      "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    await sandbox.runCliOrThrow(opensslArgs.split(" "), { program: ["openssl"] });
    const origin = "https://app.example";
    const tlsArgs = protocol.includes("TLS") ? ["--cert", "cert.pem", "--key", "key.pem"] : [];
    const registry = await startRegistry(sandbox, { args: ["--cors", origin, "--allow-input", ...tlsArgs] });
    const isHttp2 = protocol.startsWith("HTTP/2");
    using client = Deno.createHttpClient({
      caCerts: [Deno.readTextFileSync(`${sandbox.directory}/cert.pem`)],
      http1: !isHttp2,
      http2: isHttp2,
    });
    const sendRequest = (path: string, init: RequestInit = {}, token = registry.token) =>
      withDeadline(
        path,
        fetch(registry.url + path, { ...init, client, headers: { Authorization: `Bearer ${token}`, Origin: origin } }),
      );
    const postJson = async (path: string, body: object) =>
      (await sendRequest(path, { method: "POST", body: JSON.stringify(body) })).json();
    const waitForStreamCount = (count: number) =>
      waitUntil(
        `${count} open streams`,
        async () =>
          (await (await fetch(`${registry.origin}/metrics`, { client })).text()).includes(`open_feeds ${count}\n`),
      );
    const { id } = await postJson(SESSIONS_PATH, { agent: "test" });
    const [runPath, feedPath] = [`${SESSIONS_PATH}/${id}`, `${SESSIONS_PATH}/stream?root=${id}`];
    for (let offset = 0; offset < LOG_BYTES; offset += CHUNK_BYTES) {
      const response = await sendRequest(`${runPath}/log`, { method: "POST", body: "x".repeat(CHUNK_BYTES) });
      assert.equal(response.status, 201, await response.text());
    }

    await t.step("a HEAD request and a disconnection release the stream", async () => {
      for (const path of [feedPath, `${runPath}/log`]) {
        const headResponse = await sendRequest(path, { method: "HEAD" });
        assert.deepEqual([headResponse.status, await headResponse.text()], [200, ""]);
        await waitForStreamCount(0);
        const response = await sendRequest(path);
        assert.equal(response.headers.get("Access-Control-Allow-Origin"), origin);
        await waitForStreamCount(1);
        await response.body!.cancel();
        await waitForStreamCount(0);
      }
    });

    await t.step("a share link has the request's origin", async () => {
      const { url } = await postJson(`${runPath}/share`, {});
      assert.equal(new URL(url).origin, registry.origin);
    });

    await t.step("an input stream starts with a frame, and ends when another replaces it", async () => {
      const lease = { holder: "holder" }, run = await postJson(SESSIONS_PATH, { agent: "test", lease });
      const openInputStream = () =>
        sendRequest(`${SESSIONS_PATH}/${run.id}/input/stream`, { method: "POST", body: JSON.stringify(lease) });
      const [replacedStream, currentStream] = [await openInputStream(), await openInputStream()];
      assert.match(await withDeadline("the end of the stream", replacedStream.text()), /^event: input\n/);
      await currentStream.body!.cancel();
    });

    await t.step("an oversized body is refused, with and without Content-Length", async () => {
      const text = JSON.stringify({ kind: "log", padding: "x".repeat(1 << 20) });
      for (const body of [text, new Blob([text]).stream()]) {
        const response = await sendRequest(`${runPath}/events`, { method: "POST", body });
        assert.deepEqual([response.status, (await response.json()).status], [413, 413]);
      }
    });

    await t.step("a stalled download fails once its token is revoked", async () => {
      const token = await registry.createToken();
      const response = await sendRequest(`${runPath}/log`, {}, token);
      await sandbox.runCliOrThrow(["token", "revoke", token]);
      await waitForStreamCount(0);
      await assert.rejects(response.bytes());
    });

    await t.step("SIGTERM ends a feed, and lets a stalled download finish", async () => {
      const [feed, download] = [await sendRequest(`${feedPath}&after=now`), await sendRequest(`${runPath}/log`)];
      const exitCode = registry.kill("SIGTERM");
      assert.match(await feed.text(), /^: stream open\n/);
      assert.equal((await download.bytes()).length, LOG_BYTES);
      assert.deepEqual([await exitCode, registry.process.stderr.text], [0, ""]);
    });
  });
}

Deno.test("an HTTP/1.1 feed is complete as a connection's first request and after a pipelined one", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox), id = await registry.registerRun();
  await registry.appendLog(id, "hello");
  await registry.requestOrThrow("PATCH", `${SESSIONS_PATH}/${id}`, { status: "done" });
  const encodeRequest = (path: string, headers = "") =>
    `GET /v1${SESSIONS_PATH}/${path} HTTP/1.1\r\nHost: localhost\r\n${headers}` +
    `Authorization: Bearer ${registry.token}\r\n\r\n`;
  const readUntilClosed = async (requests: string) => {
    const connection = await Deno.connect({ hostname: "127.0.0.1", port: registry.port });
    await connection.write(new TextEncoder().encode(requests));
    return await withDeadline("the connection to close", new Response(connection.readable).text());
  };
  assert.match(
    await readUntilClosed(encodeRequest(`stream?root=${id}`)),
    /Connection: close\r\n.*\r\n: stream open\n.*"hello".*\n\nevent: end\ndata: {}\n\n$/s,
  );
  assert.match(
    await readUntilClosed(encodeRequest(`${id}/log`) + encodeRequest(`stream?root=${id}`, "Connection: close\r\n")),
    /^HTTP\/1.1 200.*hello\r\n0\r\n\r\nHTTP\/1.1 200.*"hello".*event: end\n/s,
  );
});

Deno.test("routing, conditional requests and CORS", async (t) => {
  await using sandbox = new Sandbox();
  const origin = "https://app.example";
  const registry = await startRegistry(sandbox, { args: ["--cors", origin] }), id = await registry.registerRun();
  const sendRawRequest = async (methodAndTarget: string, headers = "Host: localhost\r\n", body = "") => {
    const connection = await Deno.connect({ hostname: "127.0.0.1", port: registry.port });
    const head = `${methodAndTarget} HTTP/1.1\r\n${headers}Authorization: Bearer ${registry.token}\r\n`;
    await connection.write(new TextEncoder().encode(`${head}${body ? "" : "Connection: close\r\n"}\r\n${body}`));
    return await withDeadline("the connection to close", new Response(connection.readable).text());
  };

  await t.step("a request target selects its route", async () => {
    const expectedStatuses = {
      [`GET /v1/agents/sessions/${id}/`]: 200,
      [`GET /v1/agent/sessions/%20${id.toUpperCase()}/tree/`]: 200,
      [`GET /v1/agents/sessions/${id}/tree/../events?limit=1`]: 200,
      [`GET http://localhost/v1/agents/sessions/${id}`]: 200,
      "GET /v1/agents/sessions/overview/": 200,
      "HEAD /v1/whoami": 200,
      "GET /v1/agents/sessions/:id": 404,
      "GET /v1/agents/sessions/%E0%A4%A": 404,
      "GET /v1/agents/sessions//tree": 404,
      "GET //localhost/v1/whoami": 404,
      "PATCH /v1/agents/sessions/stream": 404,
      [`PUT /v1/agents/sessions/${id}`]: 404,
      "OPTIONS *": 400,
    };
    for (const [methodAndTarget, status] of Object.entries(expectedStatuses)) {
      assert.match(await sendRawRequest(methodAndTarget), new RegExp(`^HTTP/1.1 ${status} `), methodAndTarget);
    }
    assert.match(await sendRawRequest("HEAD /v1/whoami"), /Content-Length: [1-9].*\r\n\r\n$/s);
    assert.match(await sendRawRequest("GET /v1/whoami", "Host: other.example@localhost\r\n"), /^HTTP\/1.1 403 /);
  });

  await t.step("the connection closes if the body of a refused request does not end", async () => {
    const headers = "Host: localhost\r\nContent-Length: 9999999\r\n";
    assert.match(await sendRawRequest(`POST /v1${SESSIONS_PATH}`, headers, "{"), /^HTTP\/1.1 413 /);
  });

  await t.step("an unchanged asset is not sent again", async () => {
    const fetchIcon = async (entityTags: string) => {
      const response = await fetch(`${registry.origin}/icon.svg`, { headers: { "If-None-Match": entityTags } });
      return { status: response.status, entityTag: response.headers.get("ETag"), text: await response.text() };
    };
    const { status, entityTag, text } = await fetchIcon('"stale"');
    assert.deepEqual([status, text.includes("<svg")], [200, true]);
    assert.deepEqual(await fetchIcon(`"stale", W/${entityTag}`), { status: 304, entityTag, text: "" });
  });

  await t.step("an allowed origin can send each header and read an error", async () => {
    const preflight = await registry.fetch("OPTIONS", "/whoami", undefined, { headers: { Origin: origin } });
    assert.match(preflight.headers.get("Access-Control-Allow-Headers")!, /Authorization.*Last-Event-ID,X-Org-Id/);
    const { status, headers } = await registry.requestJson("GET", "/whoami", undefined, {
      token: null,
      headers: { Origin: origin },
    });
    assert.deepEqual(
      [status, ...["WWW-Authenticate", "Access-Control-Allow-Origin", "Vary"].map((name) => headers.get(name))],
      [401, "Bearer", origin, "Origin"],
    );
  });
});
