import assert from "node:assert/strict";
import { readProcFile } from "../../support/processes.ts";
import { waitUntil } from "../../support/wait.ts";
import { formatSequence } from "../../support/seq.ts";
import { findFreePort } from "../../support/free_port.ts";
import { REQUIRES_SSH, Sshd } from "../../support/sshd.ts";
import { defineAdoptionSuite } from "../adoption_suite.ts";
import { defineBackendSuite } from "../backend_suite.ts";
import {
  type BackendFixture,
  BackendSandbox,
  createBackendTest,
  createSharedServer,
  createUniqueSleepCommand,
  ECHO_SCRIPT,
  findCommandLines,
} from "../support.ts";

const getSshd = createSharedServer(() => Sshd.start());
const ssh: BackendFixture = {
  backend: "ssh",
  testOptions: REQUIRES_SSH,
  async configureSandbox(sandbox) {
    const server = await getSshd();
    sandbox.cleanup.defer(() => server.simulateReboot());
    return server.runArgs;
  },
  getCopyDirectory: async (_sandbox, id) => `${(await getSshd()).homeDirectory}/.local/state/runwatch-ssh/${id}`,
  readOnlyAttach: { method: "LOG_FOLLOW", detachKeys: "\x03" },
};
const test = createBackendTest(ssh);

defineBackendSuite(ssh);
defineAdoptionSuite(ssh, ["--no-tty"]);

test("the command survives a dropped connection, starts once, and its log resumes at the exact offset", async (sandbox) => {
  const server = await getSshd(), barriers = [await sandbox.createBarrier(), await sandbox.createBarrier()];
  const id = await sandbox.startUntilReady([
    `echo started >>${sandbox.directory}/starts; printf 'ready \\303'; ${barriers[0].waitCommand}
    printf '\\251\\377\\0'; seq 5000; ${barriers[1].waitCommand}; exit 11`,
  ]);
  await server.stopListening();
  await barriers[0].release();
  await barriers[1].release();
  assert.equal((await sandbox.getStatus(id)).status, "running");
  await server.startListening();
  assert.equal((await sandbox.runCli(["wait", id])).code, 11);
  const encoder = new TextEncoder();
  const expected = [...encoder.encode("ready é"), 255, 0, ...encoder.encode(formatSequence(1, 5000))];
  assert.deepEqual((await sandbox.runCli(["logs", id])).bytes, new Uint8Array(expected));
  assert.equal(Deno.readTextFileSync(`${sandbox.directory}/starts`), "started\n");
});

test("a connection that drops as the command starts does not start it twice", async (sandbox) => {
  // The first ssh call forwards the `ready` message, then disconnects instead of forwarding `started`.
  sandbox.wrapProgram(
    "ssh",
    `[ -e ${sandbox.directory}/disconnected ] || { : >${sandbox.directory}/disconnected; ssh "$@" | sed -u '/started/Q'; exit 255; }`,
  );
  const id = await sandbox.startRun([`echo started >>${sandbox.directory}/starts; echo output; exit 12`]);
  assert.equal((await sandbox.runCli(["wait", id])).code, 12);
  assert.equal(await sandbox.readLog(id), "output\n");
  assert.equal(Deno.readTextFileSync(`${sandbox.directory}/starts`), "started\n");
});

test("a stop that cannot reach the host fails, and is retried until it can", async (sandbox) => {
  const server = await getSshd(), sleepCommand = createUniqueSleepCommand();
  const id = await sandbox.startUntilReady([`echo ready; ${sleepCommand}`]);
  await server.stopListening();
  const { code, stderr } = await sandbox.runCli(["stop", id]);
  assert.equal(code, 1);
  assert.match(stderr, /Cannot reach test-host.*will be stopped/);
  assert.equal((await sandbox.getStatus(id)).status, "running");
  await server.startListening();
  assert.equal((await sandbox.waitForFinalStatus(id)).status, "stopped");
  assert.deepEqual(findCommandLines(sleepCommand), []);
});

test("a run whose host has restarted is lost, and can be resumed", async (sandbox) => {
  const id = await sandbox.startUntilReady(["echo ready; sleep 600"]);
  await (await getSshd()).simulateReboot();
  assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus(id), {
    status: "lost",
    exitCode: null,
    reason: "remote",
  });
  await sandbox.runCliOrThrow(["resume", id, "--", "echo again"]);
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(await sandbox.readLog(id), "ready\nagain\n");
});

