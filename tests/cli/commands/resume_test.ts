import assert from "node:assert/strict";
import { Database } from "../../../src/store/state/database.ts";
import { RunTable } from "../../../src/store/state/run_table.ts";
import { BackendSandbox } from "../../backends/support.ts";
import { seedRuns } from "../../support/seed.ts";

async function expectResumeFailure(sandbox: BackendSandbox, args: string[], env = {}) {
  const { code, stdout, stderr } = await sandbox.runCli(["resume", ...args], { env });
  assert.deepEqual([code, stdout], [1, ""], stderr);
  return stderr;
}

Deno.test("resume starts a new attempt with the same id, name, cwd and log, and stores each attempt's outcome", async () => {
  await using sandbox = new BackendSandbox();
  Deno.mkdirSync(`${sandbox.directory}/work`);
  const id = await sandbox.startRun(["--name", "job", "--cwd", "work", "-e", "MODE=fast", 'echo "$MODE $PWD"; exit 3']);
  const firstStatus = await sandbox.waitForFinalStatus(id);
  assert.equal(await sandbox.runCliOrThrow(["resume", "job"], { cwd: "/" }), id);
  await sandbox.waitForFinalStatus(id);
  await sandbox.runCliOrThrow(["resume", id, "--", "printf", "%s\\n", "--all $MODE"]);
  assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus(id), {
    name: "job",
    attempt: 3,
    status: "done",
    logPath: firstStatus.logPath,
    command: "printf '%s\\n' '--all $MODE'",
  });
  assert.equal(await sandbox.readLog(id), `fast ${sandbox.directory}/work\n`.repeat(2) + "--all $MODE\n");
  assert.equal((await sandbox.runCli(["wait", id, "--for", "fast"])).code, 1);
  using db = new Database(sandbox.stateDirectory);
  const { history } = new RunTable(db).get(id)!;
  assert.deepEqual(history.map(({ attempt, outcome }) => [attempt, outcome.exitCode]), [[1, 3], [2, 3]]);
});

Deno.test("concurrent resumes start exactly one attempt", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startRun(["true"]);
  await sandbox.waitForFinalStatus(id);
  const script = "echo started >>starts; echo ready; read x";
  const results = await Promise.all(Array.from({ length: 6 }, () => sandbox.runCli(["resume", id, "--", script])));
  assert.deepEqual(results.map(({ code }) => code).sort(), [0, 1, 1, 1, 1, 1]);
  for (const { stderr } of results.filter(({ code }) => code)) assert.match(stderr, /still running/);
  await sandbox.runCliOrThrow(["wait", id, "--for", "ready"]);
  await sandbox.runCliOrThrow(["send", id, ""]);
  assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus(id), { status: "done", attempt: 2 });
  assert.equal(Deno.readTextFileSync(`${sandbox.directory}/starts`), "started\n");
});

Deno.test("resume rejects a live run, a name in use, a deleted cwd and an API run", async () => {
  await using sandbox = new BackendSandbox();
  Deno.mkdirSync(`${sandbox.directory}/deleted`);
  const finishedId = await sandbox.startRun(["--name", "job", "true"]),
    deletedCwdId = await sandbox.startRun(["--cwd", "deleted", "true"]);
  await Promise.all([sandbox.waitForFinalStatus(finishedId), sandbox.waitForFinalStatus(deletedCwdId)]);
  Deno.removeSync(`${sandbox.directory}/deleted`);
  const liveId = await sandbox.startRun(["--name", "job", "sleep 600"]);
  seedRuns(sandbox.stateDirectory, [{ name: "api-run", backend: "api", local: undefined }]);
  assert.match(await expectResumeFailure(sandbox, [liveId]), /still running/);
  assert.match(await expectResumeFailure(sandbox, [finishedId]), new RegExp(`taken by the live run ${liveId}`));
  assert.match(await expectResumeFailure(sandbox, [deletedCwdId]), /Cannot run in the directory/);
  assert.match(await expectResumeFailure(sandbox, ["api-run"]), /created through the registry API/);
  assert.match(await expectResumeFailure(sandbox, ["nothing"]), /No run matches/);
  const { runs } = JSON.parse(await sandbox.runCliOrThrow(["list", "--json"]));
  assert.deepEqual(runs.map(({ attempt }: { attempt: number }) => attempt), [1, 1, 1, 1]);
  for (const args of [[], ["--all", finishedId], [finishedId, "--", " "]]) {
    assert.equal((await sandbox.runCli(["resume", ...args])).code, 2, args.join(" "));
  }
});

