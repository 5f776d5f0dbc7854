import assert from "node:assert/strict";
import { isForwarding } from "../../src/store/state/forwarding_lock.ts";
import { FaultProxy } from "../support/fault_proxy.ts";
import { startRegistry } from "../support/registry.ts";
import { Sandbox } from "../support/sandbox.ts";
import { waitUntil } from "../support/wait.ts";
import { createControlFixture } from "./fixture.ts";

const listDirectory = (path: string) => [...Deno.readDirSync(path)].map(({ name }) => name).sort();

Deno.test("prune and rm keep a log until it has been forwarded", async () => {
  await using server = new Sandbox();
  const registry = await startRegistry(server);
  using proxy = await FaultProxy.start(registry.url);
  proxy.selectFault = () => 503;
  await using fixture = await createControlFixture("local");
  const { sandbox, local, warnings } = fixture;
  sandbox.env.RUNWATCH_TOKEN = registry.token;
  const id = await local.startRun({ argv: ["echo forwarded"], registryUrl: proxy.url });
  await (await local.getRun(id)).waitForExit();
  assert.deepEqual(await Array.fromAsync(local.pruneRuns({ olderThanMs: 0 })), []);
  assert.match(warnings.at(-1)!, /still being forwarded/);
  await assert.rejects((await local.getRun(id)).removeRun(), { kind: "refused", message: /being forwarded.*kill \d+/ });

  proxy.selectFault = () => undefined;
  await waitUntil("the end of forwarding", () => !isForwarding(`${sandbox.stateDirectory}/runs/${id}`));
  assert.deepEqual(await Array.fromAsync(local.pruneRuns({ olderThanMs: 0 })), [{ id }]);
  assert.equal(await server.runCliOrThrow(["logs", id]), "forwarded");
});

Deno.test("prune removes a killed launcher's directory, but no active launch and no log without a record", async () => {
  await using fixture = await createControlFixture("local");
  const { sandbox, local } = fixture, runsDirectory = `${sandbox.stateDirectory}/runs`;
  // The launcher blocks in this tmux, after it has created the run's directory.
  Deno.mkdirSync(`${sandbox.directory}/bin`);
  const script = `#!/bin/sh\n[ -d "$RUNWATCH_HOME/runs" ] && touch "$HOME/blocked" && exec sleep 600\nexit 0\n`;
  Deno.writeTextFileSync(`${sandbox.directory}/bin/tmux`, script, { mode: 0o755 });
  const env = { PATH: `${sandbox.directory}/bin:${sandbox.env.PATH}` };
  const launcher = sandbox.spawnCli(["run", "-d", "--backend", "tmux", "true"], { env });
  await waitUntil("the launcher to block", () => listDirectory(sandbox.directory).includes("blocked"));
  const [launchedId] = listDirectory(runsDirectory);
  Deno.mkdirSync(`${runsDirectory}/unrecorded`);
  Deno.writeTextFileSync(`${runsDirectory}/unrecorded/output.log`, "output");
  const pruneAndList = async (options: object) => {
    await Array.fromAsync(local.pruneRuns({ olderThanMs: 0, ...options }));
    return listDirectory(runsDirectory);
  };
  assert.deepEqual(await pruneAndList({}), [launchedId, "unrecorded"]);
  launcher.child.kill("SIGKILL");
  await launcher.waitForExit();
  for (const options of [{ dryRun: true }, { olderThanMs: 3_600_000 }]) {
    assert.deepEqual(await pruneAndList(options), [launchedId, "unrecorded"]);
  }
  assert.deepEqual(await pruneAndList({}), ["unrecorded"]);
});

Deno.test("of a resume and a concurrent deletion one succeeds, and the other reports why it did not", async () => {
  await using fixture = await createControlFixture("local");
  const { sandbox, local } = fixture, id = await local.startRun({ argv: ["true"] });
  const runDirectory = `${sandbox.stateDirectory}/runs/${id}`;
  await (await local.getRun(id)).waitForExit();
  let run = await local.getRun(id);
  let hasResumed = false;
  const pendingResume = run.resumeRun({ argv: ["sleep", "600"] }).then(() => hasResumed = true);
  const hasLaunchSocket = () => listDirectory(runDirectory).some((name) => name.startsWith("launch-"));
  await waitUntil("the launch", () => hasLaunchSocket() || hasResumed);
  await assert.rejects(run.removeRun(), { kind: "refused", message: /still running/ });
  await pendingResume;

  await (await local.getRun(id)).stopRun();
  run = await local.getRun(id);
  await run.removeRun();
  await assert.rejects(run.resumeRun(), { kind: "not-found" });
  assert.deepEqual(listDirectory(`${sandbox.stateDirectory}/runs`), []);
});
