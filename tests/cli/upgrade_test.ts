// The current CLI against a state directory and live supervisors of the previous release, extracted from git history.
import assert from "node:assert/strict";
import { BackendSandbox } from "../backends/support.ts";
import { BUILD_ENV, REPOSITORY_ROOT } from "../build/support.ts";
import { Dockerd, REQUIRES_DOCKER } from "../support/dockerd.ts";
import { listProcesses } from "../support/processes.ts";
import { SESSIONS_PATH, startRegistry } from "../support/registry.ts";
import { requirePrograms } from "../support/require_programs.ts";
import { Sandbox } from "../support/sandbox.ts";
import { formatSequence } from "../support/seq.ts";
import { REQUIRES_SSH, Sshd } from "../support/sshd.ts";
import { DETACH_KEY, TestTerminal } from "../support/terminal.ts";

const RELEASE_COMMIT = "7a8892beaec3cfbcf7ae647c584936681d9ac547";

const ECHO_SCRIPT = 'stty -echo; echo "ready $MODE $API_TOKEN"; while read x; do echo "got $x"; done';
const READY_LINE = "ready fast [masked:API_TOKEN]";

/** Extracts RELEASE_COMMIT into `directory`, caches its locked dependencies and returns the options that run its CLI. */
async function installRelease(sandbox: Sandbox, directory: string) {
  Deno.mkdirSync(directory);
  const runTool = (...program: string[]) => sandbox.runCliOrThrow([], { program, cwd: directory, env: BUILD_ENV });
  const archivePath = `${sandbox.directory}/release.tar`;
  await runTool("git", "-c", "safe.directory=*", "-C", REPOSITORY_ROOT, "archive", "-o", archivePath, RELEASE_COMMIT);
  await runTool("tar", "-xf", archivePath);
  await runTool(Deno.execPath(), "install", "--quiet", "--frozen");
  const { denoDir } = JSON.parse(await runTool(Deno.execPath(), "info", "--json"));
  return {
    program: [Deno.execPath(), "run", "-A", "--no-check", "--config", `${directory}/deno.json`, `${directory}/cli.ts`],
    env: { DENO_DIR: denoDir, API_TOKEN: "original-secret" },
  };
}

