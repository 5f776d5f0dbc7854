import assert from "node:assert/strict";
import { Dockerd, REQUIRES_DOCKER } from "../../support/dockerd.ts";
import { BackendSandbox } from "../support.ts";

Deno.test("docker: run --size is the container's size from its start", REQUIRES_DOCKER, async () => {
  await using engine = await Dockerd.start();
  await using sandbox = new BackendSandbox();
  Object.assign(sandbox.env, engine.env);
  const id = await sandbox.startRun([...engine.runArgs, "--size", "132x43", "stty size"]);
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(await sandbox.runCliOrThrow(["logs", id, "--screen"]), "43 132");
});
