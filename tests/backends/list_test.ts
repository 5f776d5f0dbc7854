import assert from "node:assert/strict";
import { requirePrograms } from "../support/require_programs.ts";
import { PROGRAM_ARGV } from "../support/sandbox.ts";
import { seedRuns } from "../support/seed.ts";
import { BackendSandbox } from "./support.ts";

const BACKENDS = ["pty", "tmux", "screen", "docker", "ssh"] as const;

Deno.test("list over 1,000 finished runs starts no process", requirePrograms("strace"), async () => {
  await using sandbox = new BackendSandbox();
  /** Runs the CLI under strace, and returns its stdout and every executed program, including the CLI itself. */
  const traceExecutions = async (...args: string[]) => {
    const trace = ["strace", "-f", "-qq", "-e", "trace=execve", "-o", `${sandbox.directory}/trace`];
    const stdout = await sandbox.runCliOrThrow(args, { program: [...trace, ...PROGRAM_ARGV] });
    const programs = Deno.readTextFileSync(`${sandbox.directory}/trace`).matchAll(/execve\("([^"]*)"/g);
    return { stdout, programs: [...programs].map(([, path]) => path) };
  };
  // A self-extracting build starts extra processes on its first run.
  await sandbox.runCliOrThrow(["list"]);
  const empty = await traceExecutions("list", "--all", "--json");
  seedRuns(
    sandbox.stateDirectory,
    Array.from({ length: 1000 }, (_, index) => ({ backend: BACKENDS[index % BACKENDS.length] })),
  );
  const full = await traceExecutions("list", "--all", "--json");
  assert.equal(JSON.parse(full.stdout).runs.length, 1000);
  assert(empty.programs.length > 0);
  assert.deepEqual(full.programs, empty.programs);
});
