// The lifecycle of an execution as a client program drives it through `$`, from launch to resume, on each backend.
import assert from "node:assert/strict";
import { Dockerd, IMAGE, REQUIRES_DOCKER } from "../../support/dockerd.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { REQUIRES_SSH, Sshd } from "../../support/sshd.ts";
import { StartCommandSandbox } from "./start_command_sandbox.ts";

const FAKE_FOOTER_SCRIPT = `printf '%s\\n' ========== 'Finished: now' 'Exit Code: 0'`;
const SCRIPT = `${FAKE_FOOTER_SCRIPT}; echo "up $START_SESSION_NAME $START_EXECUTION_ID"; sleep 600`;

/**
 * Launches, queries, stops, terminates and resumes one execution on `backend`, and returns its first live record.
 * `hasSession` checks that the session exists without going through runwatch.
 */
async function checkLifecycle(
  sandbox: StartCommandSandbox,
  backend: string,
  hasSession: (name: string) => Promise<boolean>,
  options: string[] = [],
) {
  const name = crypto.randomUUID();
  const uuid = await sandbox.launchDetached("--isolated", backend, ...options, "--session", name, "--", SCRIPT);
  await sandbox.runCliOrThrow(["wait", uuid, "--for", `up ${name} ${uuid}`]);
  assert(await hasSession(name));

  const liveRecord = await sandbox.queryJson("--status", name);
  assert.deepEqual(
    [
      liveRecord.uuid,
      liveRecord.status,
      liveRecord.exitCode,
      liveRecord.endTime,
      liveRecord.command,
      liveRecord.workingDirectory,
    ],
    [uuid, "executing", null, null, SCRIPT, sandbox.directory],
  );
  assert.deepEqual([liveRecord.options.isolated, liveRecord.options.sessionName], [backend, name]);
  assert(liveRecord.currentTime > liveRecord.startTime);
  assert(sandbox.listProcesses().some(({ pid }) => pid === liveRecord.processIds.wrapperPid));
  const list = await sandbox.queryJson("--list", "--running");
  assert.deepEqual([list.count, list.executions[0].uuid], [1, uuid]);
  const [resumeAllEntry] = (await sandbox.queryJson("--resume-all")).executions;
  assert.deepEqual([resumeAllEntry.uuid, resumeAllEntry.state, resumeAllEntry.action], [uuid, "running", "running"]);
  assert.match(
    (await sandbox.runStartCommand("--resume", name)).stderr,
    new RegExp(`^Error: Session "${name}" is still running\\.`),
  );

  const stopOutput = await sandbox.runStartCommandOrThrow("--stop", name);
  const expectedPrefix =
    `action stop\n  identifier ${name}\n  uuid ${uuid}\n  status signal-sent\n  backend ${backend}\n`;
  assert(stopOutput.startsWith(`executionControl\n  ${expectedPrefix}`), stopOutput);
  assert(!await hasSession(name));
  const stoppedRecord = await sandbox.waitForRecord(name);
  assert(
    stoppedRecord.exitCode > 128 && stoppedRecord.endTime > stoppedRecord.startTime &&
      !("currentTime" in stoppedRecord),
  );
  const secondStop = await sandbox.runStartCommand("--stop", name);
  assert.deepEqual([secondStop.code, secondStop.stderr.includes(`Failed to stop ${backend} session "${name}"`)], [
    1,
    true,
  ]);

  const resumeResult = await sandbox.queryJson("--resume", name);
  const mode = backend === "docker" ? "docker-start" : "relaunch";
  assert.deepEqual([resumeResult.uuid, resumeResult.mode, resumeResult.sessionName, resumeResult.command], [
    uuid,
    mode,
    name,
    SCRIPT,
  ]);
  await sandbox.runCliOrThrow(["wait", uuid, "--for", `up ${name}`]);
  assert(await hasSession(name));
  assert.match(await sandbox.runStartCommandOrThrow("--terminate", name), /^ {2}status terminated$/m);
  const terminatedRecord = await sandbox.waitForRecord(name);
  assert.deepEqual([terminatedRecord.exitCode, terminatedRecord.exitReason], [137, "signal (SIGKILL)"]);

  const replacementResult = await sandbox.queryJson("--resume", name, "--", "printf attempt-$START_ATTEMPT; exit 9");
  assert.equal(replacementResult.mode, backend === "docker" ? "docker-snapshot" : "relaunch");
  const finalRecord = await sandbox.waitForRecord(name);
  assert.deepEqual([finalRecord.exitCode, finalRecord.startTime, finalRecord.attempt.number], [
    9,
    liveRecord.startTime,
    3,
  ]);
  assert.deepEqual(finalRecord.attemptHistory.map((attempt) => [attempt.command, attempt.exitCode]), [
    [SCRIPT, stoppedRecord.exitCode],
    [SCRIPT, 137],
  ]);
  assert.match(
    new TextDecoder().decode(Deno.readFileSync(finalRecord.logPath).slice(finalRecord.attempt.logOffset)),
    backend === "docker" ? /^attempt-\n=/ : /^attempt-3\n=/,
  );
  assert.deepEqual(await sandbox.queryJson("--resume-all"), { count: 0, executions: [] });
  return liveRecord;
}

