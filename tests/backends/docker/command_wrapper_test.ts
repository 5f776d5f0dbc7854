import assert from "node:assert/strict";
import { KILLED_FILTER_NOTICE } from "../../../src/backends/docker/filter_sampler.ts";
import { Database } from "../../../src/store/state/database.ts";
import { RunTable } from "../../../src/store/state/run_table.ts";
import { Dockerd, IMAGE, REQUIRES_DOCKER } from "../../support/dockerd.ts";
import { waitUntil } from "../../support/wait.ts";
import { BackendSandbox, createSharedServer } from "../support.ts";
import { assertFiltersAreRecorded, assertRunResult, NUMBERS } from "./filter_cases.ts";

const getDockerd = createSharedServer(Dockerd.start);
const SLOW_FILTER_SCRIPT = "exec > >(sleep 0.5; cat); seq 20000";

/** Creates a sandbox for the test image or, with `changeScript`, for a copy of it in whose root that script has run. */
async function createSandbox(changeScript?: string, ...importArgs: string[]) {
  const engine = await getDockerd(), sandbox = new BackendSandbox();
  const image = changeScript ? crypto.randomUUID() : IMAGE;
  Object.assign(sandbox.env, engine.env);
  sandbox.backendArgs = engine.runArgs.map((arg) => arg === IMAGE ? image : arg);
  if (!changeScript) return sandbox;
  const script =
    `cp -a ${engine.directory}/image . && cd image && ${changeScript} && tar -c . | docker import "$@" - $0`;
  await sandbox.runProgram("sh", "-c", script, image, ...importArgs);
  return sandbox;
}

Deno.test("docker: a filter is recorded to its end, and the log reports an open output", REQUIRES_DOCKER, async () => {
  await using sandbox = await createSandbox();
  await assertFiltersAreRecorded(sandbox);
});

Deno.test("docker: a launch creates one container, with its entry point and --cidfile", REQUIRES_DOCKER, async () => {
  await using sandbox = await createSandbox("true", "--change", 'ENTRYPOINT ["env", "A=a b"]');
  sandbox.wrapProgram("docker", `echo $1 >>${sandbox.directory}/calls`);
  const script = `${SLOW_FILTER_SCRIPT}; echo $A`;
  await assertRunResult(sandbox, ["--docker-arg", "--cidfile=id", script], `${NUMBERS}a b\n`);
  assert.match(Deno.readTextFileSync(`${sandbox.directory}/id`), /^[0-9a-f]{64}$/);
  assert.equal(Deno.readTextFileSync(`${sandbox.directory}/calls`).match(/^create$/gm)!.length, 1);
  await assertRunResult(sandbox, ["--docker-arg", "--entrypoint", "--docker-arg", "echo", "x", "y"], "x y\n");
});

Deno.test("docker: a filter is recorded in an image whose shell is not /bin/sh", REQUIRES_DOCKER, async () => {
  await using sandbox = await createSandbox("rm bin/sh && mv bin opt", "--change", "ENV PATH=/opt");
  const flags = ["--docker-arg", "--cidfile=id", "--keep-container"];
  const id = await assertRunResult(sandbox, [...flags, "ash", "-c", SLOW_FILTER_SCRIPT], NUMBERS);
  const containerId = Deno.readTextFileSync(`${sandbox.directory}/id`);
  assert.equal(
    await sandbox.runProgram("docker", "inspect", "-f{{.Name}}", containerId),
    `/runwatch-${id.slice(0, 8)}`,
  );
  await assertRunResult(sandbox, ["echo", "no shell"], "no shell\n");
});

Deno.test("docker: a filter is recorded with a variable that a shell would drop", REQUIRES_DOCKER, async () => {
  await using sandbox = await createSandbox();
  const script = `${SLOW_FILTER_SCRIPT}; tr '\\0' '\\n' </proc/$$/environ | grep -e ^a.b -e VALUE_ | sort`;
  const flags = ["-e", "a-b=c 'd' $e", "--docker-arg", "--env=a.b="];
  await assertRunResult(sandbox, [...flags, script], `${NUMBERS}a-b=c 'd' $e\na.b=\n`);
  // A secret is never an argument of `env`, so the command has no wrapper.
  const id = await sandbox.startRun(["-e", "db.password=hunter2-hunter2", "echo $PPID"]);
  await sandbox.runCliOrThrow(["wait", id]);
  assert.match(await sandbox.readLog(id), /^1\n/);
});

Deno.test(
  "docker: with no wrapper, the log says if another process may have been killed",
  REQUIRES_DOCKER,
  async () => {
    await using sandbox = await createSandbox();
    const notice = `\n[runwatch: ${KILLED_FILTER_NOTICE}]\n`;
    await assertRunResult(
      sandbox,
      ["--docker-arg", "--init=false", "echo $$; exec > >(sleep 9; cat); seq 9"],
      `1\n${notice}`,
    );
    using database = new Database(sandbox.stateDirectory);
    const id = await sandbox.startRun(["--docker-arg", "--init=false", "head", "-n1"]);
    await waitUntil("a sample", () => new RunTable(database).get(id)!.local!.backendState.mayHaveFilter === false);
    await sandbox.runCliOrThrow(["send", id, "x"]);
    await sandbox.runCliOrThrow(["wait", id]);
    assert.equal(await sandbox.readLog(id), "x\nx\n");
  },
);
