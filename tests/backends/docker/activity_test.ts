import assert from "node:assert/strict";
import { ActivityWatcher } from "../../support/activity.ts";
import { Dockerd, REQUIRES_DOCKER } from "../../support/dockerd.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { waitUntil } from "../../support/wait.ts";

Deno.test("a blocking read in a local container is a question, and a sleep is not", REQUIRES_DOCKER, async () => {
  await using engine = await Dockerd.start();
  await using sandbox = new Sandbox();
  const script = "printf 'Name: '; read a; stty -echo; printf 'Password: '; read b; printf 'Continue? '; sleep 999";
  const id = await sandbox.startRun([...engine.runArgs, script], { env: engine.env });
  const watcher = await ActivityWatcher.connect(sandbox, id), { logPath } = await sandbox.getStatus(id);
  for (const text of ["Ann\r", "secret\r"]) {
    await watcher.waitForActivity({ state: "waiting" });
    await watcher.sendText(text);
  }
  await waitUntil("the last prompt", () => Deno.readTextFileSync(logPath).includes("Continue? "));
  const promptTime = Date.now();
  await waitUntil("the screen to settle", () => Date.now() > promptTime + 2000);
  assert.deepEqual(
    watcher.history.filter(({ state }) => state === "waiting").map((
      { kind, prompt, source },
    ) => [kind, prompt, source]),
    [["prompt", "Name:", "kernel"], ["auth", "Password:", "kernel"]],
  );
});
