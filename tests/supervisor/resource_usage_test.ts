import assert from "node:assert/strict";
import { BackendSandbox } from "../backends/support.ts";
import { startRegistry } from "../support/registry.ts";
import { requirePrograms } from "../support/require_programs.ts";
import { waitUntil } from "../support/wait.ts";

const MIB = 1 << 20;

/** Holds 200 MiB, uses half a second of CPU time, and waits. */
const WORKLOAD = `perl -e '$| = 1; vec($x, (200 << 20) - 1, 8) = 1; $x =~ tr/\\0/x/;
  1 while (times)[0] < 0.5; print "ready\\n"; sleep 600'`;

Deno.test("status has the usage of a live, a stopped and a forwarded run", requirePrograms("perl"), async () => {
  await using sandbox = new BackendSandbox();
  await using registrySandbox = new BackendSandbox();
  const registry = await startRegistry(registrySandbox), options = { env: { RUNWATCH_TOKEN: registry.token } };
  // The shell is stopped before it can reap the workload.
  const id = await sandbox.startUntilReady(["--registry", registry.url, `${WORKLOAD}; true`], options);
  const assertUsage = ({ cpuMs, maxRssBytes }: { cpuMs: number; maxRssBytes: number }) => {
    assert(cpuMs >= 500 && cpuMs < 5000, `cpuMs is ${cpuMs}`);
    assert(maxRssBytes >= 200 * MIB && maxRssBytes < 500 * MIB, `maxRssBytes is ${maxRssBytes}`);
  };
  assertUsage(await sandbox.getStatus(id));
  await sandbox.runCliOrThrow(["stop", id]);
  const report = await sandbox.getStatus(id);
  assertUsage(report);
  assert.match(await sandbox.runCliOrThrow(["status", id]), /^cpu +\d+m?s\nmemory +\d/m);
  const remoteRun = await waitUntil("the forwarded outcome", async () => {
    const { run } = await registry.requestOrThrow("GET", `/agents/sessions/${id}`);
    return run.status === "stopped" && run;
  });
  assert.deepEqual([remoteRun.cpuMs, remoteRun.maxRssBytes], [report.cpuMs, report.maxRssBytes]);
});

Deno.test("the supervisor's own memory is not reported as that of a small command", async () => {
  await using sandbox = new BackendSandbox();
  const { cpuMs, maxRssBytes } = await sandbox.waitForFinalStatus(await sandbox.startRun(["true"]));
  assert(cpuMs !== null && cpuMs < 100, `cpuMs is ${cpuMs}`);
  assert.equal(maxRssBytes, null);
});
