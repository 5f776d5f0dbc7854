// Each test runs on a small tmpfs in a private mount namespace.
import assert from "node:assert/strict";
import { SESSIONS_PATH, TestRegistry } from "../../support/registry.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { PROGRAM_ARGV, Sandbox } from "../../support/sandbox.ts";
import { waitUntil } from "../../support/wait.ts";

const REQUIREMENTS = requirePrograms("root", "unshare", "nsenter");

/** Mounts a tmpfs of `size` on the state directory, and makes the sandbox start its processes in that namespace. */
async function mountStateDirectory(sandbox: Sandbox, size: string) {
  const script =
    `mkdir "$RUNWATCH_HOME" && mount -t tmpfs -o size=${size} tmpfs "$RUNWATCH_HOME" && echo mounted && cat`;
  const holder = sandbox.spawnCli(["-m", "sh", "-c", script], { program: ["unshare"] });
  await holder.stdout.waitForText("mounted");
  const enterArgv = ["nsenter", "-m", "-t", String(holder.child.pid)], program = [...enterArgv, ...PROGRAM_ARGV];
  const runCli = sandbox.runCli.bind(sandbox), spawnCli = sandbox.spawnCli.bind(sandbox);
  sandbox.runCli = (args, options) => runCli(args, { program, ...options });
  sandbox.spawnCli = (args, options) => spawnCli(args, { program, ...options });
  const runScript = (text: string) => sandbox.runCliOrThrow(["sh", "-c", text], { program: enterArgv });
  const getFreeKibibytes = async () => Number(await runScript(`df -k --output=avail "$RUNWATCH_HOME" | tail -n 1`));
  const fillDisk = async () => {
    await runScript(`! cat /dev/zero >>"$RUNWATCH_HOME/filler"`);
    assert.equal(await getFreeKibibytes(), 0);
  };
  return { runScript, getFreeKibibytes, fillDisk };
}

Deno.test("the CLI reads a full or read-only state directory, and deletes on a full one", REQUIREMENTS, async () => {
  await using sandbox = new Sandbox();
  const { runScript, fillDisk } = await mountStateDirectory(sandbox, "4m");
  const listNames = async () =>
    JSON.parse(await sandbox.runCliOrThrow(["list", "--all", "--json"])).runs.map((run: { name: string }) => run.name);
  for (const name of ["a", "b"]) await sandbox.runCliOrThrow(["run", "--name", name, "echo", name]);
  // The killed supervisor leaves its record in the WAL, where a reader must find it without the WAL's index.
  const { supervisorPid } = await sandbox.getStatus(await sandbox.startRun(["--name", "c", "sleep 600"]));
  for (
    const pid of [
      supervisorPid,
      ...sandbox.listProcesses().filter(({ command }) => /sleep 600$/.test(command)).map(({ pid }) => pid),
    ]
  ) {
    await runScript(`kill -9 ${pid} || true`);
  }
  await runScript(`cd "$RUNWATCH_HOME" && test -s runwatch.db-wal && rm runwatch.db-shm`);

  for (const _walState of ["with a WAL", "without a WAL"]) {
    await runScript(`cd "$RUNWATCH_HOME" && mount --bind . "$PWD" && mount -o remount,bind,ro "$PWD"`);
    assert.deepEqual(await listNames(), ["c", "b", "a"]);
    assert.equal(await sandbox.runCliOrThrow(["logs", "a"]), "a");
    assert.match((await sandbox.runCli(["rm", "a"])).stderr, /^runwatch: Cannot write to the state directory/);
    await runScript(`umount "$RUNWATCH_HOME"`);
    await listNames();
  }

  await fillDisk();
  assert.deepEqual(await listNames(), ["c", "b", "a"]);
  assert.equal(await sandbox.runCliOrThrow(["logs", "a"]), "a");
  await sandbox.runCliOrThrow(["rm", "a"]);
  await fillDisk();
  assert.equal((await sandbox.runCliOrThrow(["prune", "--older-than", "0s"])).split("\n").length, 2);
  assert.deepEqual(await listNames(), []);
});

Deno.test(
  "a registry whose appends filled the disk serves reads, stops and deletes, and recovers",
  REQUIREMENTS,
  async () => {
    await using sandbox = new Sandbox();
    const { getFreeKibibytes, fillDisk } = await mountStateDirectory(sandbox, "16m");
    const registry = new TestRegistry(sandbox, {});
    await registry.start();
    registry.token = await registry.createToken();
    const finishedId = await sandbox.startRun(["echo finished"]), liveId = await sandbox.startRun(["sleep 600"]);
    const id = await registry.registerRun(), otherId = await registry.registerRun();
    const events = Array.from({ length: 200 }, () => ({ kind: "event", payload: "x".repeat(1000) }));
    const reply = await waitUntil("an append to fail", async () => {
      const reply = await registry.requestJson("POST", `${SESSIONS_PATH}/${id}/events`, { events });
      return reply.status !== 201 && reply;
    });
    assert.match(`${reply.status} ${reply.body.error}`, /^503 Cannot write/);
    await fillDisk();

    await registry.requestJson("POST", `${SESSIONS_PATH}/${liveId}/stop`, {});
    await sandbox.runCli(["wait", liveId]);
    assert.equal((await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${liveId}`)).status, "stopped");
    assert.equal((await registry.requestOrThrow("GET", SESSIONS_PATH)).total, 4);
    assert.equal((await (await registry.openFeed(`root=${finishedId}`)).waitForEnd()).text.trim(), "finished");
    await registry.restart("SIGTERM");
    await fillDisk();
    await registry.requestOrThrow("DELETE", `${SESSIONS_PATH}/${id}`);
    assert(await getFreeKibibytes() > 10_000);
    await registry.appendLog(otherId, "accepted again");
  },
);
