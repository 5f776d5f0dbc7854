import assert from "node:assert/strict";
import { Dockerd, IMAGE, REQUIRES_DOCKER } from "../../support/dockerd.ts";
import { TestTerminal } from "../../support/terminal.ts";
import { waitUntil } from "../../support/wait.ts";
import { defineAdoptionSuite } from "../adoption_suite.ts";
import { defineBackendSuite } from "../backend_suite.ts";
import {
  type BackendFixture,
  type BackendSandbox,
  createBackendTest,
  createSharedServer,
  ECHO_SCRIPT,
  waitForRawMode,
} from "../support.ts";

const getDockerd = createSharedServer(Dockerd.start);
const docker: BackendFixture = {
  backend: "docker",
  testOptions: REQUIRES_DOCKER,
  async configureSandbox(sandbox) {
    const engine = await getDockerd();
    Object.assign(sandbox.env, engine.env);
    sandbox.cleanup.defer(() => engine.removeAllContainers());
    return [...engine.runArgs, "-v", `${sandbox.directory}:${sandbox.directory}`];
  },
  async getCopyDirectory(sandbox, id) {
    const containerId = await sandbox.runProgram(
      "docker",
      "ps",
      "-aq",
      "--no-trunc",
      `--filter=label=runwatch.run=${id}`,
    );
    return `${(await getDockerd()).directory}/data/containers/${containerId}`;
  },
  readOnlyAttach: { method: "DOCKER_LOG_FOLLOW", detachKeys: "\x03" },
  interactiveAttach: { method: "DOCKER_ATTACH", detachKeys: "\x10\x11" },
};
const test = createBackendTest(docker);
const listContainerNames = async () => (await (await getDockerd()).listContainerNames()).sort();

/** Routes the sandbox to the engine's socket through a symlink. Returns a function that creates or removes it. */
function createEngineSymlink(sandbox: BackendSandbox) {
  const socket = sandbox.env.DOCKER_HOST.replace("unix://", ""), link = `${sandbox.directory}/engine.sock`;
  const setReachable = (isReachable: boolean) => isReachable ? Deno.symlinkSync(socket, link) : Deno.removeSync(link);
  sandbox.env.DOCKER_HOST = `unix://${link}`;
  setReachable(true);
  return setReachable;
}

defineBackendSuite(docker);
defineAdoptionSuite(docker, ["--tty", "--no-tty"]);

test("an out-of-memory kill is distinguished from exit 137", async (sandbox) => {
  const [oomRunId, exitRunId] = await Promise.all([
    sandbox.startRun(["--memory", "16M", "--docker-arg", "--memory-swap=16m", "tail", "/dev/zero"]),
    sandbox.startRun(["exit 137"]),
  ]);
  assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus(oomRunId), {
    status: "error",
    exitCode: 137,
    reason: "oom",
  });
  assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus(exitRunId), {
    status: "error",
    exitCode: 137,
    reason: "exit",
  });
});

test("while the engine is unreachable, a run's state is unknown, never finished", async (sandbox) => {
  const setReachable = createEngineSymlink(sandbox), barrier = await sandbox.createBarrier();
  const id = await sandbox.startUntilReady(["--name", "job", `echo ready; ${barrier.waitCommand}; exit 4`]);
  setReachable(false);
  assert.match((await sandbox.runCli(["attach", id])).stderr, /state: unknown/);
  await sandbox.killSupervisor(id);
  await barrier.release();
  assert.equal((await sandbox.getStatus(id)).status, "running");
  assert.match(await sandbox.runCliOrThrow(["resume", "--all"]), /^job unknown: running/);
  for (const command of ["stop", "rm", "resume"]) assert.equal((await sandbox.runCli([command, id])).code, 1, command);
  setReachable(true);
  assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus(id), { status: "error", exitCode: 4 });
  setReachable(false);
  assert.match((await sandbox.runCli(["rm", id])).stderr, /Cannot remove the run's container/);
  assert.equal(await sandbox.readLog(id), "ready\n");
});

test("an orphaned run whose container was removed becomes lost", async (sandbox) => {
  const id = await sandbox.startUntilReady(["--name", "job", "echo ready; read x"]);
  await sandbox.killSupervisor(id);
  await sandbox.runProgram("docker", "rm", "--force", "job");
  assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "lost", exitCode: null, reason: "container" });
});

