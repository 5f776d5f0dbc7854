import assert from "node:assert/strict";
import { SESSIONS_PATH, startRegistry } from "../../support/registry.ts";
import { Sandbox } from "../../support/sandbox.ts";

Deno.test("stop", async (t) => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const postToRun = (id: string, route: string, body?: object) =>
    registry.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/${route}`, body);
  const getStatus = async (id: string) => (await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${id}`)).status;
  const listSleepProcesses = () => sandbox.listProcesses().filter(({ command }) => command === "sleep 600");

  await t.step("terminates a supervised command, and notifies feed subscribers", async () => {
    const id = await sandbox.startRun(["--", "sleep", "600"]);
    const feed = await registry.openFeed(`root=${id}`);
    assert.equal((await registry.requestJson("PATCH", `${SESSIONS_PATH}/${id}`, { status: "done" })).status, 409);
    assert.equal((await registry.requestJson("POST", `${SESSIONS_PATH}/${id}/events`, { kind: "log" })).status, 409);
    assert.deepEqual(await registry.requestOrThrow("POST", "/sandboxes/stop", { id: Deno.hostname() }), { stopped: 0 });
    await postToRun(id, "stop");
    await feed.waitForEnd();
    assert.equal(feed.events[0].payload.command, "stop");
    assert.equal(feed.sessions.at(-1).status, "stopped");
    assert.deepEqual(listSleepProcesses(), []);
  });

  await t.step("precedes the deletion of a supervised run", async () => {
    const id = await sandbox.startRun(["--", "sleep", "600"]);
    await registry.requestOrThrow("DELETE", `${SESSIONS_PATH}/${id}`);
    assert.deepEqual(listSleepProcesses(), []);
    assert.equal((await sandbox.runCli(["status", id])).code, 1);
  });

  await t.step("is delivered to the lease holder, and does not change the status", async () => {
    const id = await registry.registerRun({ lease: { holder: "me", ms: 50_000 } });
    const pendingHeartbeat = postToRun(id, "heartbeat", { holder: "me", waitMs: 25_000 });
    await postToRun(id, "stop", { payload: { timeoutMs: 5 } });
    assert.deepEqual(await pendingHeartbeat, {
      commands: [{ seq: 1, command: "stop", payload: { timeoutMs: 5 } }],
      cursor: 1,
    });
    assert.equal(await getStatus(id), "running");
  });

  await t.step("from the CLI is also delivered to the lease holder", async () => {
    const id = await registry.registerRun({ lease: { holder: "me", ms: 50_000 } });
    const pendingStop = sandbox.runCli(["stop", id]);
    assert.equal((await postToRun(id, "heartbeat", { waitMs: 25_000 })).commands[0].command, "stop");
    await registry.requestOrThrow("PATCH", `${SESSIONS_PATH}/${id}`, { status: "stopped", holder: "me" });
    assert.equal((await pendingStop).code, 0);
  });

  await t.step("of a sandbox affects only its live runs", async () => {
    const runIds = await Promise.all(
      [{ host: "m_1" }, { host: "m_1" }, { host: "m_1", status: "done" }, { host: "m_10" }]
        .map((fields) => registry.registerRun(fields)),
    );
    assert.deepEqual(await registry.requestOrThrow("POST", "/sandboxes/stop", { id: "m_1" }), { stopped: 2 });
    assert.deepEqual(await Promise.all(runIds.map(getStatus)), ["stopped", "stopped", "done", "running"]);
    assert.deepEqual(await registry.requestOrThrow("POST", "/sandbox/stop", { id: "m_1" }), { stopped: 0 });
    assert.equal((await registry.requestJson("POST", "/sandboxes/stop", { id: " " })).status, 400);
  });

  assert.equal(registry.process.stderr.text, "");
});