test("a run that is lost with its wrapper shell leaves no runwatch process on the host", async (sandbox) => {
  const server = await getSshd();
  const id = await sandbox.startUntilReady(["echo ready; read x; kill -KILL $PPID"]);
  await sandbox.runCliOrThrow(["send", id, ""]);
  assert.equal((await sandbox.waitForFinalStatus(id)).status, "lost");
  await waitUntil("the remote processes to exit", () => server.listProcesses().length === 0);
});

test("stop does not signal a process that reuses the wrapper shell's pid", async (sandbox) => {
  const server = await getSshd(), barrier = await sandbox.createBarrier(), sleepCommand = createUniqueSleepCommand();
  const id = await sandbox.startUntilReady([`echo ready; ${barrier.waitCommand}`], {
    env: { API_TOKEN: "a-secret-value" },
  });
  await sandbox.killSupervisor(id);
  await barrier.release();
  const attemptDirectory = `${server.homeDirectory}/.local/state/runwatch-ssh/${id}/1`;
  await waitUntil("the exit code", () => Deno.stat(`${attemptDirectory}/exit`).catch(() => false));
  const unrelatedProcess = sandbox.spawnCli(["sh", "-c", `${sleepCommand} & echo $$; wait`], { program: ["setsid"] });
  Deno.writeTextFileSync(`${attemptDirectory}/pid`, (await unrelatedProcess.stdout.waitForText(/\d+\n/))[0]);
  // The first probes fail, so stop signals the host without knowing that the command has exited.
  sandbox.wrapProgram(
    "ssh",
    `echo >>${sandbox.directory}/attempts; [ $(wc -l <${sandbox.directory}/attempts) -gt 2 ] || exit 255`,
  );
  await sandbox.runCliOrThrow(["terminate", id]);
  assert.equal(findCommandLines(sleepCommand).length, 2);
  assert.equal((await sandbox.getStatus(id)).status, "done");
});

test("attach follows the log even of a finished run, and no file or process remains on the host", async (sandbox) => {
  const server = await getSshd();
  Deno.mkdirSync(`${server.homeDirectory}/a b`);
  const id = await sandbox.startRun(["--cwd", "~/a b", "--timeout", "1h", "-e", "API_TOKEN=a-secret-value", "pwd"]);
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(await sandbox.runCliOrThrow(["attach", id]), `${server.homeDirectory}/a b`);
  assert(![...Deno.readDirSync(`${server.homeDirectory}/.local/state/runwatch-ssh`)].some(({ name }) => name === id));
  await waitUntil("the remote processes to exit", () => server.listProcesses().length === 0);
});

Deno.test("ssh: a host that has only busybox is supported", REQUIRES_SSH, async () => {
  await using sandbox = new BackendSandbox();
  Deno.mkdirSync(`${sandbox.directory}/remote-bin`);
  await sandbox.runProgram("busybox", "--install", "-s", `${sandbox.directory}/remote-bin`);
  await using server = await Sshd.start({ path: `${sandbox.directory}/remote-bin` });
  sandbox.backendArgs = server.runArgs;
  const sleepCommand = createUniqueSleepCommand();
  const id = await sandbox.startUntilReady([
    `echo ready; read x; echo "got $x"; setsid ${sleepCommand} & ${sleepCommand}`,
  ]);
  await sandbox.runCliOrThrow(["send", id, "this"]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "got this"]);
  await sandbox.runCliOrThrow(["stop", id]);
  assert.deepEqual(findCommandLines(sleepCommand), []);
  assert.equal((await sandbox.getStatus(id)).status, "stopped");
});

test("variables that change the output of ls on the host lose no output", async (sandbox) => {
  await using server = await Sshd.start({ variables: "BLOCK_SIZE=human-readable LS_BLOCK_SIZE=1M" });
  sandbox.backendArgs = server.runArgs;
  assert.equal((await sandbox.runOnBackend(["seq 5000"])).stdout, formatSequence(1, 5000));
});

test("a foreground run's output is exact above --max-log, even if its reader is slow", async (sandbox) => {
  sandbox.installOnPath();
  const command = `runwatch run ${sandbox.backendArgs.join(" ")} --max-log 64K seq 2000000`;
  const [actual, expected] = await Promise.all(
    [`${command} | { read x; sleep 2; cksum; }`, "seq 2 2000000 | cksum"]
      .map((script) => sandbox.runProgram("sh", "-c", script)),
  );
  assert.equal(actual, expected);
});