test("a signal or hang-up that ends an attach is not forwarded to the command", async (sandbox) => {
  const id = await sandbox.startUntilReady([ECHO_SCRIPT]);
  const disconnectMethods: Record<string, (terminal: TestTerminal) => unknown> = {
    hangup: (terminal) => terminal.hangUp(),
    term: (terminal) => Deno.kill(terminal.pid, "SIGTERM"),
    kill: (terminal) => Deno.kill(-terminal.pid, "SIGKILL"),
  };
  for (const [methodName, disconnect] of Object.entries(disconnectMethods)) {
    const terminal = new TestTerminal(sandbox, ["attach", id]);
    await waitForRawMode(terminal);
    terminal.typeText(`${methodName}\r`);
    await terminal.waitForScreenText(`got ${methodName}`);
    await disconnect(terminal);
    const code = await terminal.waitForExit();
    if (methodName === "term") assert.deepEqual([code, terminal.isTermiosRestored()], [143, true]);
  }
  await sandbox.runCliOrThrow(["send", id, "still"]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "got still"]);
});

test("Ctrl-C detaches from a container that has no terminal", async (sandbox) => {
  const id = await sandbox.startRun(["--no-tty", "while :; do echo tick; sleep 0.1; done"]);
  const terminal = new TestTerminal(sandbox, ["attach", id]);
  await terminal.waitForScreenText(/tick/);
  terminal.typeText("\x03");
  assert.equal(await terminal.waitForExit(), 0);
  const { logBytes } = await sandbox.getStatus(id);
  await sandbox.runCliOrThrow(["wait", id, "--for", "tick", "--after", `${logBytes}`]);
});

test("a container is kept unless its run is done, until rm or prune", async (sandbox) => {
  const runs = { done: ["true"], failed: ["false"], kept: ["--keep-container", "true"], stopped: ["sleep 600"] };
  await Promise.all(
    Object.entries(runs).map(async ([name, args]) => {
      await sandbox.startRun(["--name", name, ...args]);
      await sandbox.runCli([name === "stopped" ? "terminate" : "wait", name]);
    }),
  );
  assert.deepEqual(await listContainerNames(), ["failed", "kept", "stopped"]);
  assert.match((await sandbox.runCli(["attach", "failed"])).stderr, /is not running \(state: exited\)/);
  assert.match((await sandbox.runCli(["attach", "done"])).stderr, /no longer exists/);
  await sandbox.runCliOrThrow(["rm", "failed"]);
  assert.deepEqual(await listContainerNames(), ["kept", "stopped"]);
  await sandbox.runCliOrThrow(["prune", "--older-than", "0"]);
  assert.deepEqual(await listContainerNames(), []);
});

test("resume keeps the file system, with the same command or another, and removes containers and images once done", async (sandbox) => {
  const listImages = () => sandbox.runProgram("docker", "images", "--all", "--quiet"),
    initialImages = await listImages();
  const id = await sandbox.startRun(["echo x >>/tmp/work; wc -l </tmp/work; false"]);
  await sandbox.waitForFinalStatus(id);
  for (const command of [[], ["--", "echo y >>/tmp/work; false"], ["--", "cat", "/tmp/work"]]) {
    await sandbox.runCliOrThrow(["resume", id, ...command]);
    await sandbox.runCli(["wait", id]);
  }
  assert.equal(await sandbox.readLog(id), "1\n2\nx\nx\ny\n");
  assert.deepEqual(await listContainerNames(), []);
  assert.equal(await listImages(), initialImages);
});

test("a resumed container is re-adopted without the output of its earlier attempt", async (sandbox) => {
  const barrier = await sandbox.createBarrier();
  const id = await sandbox.startRun([`[ -e /tmp/again ] || { : >/tmp/again; printf first; exit 1; }
    echo ready; ${barrier.waitCommand}; echo second`]);
  await sandbox.waitForFinalStatus(id);
  await sandbox.runCliOrThrow(["resume", id]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "ready"]);
  await sandbox.killSupervisor(id);
  await barrier.release();
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(await sandbox.readLog(id), "firstready\nsecond\n");
});

test("adoption recovers secrets from the container when the caller's environment lacks them", async (sandbox) => {
  const barrier = await sandbox.createBarrier(),
    env = { API_TOKEN: "in-the-environment", DB_PASSWORD: "in-the-command" };
  const id = await sandbox.startUntilReady(
    ["-e", "API_TOKEN", `echo ready; ${barrier.waitCommand}; echo $API_TOKEN in-the-command`],
    { env },
  );
  await sandbox.killSupervisor(id);
  await barrier.release();
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(await sandbox.readLog(id), "ready\n[masked:API_TOKEN] [masked:DB_PASSWORD]\n");
});

