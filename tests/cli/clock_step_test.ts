// Steps the wall clock of runwatch's processes with libfaketime, which leaves the monotonic clock unchanged.
import assert from "node:assert/strict";
import { BackendSandbox } from "../backends/support.ts";
import { Dockerd, REQUIRES_DOCKER } from "../support/dockerd.ts";
import { SESSIONS_PATH, startRegistry } from "../support/registry.ts";
import { requirePrograms } from "../support/require_programs.ts";

/** Creates a sandbox whose processes add the content of the file `offset`, such as `+60`, to the wall clock. */
async function createSandbox() {
  const sandbox = new BackendSandbox();
  Deno.writeTextFileSync(`${sandbox.directory}/offset`, "+0");
  Object.assign(sandbox.env, {
    LD_PRELOAD: await sandbox.runProgram("faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"),
    FAKETIME_TIMESTAMP_FILE: `${sandbox.directory}/offset`,
    FAKETIME_NO_CACHE: "1",
    FAKETIME_DONT_FAKE_MONOTONIC: "1",
    NO_FAKE_STAT: "1",
  });
  return sandbox;
}

function buildStepCommand(offset: string) {
  return `echo ${offset} >next; mv next offset`;
}

const OPTIONS = requirePrograms("faketime");

Deno.test("a forward step during a stop does not shorten its timeout", OPTIONS, async () => {
  await using sandbox = await createSandbox();
  const cleanUp = `${buildStepCommand("+3600")}; sleep 1; echo cleaned up; exit`;
  const id = await sandbox.startUntilReady([`trap '${cleanUp}' INT; echo ready; read x`]);
  await sandbox.runCliOrThrow(["stop", id, "--timeout", "5m"]);
  assert.match(await sandbox.readLog(id), /cleaned up/);
});

Deno.test("a backward step delays neither SIGKILL nor --timeout", OPTIONS, async () => {
  await using sandbox = await createSandbox();
  const script = `trap '${buildStepCommand("-3600")}' INT; trap '' TERM; echo ready; while :; do read x; done`;
  const id = await sandbox.startUntilReady([script]);
  await sandbox.runCliOrThrow(["stop", id, "--timeout", "3s"]);
  assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "stopped", signal: "SIGKILL" });
  const { code } = await sandbox.runCli(["run", "--timeout", "2s", `${buildStepCommand("-7200")}; sleep 600`]);
  assert.equal(code, 124);
});

Deno.test("a step does not expire the --timeout of a container whose supervisor has died", {
  ignore: OPTIONS.ignore || REQUIRES_DOCKER.ignore,
}, async () => {
  await using engine = await Dockerd.start();
  await using sandbox = await createSandbox();
  Object.assign(sandbox.env, engine.env);
  const id = await sandbox.startUntilReady([...engine.runArgs, "--timeout", "30m", "echo ready; read x; sleep 1"]);
  await sandbox.runProgram("sh", "-c", buildStepCommand("+3600"));
  await sandbox.killSupervisor(id);
  await sandbox.runCliOrThrow(["send", id, "x"]);
  assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus(id), { status: "done", reason: "exit" });
});

Deno.test("wait --idle does not count a clock difference as silence", OPTIONS, async () => {
  await using sandbox = await createSandbox();
  const id = await sandbox.startUntilReady(["echo ready; sleep 600"]);
  await sandbox.runProgram("sh", "-c", buildStepCommand("+3600"));
  assert.equal((await sandbox.runCli(["wait", id, "--idle", "10m", "--timeout", "1s"])).code, 124);
  await sandbox.runCliOrThrow(["wait", id, "--idle", "200ms"]);
});

Deno.test("a step neither expires a valid lease nor extends an abandoned one", OPTIONS, async () => {
  await using sandbox = await createSandbox();
  const registry = await startRegistry(sandbox);
  const validId = await registry.registerRun({ lease: { holder: "me", ms: 50_000 } });
  for (const offset of ["+600", "-3600"]) {
    const abandonedId = await registry.registerRun({ lease: { holder: "me", ms: 1000 } });
    await sandbox.runProgram("sh", "-c", buildStepCommand(offset));
    const { sessions } = await (await registry.openFeed(`root=${abandonedId}`)).waitForEnd();
    assert.equal(sessions.at(-1).run.status, "lost");
    assert.equal((await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${validId}`)).status, "running");
  }
});