Deno.test("execution lifecycle on screen", requirePrograms("screen"), async () => {
  await using sandbox = new StartCommandSandbox();
  const listScreenSessions = async () => (await sandbox.runCli(["-ls"], { program: ["screen"] })).stdout;
  const { processIds } = await checkLifecycle(
    sandbox,
    "screen",
    async (name) => (await listScreenSessions()).includes(`.${name}\t`),
  );
  assert(processIds.screenPid > 0);
});

Deno.test("execution lifecycle on tmux", requirePrograms("tmux"), async () => {
  await using sandbox = new StartCommandSandbox();
  await checkLifecycle(
    sandbox,
    "tmux",
    async (name) => (await sandbox.runCli(["has-session", "-t", name], { program: ["tmux"] })).code === 0,
  );
});

Deno.test("execution lifecycle on docker, and the container removal options", REQUIRES_DOCKER, async () => {
  await using engine = await Dockerd.start();
  await using sandbox = new StartCommandSandbox();
  Object.assign(sandbox.env, engine.env);
  const inspectContainer = (name: string, field: string) => engine.runDocker("inspect", "-f", `{{${field}}}`, name);
  const liveRecord = await checkLifecycle(
    sandbox,
    "docker",
    async (name) => await inspectContainer(name, ".State.Running") === "true",
    ["--image", IMAGE, "--shell", "sh"],
  );
  assert.match(liveRecord.processIds.containerId, /^[\da-f]{12,}$/);

  Deno.writeTextFileSync(`${sandbox.directory}/file`, "shared");
  const [volume, mount] = [`${sandbox.directory}/file:/a:ro`, `type=bind,source=${sandbox.directory}/file,target=/b`];
  const runInContainer = async (name: string, ...args: string[]) =>
    sandbox.waitForRecord(await sandbox.launchDetached("-i", "docker", "--image", IMAGE, "-s", name, ...args));
  const [keptRecord] = await Promise.all([
    runInContainer("kept", "--keep-container", "-e", "K=V", "-v", volume, "--mount", mount, "cat /a /b; echo $K"),
    runInContainer("cleaned", "--always-cleanup-container", "false"),
    runInContainer("failed", "--keep-container-on-fail", "false"),
    runInContainer("passed", "true"),
  ]);
  assert.match(Deno.readTextFileSync(keptRecord.logPath), /^sharedsharedV\r?\n/);
  const { image, volumes, mounts, env, privileged, keepContainer } = keptRecord.options;
  assert.deepEqual([image, volumes, mounts, env, privileged, keepContainer], [
    IMAGE,
    [volume],
    [mount],
    ["K=V"],
    null,
    true,
  ]);
  assert.deepEqual(
    (await engine.listContainerNames()).sort(),
    [liveRecord.options.sessionName, "failed", "kept"].sort(),
  );

  // A nested engine may fail to start a privileged container, so only the container's configuration is checked.
  await sandbox.runStartCommand(
    "-i",
    "docker",
    "--image",
    IMAGE,
    "-s",
    "privileged",
    "--keep-container",
    "--privileged",
    "true",
  );
  assert.equal(await inspectContainer("privileged", ".HostConfig.Privileged"), "true");
  assert.equal((await sandbox.queryJson("--status", "privileged")).options.privileged, true);
});

Deno.test("execution lifecycle on ssh", REQUIRES_SSH, async () => {
  await using sshd = await Sshd.start();
  await using sandbox = new StartCommandSandbox();
  // `$` has no option for ssh arguments, and ssh locates its configuration through passwd, not HOME, so wrap ssh.
  Deno.mkdirSync(`${sandbox.directory}/bin`);
  const script = `#!/bin/sh\nPATH='${sandbox.env.PATH}' exec ssh -F ${sshd.clientConfigPath} "$@"\n`;
  Deno.writeTextFileSync(`${sandbox.directory}/bin/ssh`, script, { mode: 0o755 });
  sandbox.env.PATH = `${sandbox.directory}/bin:${sandbox.env.PATH}`;
  const hasSleepProcess = () =>
    Promise.resolve(sshd.listProcesses().some(({ command }) => command.includes("sleep 600")));
  const liveRecord = await checkLifecycle(sandbox, "ssh", hasSleepProcess, ["--endpoint", "far"]);
  assert.equal(liveRecord.options.endpoint, "far");
});

Deno.test("--resume-all reconciles a run whose supervisor was killed, with exit code -1", async () => {
  await using sandbox = new StartCommandSandbox();
  const uuid = await sandbox.launchDetached("sleep 600");
  const { processIds } = await sandbox.queryJson("--status", uuid);
  Deno.kill(processIds.wrapperPid, "SIGKILL");
  await sandbox.runCliOrThrow(["-s", `${sandbox.stateDirectory}/runs/${uuid}/lock`, "true"], { program: ["flock"] });
  const [resumeAllEntry] = (await sandbox.queryJson("--resume-all")).executions;
  assert.deepEqual([resumeAllEntry.uuid, resumeAllEntry.action, resumeAllEntry.exitCode], [uuid, "reconciled", -1]);
  const record = await sandbox.queryJson("--status", uuid);
  assert.deepEqual([record.status, record.exitCode, record.endTimeSource], ["executed", -1, "observed-at"]);
});