test("resume with another command stores no secret in an image, and keeps the image's configuration", async (sandbox) => {
  const changes = ['ENV GREETING="a \\"b\\" \\$c"', "WORKDIR /tmp", 'ENTRYPOINT ["env", "ENTRY=set"]'];
  const tarPath = `${(await getDockerd()).directory}/image.tar`;
  await sandbox.runProgram("docker", "import", ...changes.flatMap((change) => ["-c", change]), tarPath, "configured");
  sandbox.backendArgs = sandbox.backendArgs.map((arg) => arg === IMAGE ? "configured" : arg);
  const env = { API_TOKEN: "secret-in-a-variable", DB_PASSWORD: "secret-in-the-command" };
  const flags = ["-e", "API_TOKEN", "--docker-arg", "--env=DB_PASSWORD"];
  const id = await sandbox.startRun([...flags, `false ${env.DB_PASSWORD}`], { env });
  await sandbox.waitForFinalStatus(id);
  await sandbox.runCliOrThrow(["resume", id, "--", 'echo "$GREETING $ENTRY $PWD"; false'], { env });
  await sandbox.waitForFinalStatus(id);
  assert.equal(await sandbox.readLog(id), 'a "b" $c set /tmp\n');
  const snapshotId = await sandbox.runProgram("docker", "inspect", "--format={{.Image}}", `runwatch-${id.slice(0, 8)}`);
  for (const args of [["image", "inspect"], ["history", "--no-trunc"]]) {
    assert.doesNotMatch(await sandbox.runProgram("docker", ...args, snapshotId), /secret-in/);
  }
});

test("a command has its terminal size when it starts", async (sandbox) => {
  const ids = await Promise.all(
    [["stty", "size"], ["stty size"], ["stty size"]].map((argv) => sandbox.startRun(["--size", "101x33", ...argv])),
  );
  for (const id of ids) {
    await sandbox.runCliOrThrow(["wait", id]);
    assert.equal(await sandbox.readLog(id), "33 101\n");
  }
});

test("a run keeps its engine after docker context use", async (sandbox) => {
  const host = sandbox.env.DOCKER_HOST;
  delete sandbox.env.DOCKER_HOST;
  sandbox.env.DOCKER_CONFIG = `${sandbox.directory}/docker`;
  for (const [name, socket] of [["first", host], ["second", `unix://${sandbox.directory}/none.sock`]]) {
    await sandbox.runProgram("docker", "context", "create", name, "--docker", `host=${socket}`);
  }
  await sandbox.runProgram("docker", "context", "use", "first");
  const id = await sandbox.startUntilReady(["echo ready; sleep 600"]);
  await sandbox.runProgram("docker", "context", "use", "second");
  await sandbox.killSupervisor(id);
  await sandbox.runCliOrThrow(["stop", id]);
  assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "stopped", exitCode: 130 });
});

test("the client's own warnings are not recorded", async (sandbox) => {
  sandbox.env.DOCKER_CONFIG = sandbox.directory;
  Deno.writeTextFileSync(`${sandbox.directory}/config.json`, "not JSON");
  assert.match((await sandbox.runCli(["version"], { program: ["docker"] })).stderr, /WARNING/);
  const id = await sandbox.runWithoutSupervisor(["--no-tty"], "echo problem >&2");
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(await sandbox.readLog(id), "ready\nproblem\n");
});