Deno.test("runs started by the previous release", requirePrograms("git", "tar"), async (t) => {
  await using sandbox = new Sandbox();
  const releaseDirectory = `${sandbox.directory}/release`;
  const releaseOptions = await installRelease(sandbox, releaseDirectory);
  const isReleaseSupervisor = (supervisorPid: number) =>
    listProcesses().some(({ pid, command }) => pid === supervisorPid && command.includes(`${releaseDirectory}/cli.ts`));

  await sandbox.runCli(["run", "--name", "finished", "echo output; exit 3"], releaseOptions);
  const id = await sandbox.startRun(["--name", "live", "-e", "MODE=fast", ECHO_SCRIPT], releaseOptions);
  await sandbox.runCliOrThrow(["wait", id, "--for", String.raw`ready .*\]\n`], releaseOptions);
  const releaseList = JSON.parse(await sandbox.runCliOrThrow(["list", "--json"], releaseOptions));
  const { supervisorPid } = releaseList.runs[0];
  assert(isReleaseSupervisor(supervisorPid));

  await t.step("list reports every field that the release reports", async () => {
    const list = JSON.parse(await sandbox.runCliOrThrow(["list", "--json"]));
    assert.deepEqual(list.runs.map(({ name, status, exitCode }) => [name, status, exitCode]), [
      ["live", "running", null],
      ["finished", "error", 3],
    ]);
    assert.partialDeepStrictEqual(list, releaseList);
  });

  await t.step("logs prints the output and the screen", async () => {
    assert.equal((await sandbox.runCli(["logs", "finished"])).stdout, "output\n");
    assert.equal((await sandbox.runCli(["logs", "live"])).stdout, `${READY_LINE}\r\n`);
    assert.equal(await sandbox.runCliOrThrow(["logs", "live", "--screen"]), READY_LINE);
  });

  await t.step("send delivers input, and logs -f streams the reply", async () => {
    const follower = sandbox.spawnCli(["logs", "-f", "live"]);
    await follower.stdout.waitForText(READY_LINE);
    const offset = await sandbox.runCliOrThrow(["send", "live", "sent"]);
    assert.equal(Number(offset), `${READY_LINE}\r\n`.length);
    await sandbox.runCliOrThrow(["wait", "live", "--for", "^got sent$", "--after", offset]);
    await follower.stdout.waitForText("got sent");
  });

  await t.step("the registry types into a run, and refuses an answer that its supervisor cannot check", async () => {
    const runId = await sandbox.startRun([ECHO_SCRIPT], releaseOptions), path = `${SESSIONS_PATH}/${runId}/input`;
    const registry = await startRegistry(sandbox, { args: ["--allow-input"] });
    const options = { token: await registry.createToken("--input") };
    const answer = { text: "unchecked", questionSince: new Date().toISOString() };
    assert.equal((await registry.requestJson("POST", path, answer, options)).status, 409);
    await registry.requestOrThrow("POST", path, { text: "over HTTP", keys: ["Enter", "ctrl-d"] }, options);
    await sandbox.runCliOrThrow(["wait", runId]);
    assert.deepEqual((await sandbox.runCliOrThrow(["logs", runId])).match(/got .*/g), ["got over HTTP"]);
    await registry.requestOrThrow("DELETE", `${SESSIONS_PATH}/${runId}`);
    await registry.kill("SIGTERM");
  });

  await t.step("attach replays the screen, forwards input and detaches", async () => {
    const terminal = new TestTerminal(sandbox, ["attach", "live"]);
    await terminal.waitForScreenText(`${READY_LINE}\ngot sent`);
    terminal.typeText("typed\r");
    await terminal.waitForScreenText("got typed");
    terminal.typeText(DETACH_KEY);
    assert.equal(await terminal.waitForExit(), 0);
    assert(terminal.isTermiosRestored());
  });

  await t.step("stop interrupts the command through the release's supervisor", async () => {
    assert.partialDeepStrictEqual(await sandbox.getStatus("live"), { status: "running", supervisorPid });
    await sandbox.runCliOrThrow(["stop", "live"]);
    assert.partialDeepStrictEqual(await sandbox.getStatus("live"), {
      status: "stopped",
      reason: "stop",
      signal: "SIGINT",
      exitCode: 130,
    });
  });

  await t.step("resume restarts the stored command under a current supervisor, and appends to the log", async () => {
    assert.equal(await sandbox.runCliOrThrow(["resume", "live"], { env: { API_TOKEN: "rotated-secret" } }), id);
    await sandbox.runCliOrThrow(["wait", "live", "--for", "ready"]);
    await sandbox.runCliOrThrow(["send", "live", "resumed"]);
    await sandbox.runCliOrThrow(["wait", "live", "--for", "^got resumed$"]);
    const status = await sandbox.getStatus("live");
    assert.partialDeepStrictEqual(status, { id, status: "running", attempt: 2 });
    assert(!isReleaseSupervisor(status.supervisorPid));
    assert.deepEqual(
      (await sandbox.runCliOrThrow(["logs", "live", "--plain"])).split("\n"),
      [READY_LINE, "got sent", "got typed", "[runwatch: attempt 2]", READY_LINE, "got resumed"],
    );
  });
});

for (const [backend, Server, options] of [["docker", Dockerd, REQUIRES_DOCKER], ["ssh", Sshd, REQUIRES_SSH]] as const) {
  Deno.test(`${backend}: runs of the previous release are adopted with every byte once`, options, async () => {
    await using server = await Server.start();
    await using sandbox = new BackendSandbox();
    const { directory } = sandbox, releaseOptions = await installRelease(sandbox, `${directory}/release`);
    sandbox.backendArgs = [...server.runArgs, "-e", "API_TOKEN"];
    sandbox.env.API_TOKEN = releaseOptions.env.API_TOKEN;
    if (server instanceof Dockerd) {
      Object.assign(sandbox.env, server.env);
      sandbox.backendArgs.push("-v", `${directory}:${directory}`);
    }
    const [start, end] = [await sandbox.createBarrier(), await sandbox.createBarrier()];
    const script = `echo "ready é $API_TOKEN"; ${start.waitCommand}; seq 3000; echo "$API_TOKEN"; ${end.waitCommand}
      echo end; exit 7`;
    const id = await sandbox.startRun([script], releaseOptions);
    const sleeperId = await sandbox.startRun(["echo ready; sleep 600"], releaseOptions);
    for (const runId of [id, sleeperId]) {
      await sandbox.runCliOrThrow(["wait", runId, "--for", String.raw`ready.*\n`], releaseOptions);
      await sandbox.killSupervisor(runId, releaseOptions);
    }
    await start.release();
    await sandbox.runCliOrThrow(["wait", id, "--for", "^3000$"]);
    await end.release();
    assert.equal((await sandbox.runCli(["wait", id])).code, 7);
    const mask = "[masked:API_TOKEN]";
    assert.equal(await sandbox.readLog(id), `ready é ${mask}\n${formatSequence(1, 3000)}${mask}\nend\n`);
    await sandbox.runCliOrThrow(["stop", sleeperId]);
    assert.equal((await sandbox.getStatus(sleeperId)).status, "stopped");
    assert.match(await sandbox.readLog(sleeperId), /^ready\n$/);
  });
}