test("the output of a filter that outlives the command is recorded", async (sandbox) => {
  const slowFilter = 'while read line; do [ $((line % 200)) != 0 ] || sleep 1; echo "$line"; done';
  await Promise.all([["sort -n", 100_000], [slowFilter, 1001]].map(async ([filter, lineCount]) => {
    const id = await sandbox.startRun(["bash", "-c", `exec > >(${filter}); seq ${lineCount}; exit 3`]);
    assert.equal((await sandbox.runCli(["wait", id])).code, 3);
    assert(await sandbox.readLog(id) === formatSequence(1, Number(lineCount)), `The log of ${filter} differs`);
  }));
});

test("a daemon that keeps the output open is left alive and can still write, and the log says so", async (sandbox) => {
  const barrier = await sandbox.createBarrier();
  const id = await sandbox.startRun([`(${barrier.waitCommand}; seq 900000 && ${barrier.waitCommand}) & echo started`]);
  await sandbox.runCliOrThrow(["wait", id]);
  assert.match(await sandbox.readLog(id), /^started\n\n\[runwatch: recording stopped .*\]\n$/);
  await barrier.release();
  await barrier.release();
});

test("a run neither becomes the user's master connection nor binds the user's forwarded ports", async (sandbox) => {
  const server = await getSshd(), configPath = `${sandbox.directory}/ssh_config`;
  using busyPort = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const config = `${Deno.readTextFileSync(server.clientConfigPath)}\n`;
  const forwarding = `LocalForward 127.0.0.1:${busyPort.addr.port} 127.0.0.1:${server.port}\nExitOnForwardFailure yes`;
  sandbox.backendArgs = server.runArgs.with(-1, configPath);
  Deno.writeTextFileSync(configPath, `${config}ControlMaster auto\nControlPath ${sandbox.directory}/master`);
  const id = await sandbox.startUntilReady([ECHO_SCRIPT]);
  const session = sandbox.spawnCli(["-F", configPath, "test-host", ECHO_SCRIPT], { program: ["ssh"] });
  await session.stdout.waitForText("ready");
  Deno.writeTextFileSync(configPath, config + forwarding);
  await sandbox.runCliOrThrow(["send", id, "this"]);
  await sandbox.runCliOrThrow(["stop", id]);
  assert.equal(await sandbox.readLog(id), "ready\ngot this\n");
  await session.stdin.write(new TextEncoder().encode("alive\n"));
  await session.stdout.waitForText("got alive");
});

test("a secret that SendEnv forwards is masked after adoption", async (sandbox) => {
  const flags = ["--ssh-arg", "-oSendEnv=*_TOKEN"], env = { API_TOKEN: "a-secret-value" };
  const id = await sandbox.runWithoutSupervisor(flags, "echo $API_TOKEN", { env });
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(await sandbox.readLog(id), "ready\n[masked:API_TOKEN]\n");
});

test("invalid input fails the launch with the cause", async (sandbox) => {
  await sandbox.assertLaunchFails(
    ["--ssh-arg", `-p${findFreePort()}`, "true"],
    /Cannot reach test-host.*Connection refused/,
  );
  await sandbox.assertLaunchFails(["--ssh-arg", "-oPubkeyAuthentication=no", "true"], /Permission denied/);
  await sandbox.assertLaunchFails(
    ["--cwd", "/no/such/directory", "true"],
    /Cannot enter the directory "\/no\/such\/directory" on test-host/,
  );
  await sandbox.assertLaunchFails(["true"], /install the package openssh-client/, {
    env: { PATH: sandbox.createPathWithout("ssh") },
  });
  assert.equal((await sandbox.runOnBackend(["--tty", "true"])).code, 2);
});

test("stop spares a supervisor that the command started on the host by adopting another run", async (sandbox) => {
  sandbox.installOnPath();
  const id = await sandbox.startUntilReady(["echo ready; read x"]);
  await sandbox.killSupervisor(id);
  const assignments = Object.entries(sandbox.env).map((entry) => entry.join("="));
  const script = "runwatch list >/dev/null; echo ready; sleep 600";
  const adopterId = await sandbox.runCliOrThrow([
    "run",
    "-d",
    ...sandbox.backendArgs,
    "env",
    ...assignments,
    "sh",
    "-c",
    script,
  ]);
  await sandbox.runCliOrThrow(["wait", adopterId, "--for", "ready"]);
  const { supervisorPid } = await sandbox.getStatus(id);
  assert.match(readProcFile(`${supervisorPid}/limits`), /Max resident set +\d/);
  await sandbox.runCliOrThrow(["stop", adopterId]);
  assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "running", supervisorPid });
});