test("the init's warnings are not recorded, unless TINI_VERBOSITY requests them", async (sandbox) => {
  // tini always warns if it is not PID 1. Its warning about an early signal depends on scheduling.
  const readInitOutput = async (flags: string[]) => {
    const id = await sandbox.startRun([...flags, "--", "/sbin/docker-init", "--", "echo", "ready"]);
    await sandbox.runCliOrThrow(["wait", id]);
    return sandbox.readLog(id);
  };
  assert.equal(await readInitOutput([]), "ready\n");
  assert.match(await readInitOutput(["-e", "TINI_VERBOSITY=1"]), /^\[WARN +tini /);
});

test("adoption waits for an engine log that lags behind the output", async (sandbox) => {
  const id = await sandbox.runWithoutSupervisor([], "seq 3", { epilogue: "read x" });
  const countPath = `${sandbox.directory}/log-reads`;
  sandbox.wrapProgram(
    "docker",
    `[ "$1" != logs ] || { echo >>${countPath}; [ $(wc -l <${countPath}) -gt 3 ] || exit 0; }`,
  );
  await sandbox.runCliOrThrow(["wait", id, "--for", "^3$|missing"]);
  assert.equal(await sandbox.readLog(id), "ready\n1\n2\n3\n");
});

test("adoption continues if rotation discards the marker of one stream", async (sandbox) => {
  const id = await sandbox.runWithoutSupervisor(["--no-tty", "--max-log", "128K"], "seq 30000", {
    epilogue: "sleep 600",
  });
  sandbox.wrapProgram("docker", '[ "$1" != logs ] || exec 2>/dev/null');
  await sandbox.runCliOrThrow(["wait", id, "--for", "^30000$"]);
  assert.match(await sandbox.readLog(id), /^ready\n\n\[runwatch: output may be missing.*\n(\d+\n)+$/);
});

test("a container with no shell is adopted by following the engine's log", async (sandbox) => {
  const barrier = await sandbox.createBarrier();
  const id = await sandbox.runWithoutSupervisor([], "seq 3", {
    prologue: "rm /bin/sh",
    epilogue: `${barrier.waitCommand}; echo live; read x`,
  });
  await sandbox.runCliOrThrow(["wait", id, "--for", "^3$"]);
  await barrier.release();
  await sandbox.runCliOrThrow(["wait", id, "--for", "live"]);
  await sandbox.runCliOrThrow(["send", id, "x"]);
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(await sandbox.readLog(id), "ready\n1\n2\n3\nlive\nx\n");
});

test("a log driver that cannot give exact bytes yields a marked gap", async (sandbox) => {
  for (
    const [driver, expected] of [["json-file", /^ready\na\n\[runwatch: \d+ bytes dropped\]\nb\n$/], ["none", /missing/]]
  ) {
    const flags = ["--no-tty", "--docker-arg", `--log-driver=${driver}`];
    const id = await sandbox.runWithoutSupervisor(flags, String.raw`printf 'a\351b\n'`);
    await sandbox.runCliOrThrow(["wait", id]);
    assert.match(await sandbox.readLog(id), expected as RegExp);
  }
});

test("adoption keeps the ending of a long final line, or says that it cannot", async (sandbox) => {
  const line = "x".repeat(20_000), printCommand = `head -c ${line.length} /dev/zero | tr '\\0' x`;
  const readAdoptedLog = async (ending: string) => {
    const id = await sandbox.runWithoutSupervisor(["--no-tty"], `${printCommand}; printf '${ending}'`);
    const isRunning = () => sandbox.runProgram("docker", "ps", "-q", `--filter=label=runwatch.run=${id}`);
    await waitUntil("the container to exit", async () => !await isRunning());
    await sandbox.runCliOrThrow(["wait", id]);
    return (await sandbox.readLog(id)).replace(`ready\n${line}`, "");
  };
  assert.deepEqual(await Promise.all(["", "\n"].map(readAdoptedLog)), ["", "\n"]);
  assert.deepEqual(await listContainerNames(), []);
  // Docker before 23.0 needs `info` for that. A later version reports the line feed itself.
  sandbox.wrapProgram("docker", '[ "$1" != info ] || exit 1');
  assert.match(await readAdoptedLog("\n"), /^\n(\[runwatch: a final line feed may be missing.*\n)?$/);
  // A line feed that the first supervisor recorded is neither repeated nor reported.
  const barrier = await sandbox.createBarrier();
  const id = await sandbox.startUntilReady(["--no-tty", `${printCommand}; echo ready; ${barrier.waitCommand}`]);
  await sandbox.killSupervisor(id);
  await barrier.release();
  await sandbox.runCliOrThrow(["wait", id]);
  assert(await sandbox.readLog(id) === `${line}ready\n`);
});

test("a finished run's container is renamed for a new run, and can still be resumed", async (sandbox) => {
  const oldRunId = await sandbox.startRun(["--name", "job", "echo old >/tmp/work; false"]);
  await sandbox.waitForFinalStatus(oldRunId);
  await sandbox.runCliOrThrow(["wait", await sandbox.startRun(["--name", "job", "test ! -e /tmp/work"])]);
  await sandbox.runCliOrThrow(["resume", oldRunId, "--", "cat /tmp/work"]);
  await sandbox.runCliOrThrow(["wait", oldRunId]);
  assert.equal(await sandbox.readLog(oldRunId), "old\n");
});

test("invalid input fails the launch with the cause, and leaves no container", async (sandbox) => {
  await sandbox.runProgram("docker", "create", "--name", "mine", IMAGE, "true");
  await sandbox.assertLaunchFails(["--name", "mine", "true"], /"mine" is taken by a container/);
  await sandbox.assertLaunchFails(["--name", "two words", "true"], /Cannot use the name "two words"/);
  for (const flag of ["--rm", "--rm=true", "--rm=1"]) {
    await sandbox.assertLaunchFails(["--docker-arg", flag, "true"], /--rm/);
  }
  await sandbox.assertLaunchFails(["true"], /install the package docker\.io/, {
    env: { PATH: sandbox.createPathWithout("docker") },
  });
  await sandbox.assertLaunchFails(["true"], /none\.sock/, {
    env: { DOCKER_HOST: `unix://${sandbox.directory}/none.sock` },
  });
  sandbox.backendArgs = sandbox.backendArgs.map((arg) => arg === IMAGE ? "no-such-image" : arg);
  await sandbox.assertLaunchFails(["true"], /No such image: no-such-image/);
  assert.deepEqual(await listContainerNames(), ["mine"]);
});
