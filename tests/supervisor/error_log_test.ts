import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { logSupervisorError } from "../../src/supervisor/error_log.ts";
import {
  launchSupervisor,
  spawnDetachedSupervisor,
  type SupervisorSpawner,
  waitForStart,
} from "../../src/supervisor/launch.ts";
import { formatMask } from "../../src/text/masking/secrets.ts";
import { Sandbox } from "../support/sandbox.ts";
import { withDeadline } from "../support/wait.ts";
import { createLaunchRequest } from "./launch_request.ts";

const SECRET = "s3cret-value-0123456789";

const spawnFaultySupervisor: SupervisorSpawner = (argv, env, request) =>
  spawnDetachedSupervisor(
    [Deno.execPath(), "run", "-A", "--no-config", import.meta.resolve("./faulty_supervisor.ts"), argv.at(-1)!],
    env,
    request,
  );

Deno.test("a supervisor logs uncaught errors with secrets masked, and the run completes", async () => {
  await using sandbox = new Sandbox();
  sandbox.env.API_TOKEN = SECRET;
  const request = createLaunchRequest(sandbox, "echo completed");
  await withDeadline("the launch", launchSupervisor(request, spawnFaultySupervisor, waitForStart));
  await sandbox.runCliOrThrow(["wait", request.id]);
  assert.equal(await sandbox.runCliOrThrow(["logs", request.id]), "completed");

  const path = `${sandbox.stateDirectory}/runs/${request.id}/supervisor.log`;
  const log = Deno.readTextFileSync(path);
  assert(log.includes(`Error: thrown with ${formatMask("API_TOKEN")}\n    at `), log);
  assert(log.includes(`Caused by: cause with ${formatMask("API_TOKEN")}\n`), log);
  assert(!log.includes(SECRET));
  assert.equal(Deno.statSync(path).mode! & 0o777, 0o600);
});

Deno.test("a run without uncaught errors has no supervisor.log", async () => {
  await using sandbox = new Sandbox();
  const id = await sandbox.startRun(["true"]);
  await sandbox.runCliOrThrow(["wait", id]);
  const runDirectory = `${sandbox.stateDirectory}/runs/${id}`;
  assert.deepEqual([existsSync(runDirectory), existsSync(`${runDirectory}/supervisor.log`)], [true, false]);
});

Deno.test("supervisor.log keeps the newest entries within 64 KiB, and truncation exposes no part of a secret", async () => {
  await using sandbox = new Sandbox();
  for (let index = 0; index < 40; index++) {
    logSupervisorError(
      sandbox.directory,
      { API_TOKEN: SECRET },
      `entry ${index} ${"-".repeat(index)}${SECRET.repeat(1000)}`,
    );
  }
  const log = Deno.readTextFileSync(`${sandbox.directory}/supervisor.log`);
  assert(log.length <= 64 << 10);
  assert.match(log, /^\S+Z entry \d+ [^]* entry 38 [^]* entry 39 /);
  assert.doesNotMatch(log, /entry 0 |s3c/);
});
