import assert from "node:assert/strict";
import { libc, toCString } from "../../src/os/libc.ts";
import { C } from "../../src/os/platform.ts";
import {
  type LaunchRequest,
  launchSupervisor,
  spawnDetachedSupervisor,
  type SupervisorSpawner,
  waitForStart,
} from "../../src/supervisor/launch.ts";
import { readProcFile } from "../support/processes.ts";
import { requirePrograms } from "../support/require_programs.ts";
import { PROGRAM_ARGV, Sandbox } from "../support/sandbox.ts";
import { waitUntil, withDeadline } from "../support/wait.ts";
import { createLaunchRequest } from "./launch_request.ts";

function launchDetached(request: LaunchRequest, spawnSupervisor = spawnDetachedSupervisor, signal?: AbortSignal) {
  return withDeadline("the launch", launchSupervisor(request, spawnSupervisor, waitForStart, signal));
}

function listRunDirectories(sandbox: Sandbox) {
  return Array.from(Deno.readDirSync(`${sandbox.stateDirectory}/runs`), ({ name }) => name);
}

Deno.test("a supervisor inherits no descriptor, and the launcher's descriptor flags are unchanged", async () => {
  await using sandbox = new Sandbox();
  const path = `${sandbox.directory}/inheritable`;
  Deno.writeTextFileSync(path, "");
  const fd = libc.open(toCString(path), C.O_RDWR);
  sandbox.cleanup.defer(() => void libc.close(fd));
  const request = createLaunchRequest(sandbox, "sleep 600");
  await launchDetached(request);

  assert.equal(libc.fcntl(fd, C.F_GETFD, 0), 0);
  const fdDirectory = `/proc/${(await sandbox.getStatus(request.id)).supervisorPid}/fd`;
  const targets = Array.from(Deno.readDirSync(fdDirectory), ({ name }) => Deno.readLinkSync(`${fdDirectory}/${name}`));
  assert(targets.some((target) => target.endsWith("/lock")));
  assert(!targets.includes(path));
});

for (const backend of ["tmux", "screen"]) {
  Deno.test(`a detached ${backend} run inherits none of its caller's pipes`, requirePrograms(backend), async () => {
    await using sandbox = new Sandbox();
    const argv = [...PROGRAM_ARGV, "run", "-d", "--backend", backend, "sleep 600"];
    const id = await sandbox.runCliOrThrow(["-c", '"$@" 7>&1 | cat', "sh", ...argv], { program: ["sh"] });
    assert.equal((await sandbox.getStatus(id)).status, "running");
  });
}

Deno.test("a launcher blocks no thread on a live supervisor, and reaps it when it exits", async () => {
  await using sandbox = new Sandbox();
  const request = createLaunchRequest(sandbox, "sleep 600");
  await launchDetached(request);
  const { supervisorPid } = await sandbox.getStatus(request.id);
  assert.match(readProcFile(`${supervisorPid}/status`), new RegExp(`^PPid:\\s+${Deno.pid}$`, "m"));
  // The first argument of a thread's blocking system call is the pid, if it is in wait4.
  const systemCalls = Array.from(
    Deno.readDirSync("/proc/self/task"),
    ({ name }) => readProcFile(`self/task/${name}/syscall`),
  );
  assert(!systemCalls.some((line) => Number(line.split(" ")[1]) === supervisorPid));

  await sandbox.runCliOrThrow(["stop", request.id]);
  await waitUntil("the supervisor to be reaped", () => readProcFile(`${supervisorPid}/stat`) === "");
});

Deno.test("concurrent launches from one process start each id exactly once", async () => {
  await using sandbox = new Sandbox();
  const [duplicate, other] = [createLaunchRequest(sandbox, "sleep 600"), createLaunchRequest(sandbox, "sleep 600")];
  const results = await Promise.allSettled(
    [duplicate, duplicate, duplicate, other].map((request) => launchDetached(request)),
  );

  const errors = results.flatMap((result) => result.status === "rejected" ? [result.reason.message] : []);
  assert.equal(errors.length, 2);
  for (const message of errors) assert.match(message, /still running/);
  for (const { id } of [duplicate, other]) assert.equal((await sandbox.getStatus(id)).status, "running");
});

Deno.test("aborting before the supervisor connects starts no run and leaves no process or directory", async () => {
  await using sandbox = new Sandbox();
  const controller = new AbortController(), reason = new Error("aborted by the test");
  const spawnAndAbort: SupervisorSpawner = async (...args) => {
    const supervisor = await spawnDetachedSupervisor(...args);
    controller.abort(reason);
    return supervisor;
  };
  await assert.rejects(
    launchDetached(createLaunchRequest(sandbox, "sleep 600"), spawnAndAbort, controller.signal),
    reason,
  );
  await waitUntil("the supervisor to exit", () => sandbox.listProcesses().length === 0);
  assert.deepEqual(listRunDirectories(sandbox), []);
});

Deno.test("aborting after the start message rejects, and the detached run continues", async () => {
  await using sandbox = new Sandbox();
  const controller = new AbortController(), reason = new Error("aborted by the test");
  const request = createLaunchRequest(sandbox, "sleep 600");
  const launch = launchSupervisor(request, spawnDetachedSupervisor, (channel) => {
    controller.abort(reason);
    return waitForStart(channel);
  }, controller.signal);
  await assert.rejects(withDeadline("the launch", launch), reason);
  await waitUntil("the run", async () => (await sandbox.getStatus(request.id)).status === "running", {
    retryOnError: true,
  });
});

Deno.test("a launch fails, and leaves no directory, if the supervisor exits before it connects", async () => {
  await using sandbox = new Sandbox();
  const spawnFailing: SupervisorSpawner = (_argv, env, request) =>
    spawnDetachedSupervisor(["/bin/false"], env, request);
  await assert.rejects(launchDetached(createLaunchRequest(sandbox, "true"), spawnFailing), /supervisor died/);
  assert.deepEqual(listRunDirectories(sandbox), []);
});
