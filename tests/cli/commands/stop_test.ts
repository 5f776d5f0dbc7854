import assert from "node:assert/strict";
import { Database } from "../../../src/store/state/database.ts";
import { RunTable } from "../../../src/store/state/run_table.ts";
import { connectToSocket } from "../../../src/supervisor/ipc/socket.ts";
import { BackendSandbox } from "../../backends/support.ts";
import { requirePrograms } from "../../support/require_programs.ts";

/** A script whose descendants ignore SIGINT, SIGTERM and SIGHUP. Some call `setsid`, and one is reparented. */
const SIGNAL_IGNORING_SCRIPT =
  `trap '' INT TERM HUP; sleep 601 & setsid sleep 602 & (setsid sh -c 'sleep 603 &' &); echo ready; sleep 604`;

const listSleepProcesses = (sandbox: BackendSandbox) =>
  sandbox.listProcesses().filter(({ command }) => command.startsWith("sleep "));

Deno.test("stop sends SIGINT first, records the command's exit code, and is idempotent", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady(["trap 'echo cleaned; exit 0' INT; echo ready; while :; do read x; done"]);
  await sandbox.runCliOrThrow(["stop", id, "--timeout", "1h"]);
  const status = await sandbox.getStatus(id);
  assert.partialDeepStrictEqual(status, { status: "stopped", exitCode: 0, reason: "stop" });
  assert.match(await sandbox.runCliOrThrow(["logs", id]), /cleaned/);
  await sandbox.runCliOrThrow(["terminate", id]);
  assert.deepEqual(await sandbox.getStatus(id), status);
});

Deno.test("stop sends SIGTERM to a command that ignores SIGINT", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady(["trap '' INT; echo ready; exec sleep 600"]);
  await sandbox.runCliOrThrow(["stop", id, "--timeout", "2s"]);
  assert.equal((await sandbox.getStatus(id)).signal, "SIGTERM");
});

for (const args of [["stop", "--timeout", "200ms"], ["terminate"]]) {
  Deno.test(`${args[0]} terminates the run's process tree, and no other process`, async () => {
    await using sandbox = new BackendSandbox();
    const unrelatedId = await sandbox.startUntilReady(["--name", "job-2", "echo ready; exec sleep 605"]);
    const id = await sandbox.startUntilReady([
      "--name",
      "job",
      `(env -i RW_SANDBOX=$RW_SANDBOX setsid sleep 606 &); ${SIGNAL_IGNORING_SCRIPT}`,
    ]);
    await sandbox.runCliOrThrow([...args, "job"]);
    assert.deepEqual(listSleepProcesses(sandbox).map(({ command }) => command), ["sleep 605"]);
    assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "stopped", exitCode: 137, signal: "SIGKILL" });
    assert.equal((await sandbox.getStatus(unrelatedId)).status, "running");
  });
}

for (const mode of ["--tty", "--no-tty"]) {
  Deno.test(`a run ends when its command exits, and a daemon that it forked keeps running (${mode})`, async () => {
    await using sandbox = new BackendSandbox();
    await sandbox.runCliOrThrow(["go", "done"], { program: ["mkfifo"] });
    const id = await sandbox.startRun([
      mode,
      "setsid -f sh -c 'echo >up; read x <go; echo late; echo alive >done'; until test -e up; do :; done",
    ]);
    await sandbox.runCliOrThrow(["wait", id]);
    await sandbox.runCliOrThrow(["stop", id]);
    assert.equal(await sandbox.runCliOrThrow(["-c", "echo >go; cat done"], { program: ["sh"] }), "alive");
  });
}

Deno.test("killing a supervisor marks the run lost and ends its followers, and stop kills the orphan processes", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady([SIGNAL_IGNORING_SCRIPT]);
  const follower = sandbox.spawnCli(["logs", "-f", id]), waiter = sandbox.spawnCli(["wait", id]);
  await follower.stdout.waitForText("ready");
  Deno.kill((await sandbox.getStatus(id)).supervisorPid, "SIGKILL");
  assert.deepEqual([await follower.waitForExit(), await waiter.waitForExit()], [0, 125]);
  assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "lost", exitCode: null });
  assert.equal(await sandbox.runCliOrThrow(["logs", id]), "ready");
  assert(listSleepProcesses(sandbox).length > 0);
  assert.match((await sandbox.runCli(["resume", id])).stderr, /still alive/);
  await sandbox.runCliOrThrow(["stop", id, "--timeout", "100ms"]);
  assert.deepEqual(listSleepProcesses(sandbox), []);
  assert.equal((await sandbox.getStatus(id)).status, "lost");
});

Deno.test("stop never signals a process that has reused a lost run's pid", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady(["echo ready; exec sleep 600"]);
  Deno.kill((await sandbox.getStatus(id)).supervisorPid, "SIGKILL");
  await sandbox.runCli(["wait", id]);
  const unrelatedProcess = sandbox.spawnCli([], { program: ["cat"] }), { pid } = unrelatedProcess.child;
  using db = new Database(sandbox.stateDirectory);
  new RunTable(db).update(id, (run) => {
    assert(run.local?.process);
    run.local.supervisor.pid = run.local.process.pid = pid;
    return { ...run };
  });
  await sandbox.runCliOrThrow(["terminate", id]);
  await unrelatedProcess.stdin.write(new TextEncoder().encode("alive"));
  await unrelatedProcess.stdout.waitForText("alive");
});

Deno.test("stop works when the supervisor is suspended and its control socket is deleted", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startRun(["sleep 600"]);
  Deno.kill((await sandbox.getStatus(id)).supervisorPid, "SIGSTOP");
  Deno.removeSync(`${sandbox.stateDirectory}/runs/${id}/control.sock`);
  await sandbox.runCliOrThrow(["stop", id]);
  assert.equal((await sandbox.getStatus(id)).status, "stopped");
});

Deno.test(
  "nested runs are stopped through their own supervisors, and a shared tmux server keeps running",
  requirePrograms("tmux"),
  async () => {
    await using sandbox = new BackendSandbox();
    sandbox.installOnPath();
    const nestedCommands = ["pty", "tmux"].map((backend) =>
      `runwatch run -d --backend ${backend} --name in-${backend} sleep 600`
    );
    const id = await sandbox.startUntilReady([`${nestedCommands.join("; ")}; echo ready; sleep 600`]);
    const unrelatedId = await sandbox.startRun(["--backend", "tmux", "sleep 601"]);
    await sandbox.runCliOrThrow(["stop", id]);
    for (const name of ["in-pty", "in-tmux"]) assert.equal((await sandbox.getStatus(name)).status, "stopped");
    assert.deepEqual(listSleepProcesses(sandbox).map(({ command }) => command), ["sleep 601"]);
    assert.equal((await sandbox.getStatus(unrelatedId)).status, "running");
  },
);

Deno.test("a supervisor rejects requests with another protocol version, except for stop", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startRun(["sleep 600"]);
  const socketPath = `${sandbox.stateDirectory}/runs/${id}/control.sock`;
  using sendChannel = (await connectToSocket(socketPath))!, stopChannel = (await connectToSocket(socketPath))!;
  sendChannel.send({ op: "send", text: "x", version: 99 });
  await assert.rejects(sendChannel.receiveMessage("sent"), /protocol 1 and this runwatch uses 99/);
  stopChannel.send({ op: "stop", timeoutMs: 1000, version: 99 });
  assert(await stopChannel.receiveMessage("stopped"));
});
