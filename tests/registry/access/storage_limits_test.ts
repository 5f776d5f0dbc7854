import assert from "node:assert/strict";
import { NatsCluster } from "../../support/nats.ts";
import { SESSIONS_PATH, startRegistry } from "../../support/registry.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { Sandbox } from "../../support/sandbox.ts";

const MIB = 2 ** 20, TEXT = "x".repeat(50_000);

for (const storeName of ["SQLite", "NATS"]) {
  const requirements = storeName === "NATS" ? requirePrograms("nats-server") : {};
  Deno.test(`storage limits on ${storeName}`, requirements, async (t) => {
    await using nats = storeName === "NATS" ? await NatsCluster.start() : undefined;
    await using sandbox = new Sandbox();
    const args = ["--max-log", "1M", "--max-org-storage", "4MiB", ...nats ? ["--store", nats.url] : []];
    const registry = await startRegistry(sandbox, { args });
    const acme = { token: await registry.createToken("--org", "acme") };
    /** Posts `body` until it is refused, and returns the refusal with the size of the accepted bodies. */
    const postUntilRefused = async (path: string, body: object, options = {}) => {
      for (let acceptedBytes = 0; acceptedBytes < 8 * MIB; acceptedBytes += JSON.stringify(body).length) {
        const reply = await registry.requestJson("POST", SESSIONS_PATH + path, body, options);
        if (reply.status >= 300) return { acceptedBytes, refusal: `${reply.status} ${reply.body.error}` };
      }
      assert.fail(`No request to ${path} was refused`);
    };

    await t.step("every kind of event counts toward a run's limit, also after its end and a restart", async () => {
      const requests = [
        ["done", "events", { kind: "event", payload: TEXT }],
        ["done", "events", { kind: "log", payload: { message: "x", padding: TEXT } }],
        ["done", "events", { events: Array(500).fill({ kind: "status", actor: "a".repeat(250) }) }],
        ["running", "message", { payload: TEXT }],
      ] as const;
      const paths = [];
      for (const [status, route, body] of requests) {
        paths.push(`/${await registry.registerRun({ status })}/${route}`);
        const { acceptedBytes, refusal } = await postUntilRefused(paths.at(-1)!, body);
        assert.match(refusal, /^413 the session .* limit of 1 MiB.*--max-log/);
        assert(acceptedBytes > 0.8 * MIB && acceptedBytes < 1.3 * MIB, `${acceptedBytes} bytes were accepted`);
      }
      await registry.restart();
      for (const [index, path] of paths.entries()) {
        assert.equal((await postUntilRefused(path, requests[index][2])).acceptedBytes, 0);
      }
      await registry.requestOrThrow("POST", SESSIONS_PATH + paths[3].replace("message", "stop"), {});
    });

    await t.step("a forwarded run past the limit has a marked gap and its result", async () => {
      await using client = new Sandbox();
      const env = { RUNWATCH_URL: registry.url, RUNWATCH_TOKEN: acme.token };
      const { stdout, stderr } = await client.runCli(["run", "--name", "big", "seq 1200000; exit 3"], { env });
      assert.equal((await client.runCli(["wait", "big"], { env })).code, 3);
      const { id, logBytes } = await client.getStatus("big", { env });
      assert.equal(logBytes, stdout.length);
      const { events } = await (await registry.openFeed(`root=${id}`, acme)).waitForEnd();
      assert(events.some(({ payload }) => payload.gap));
      assert.equal(events.at(-1).payload.message, "exit 3");
      // SQLite discards the middle, which the org's usage no longer includes. NATS refuses the end.
      assert.match(stderr, nats ? /storage limit|registry is behind/ : /^$|registry is behind/);
      if (!nats) assert.match(events.at(-2).payload.message, /1200000\n$/);
      await registry.requestOrThrow("DELETE", `${SESSIONS_PATH}/${id}`, undefined, acme);
    });

    await t.step("an org at its limit is refused until it deletes a run, and other orgs are not", async () => {
      const ids = await Promise.all(Array.from({ length: 5 }, () => registry.registerRun({}, acme)));
      let totalBytes = 0, lastRefusal = "";
      for (const id of ids) {
        const { acceptedBytes, refusal } = await postUntilRefused(
          `/${id}/events`,
          { kind: "event", payload: TEXT },
          acme,
        );
        totalBytes += acceptedBytes;
        lastRefusal = refusal;
      }
      assert.match(lastRefusal, /^413 the org "acme" .* limit of 4 MiB.*--max-org-storage/);
      assert(totalBytes > 3.7 * MIB && totalBytes < 4.2 * MIB, `${totalBytes} bytes were accepted`);
      assert.equal((await registry.requestJson("POST", SESSIONS_PATH, { agent: "a" }, acme)).status, 413);
      await registry.appendLog(await registry.registerRun(), "the owner has stored more than 4 MiB");
      await registry.registerRun({}, { token: await registry.createToken("--org", "other") });
      await registry.requestOrThrow("DELETE", `${SESSIONS_PATH}/${ids[0]}`, undefined, acme);
      await registry.appendLog(ids[4], "accepted again", acme);
    });
    assert.equal(registry.process.stderr.text, "");
  });
}