Deno.test("a lost run is resumed only after its orphan processes have exited", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady(["trap '' HUP; echo ready; sleep 600"]);
  await sandbox.killSupervisor(id);
  assert.match(await expectResumeFailure(sandbox, [id]), /still alive.*runwatch stop/);
  await sandbox.runCliOrThrow(["terminate", id]);
  await sandbox.runCliOrThrow(["resume", id, "--", "true"]);
  assert.partialDeepStrictEqual(await sandbox.waitForFinalStatus(id), { status: "done", attempt: 2 });
});

Deno.test("resume reads masked and inherited variables from its environment, or fails and names the variable", async () => {
  await using sandbox = new BackendSandbox();
  const env = { API_TOKEN: "first-token", PIN: "1234", REGION: "north" };
  const options = ["--secret", "PIN", "-e", "URL=https://first-token@host", "-e", "REGION"];
  const id = await sandbox.startRun([...options, 'echo "$URL 1234 $REGION" | tee seen'], { env });
  await sandbox.waitForFinalStatus(id);
  const resumeEnv = { API_TOKEN: "second-token", PIN: "5678", REGION: "south" };
  for (const name of Object.keys(resumeEnv)) {
    const incompleteEnv = Object.fromEntries(Object.entries(resumeEnv).filter(([key]) => key !== name));
    assert.match(await expectResumeFailure(sandbox, [id], incompleteEnv), new RegExp(`${name}.*set that variable`));
  }
  await sandbox.runCliOrThrow(["resume", id], { env: resumeEnv });
  assert.equal((await sandbox.waitForFinalStatus(id)).attempt, 2);
  assert.equal(Deno.readTextFileSync(`${sandbox.directory}/seen`), "https://second-token@host 5678 south\n");
  const masked = "https://[masked:API_TOKEN]@host [masked:PIN]";
  assert.equal(await sandbox.readLog(id), `${masked} north\n${masked} south\n`);
});

Deno.test("a value that was masked stays masked when its replacement is short", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startRun(["echo first-token"], { env: { API_TOKEN: "first-token" } });
  await sandbox.waitForFinalStatus(id);
  await sandbox.runCliOrThrow(["resume", id], { env: { API_TOKEN: "short" } });
  assert.equal((await sandbox.waitForFinalStatus(id)).command, "echo [masked:API_TOKEN]");
  assert.equal(await sandbox.readLog(id), "[masked:API_TOKEN]\n".repeat(2));
});

Deno.test("resume --all keeps live runs, reconciles lost runs, and starts no command", async () => {
  await using sandbox = new BackendSandbox();
  assert.equal(await sandbox.runCliOrThrow(["resume", "--all"]), "No run is marked running.");
  const script = "echo started >>starts; echo ready; read x";
  const liveId = await sandbox.startUntilReady(["--name", "live", script]),
    lostId = await sandbox.startUntilReady(["--name", "killed", script]);
  await sandbox.waitForFinalStatus(await sandbox.startRun(["--name", "finished", "false"]));
  const { supervisorPid } = await sandbox.getStatus(liveId);
  await sandbox.killSupervisor(lostId);
  assert.match(
    await sandbox.runCliOrThrow(["resume", "--all"]),
    /^live running: running.*\nkilled reconciled: lost.*$/,
  );
  assert.partialDeepStrictEqual(await sandbox.getStatus(liveId), { status: "running", attempt: 1, supervisorPid });
  assert.partialDeepStrictEqual(await sandbox.getStatus(lostId), { status: "lost", attempt: 1 });
  assert.equal(Deno.readTextFileSync(`${sandbox.directory}/starts`), "started\n".repeat(2));
});
