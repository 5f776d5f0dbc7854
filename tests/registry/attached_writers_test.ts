import assert from "node:assert/strict";
import { NatsCluster } from "../support/nats.ts";
import { SESSIONS_PATH, startRegistry } from "../support/registry.ts";
import { requirePrograms } from "../support/require_programs.ts";
import { Sandbox } from "../support/sandbox.ts";

for (const storeName of ["SQLite", "NATS"]) {
  const requirements = storeName === "NATS" ? requirePrograms("nats-server") : {};
  Deno.test(`stopping a session with no lease on ${storeName}`, requirements, async (t) => {
    await using nats = storeName === "NATS" ? await NatsCluster.start() : undefined;
    await using sandbox = new Sandbox();
    await using client = new Sandbox();
    const registry = await startRegistry(sandbox, { args: nats ? ["--store", nats.url] : [] });
    const postToRun = (id: string, route: string, body: object) =>
      registry.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/${route}`, body);
    const getRun = async (id: string) => (await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${id}`)).run;

    const abandonedId = await registry.registerRun();
    await postToRun(abandonedId, "heartbeat", { writer: "killed" });
    await postToRun(abandonedId, "stop", { payload: { timeoutMs: 0 } });

    await t.step("ends the feed after an --into command's last output and exit step, with its exit code", async () => {
      const id = await registry.registerRun();
      const env = { RUNWATCH_URL: registry.url, RUNWATCH_TOKEN: (await postToRun(id, "token", {})).token };
      const feed = await registry.openFeed(`root=${id}`);
      const script = "trap 'echo last; exit 7' INT TERM HUP; echo ready; while :; do sleep 0.1; done 2>/dev/null";
      await client.startRun(["--into", id, script], { env });
      await feed.waitUntil(({ text }) => text.includes("ready"));
      if (nats) await postToRun(id, "stop", {});
      else await sandbox.runCliOrThrow(["stop", id]);
      await feed.waitForEnd();
      assert.match(feed.text, /last/);
      assert.deepEqual(feed.events.at(-1).payload, { step: "exit", message: "exit 7" });
      assert.partialDeepStrictEqual(feed.sessions.at(-1).run, { status: "stopped", exitCode: 7 });
    });

    await t.step("waits for every attached writer, even if the client closes the session", async () => {
      const id = await registry.registerRun(), result = { exitCode: 130, signal: "SIGINT" };
      for (const writer of ["finished", "a", "b"]) await postToRun(id, "heartbeat", { writer });
      await postToRun(id, "heartbeat", { writer: "finished", result: { exitCode: 0 } });
      await postToRun(id, "stop", { payload: { timeoutMs: 600_000 } });
      await registry.requestOrThrow("PATCH", `${SESSIONS_PATH}/${id}`, { status: "stopped" });
      assert.equal((await registry.requestJson("PATCH", `${SESSIONS_PATH}/${id}`, { status: "done" })).status, 409);
      await postToRun(id, "heartbeat", { writer: "a", result });
      assert.equal((await getRun(id)).status, "running");
      await postToRun(id, "heartbeat", { writer: "b", result });
      assert.partialDeepStrictEqual(await getRun(id), { status: "stopped", ...result });
    });

    await t.step("is immediate once the writers have detached", async () => {
      const id = await registry.registerRun();
      await postToRun(id, "heartbeat", { writer: "a" });
      await postToRun(id, "heartbeat", { writer: "a", result: { exitCode: 0 } });
      await postToRun(id, "stop", {});
      assert.partialDeepStrictEqual(await getRun(id), { status: "stopped", exitCode: null });
    });

    await t.step("completes after its timeout if a writer never detaches", async () => {
      await (await registry.openFeed(`root=${abandonedId}`)).waitForEnd();
      assert.partialDeepStrictEqual(await getRun(abandonedId), { status: "stopped", exitCode: null });
    });
  });
}

Deno.test("an idle session becomes lost only after its attached writer's last output", async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox, { args: ["--idle-limit", "2s"] });
  const id = await registry.registerRun({ status: "paused" }), path = `${SESSIONS_PATH}/${id}`;
  await registry.requestOrThrow("POST", `${path}/heartbeat`, { writer: "a" });
  await registry.requestOrThrow("PATCH", path, { status: "running" });
  const feed = await registry.openFeed(`root=${id}`);
  // The second `session` frame reports the record with the pending end.
  await feed.waitUntil(({ events, sessions }) => events.length === 1 && sessions.length === 2);
  await registry.appendLog(id, "last");
  await registry.requestOrThrow("POST", `${path}/heartbeat`, { writer: "a", result: { exitCode: 130 } });
  assert.equal((await feed.waitForEnd()).text, "last");
  assert.partialDeepStrictEqual(feed.sessions.at(-1).run, { status: "lost", reason: "idle", exitCode: 130 });
});
