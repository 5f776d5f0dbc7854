import assert from "node:assert/strict";
import { OPEN_OUTPUT_NOTICE } from "../../../src/supervisor/job.ts";
import { formatSequence } from "../../support/seq.ts";
import type { BackendSandbox } from "../support.ts";

export const NUMBERS = formatSequence(1, 20_000);

/** Asserts the whole log and the exit code of a run with `args`. */
export async function assertRunResult(sandbox: BackendSandbox, args: string[], expectedLog: string, exitCode = 0) {
  const id = await sandbox.startRun(args), description = args.join(" ");
  assert.equal((await sandbox.waitForFinalStatus(id)).exitCode, exitCode, description);
  const log = await sandbox.readLog(id);
  assert(log === expectedLog, `${description}: the log ends with ${JSON.stringify(log.slice(-200))}`);
  return id;
}

/** Checks the command wrapper on the engine that `sandbox.backendArgs` selects. */
export async function assertFiltersAreRecorded(sandbox: BackendSandbox) {
  const notice = `\n[runwatch: ${OPEN_OUTPUT_NOTICE}]\n`;
  const cases = [
    ["--tty", "exec > >(tee f); seq 20000; echo FAILED; exit 3", `${NUMBERS}FAILED\n`, 3],
    ["--no-tty", "exec > >(sleep 3; sort -n | cat); seq 20000; kill -KILL $$", NUMBERS, 137],
    ["--no-tty", "exec > >(cat); sleep 600 & echo started", `started\n${notice}`, 0],
    ["--tty", "sleep 600 >/dev/null 2>&1 & echo started", "started\n", 0],
  ] as const;
  await Promise.all(
    cases.map(([flag, script, log, exitCode]) => assertRunResult(sandbox, [flag, script], log, exitCode)),
  );

  // The command leads its own process group, and a filter that survives the stop signal is recorded too.
  const script = `trap 'echo interrupted; exit 7' INT; exec > >(trap '' INT; echo ready >&2; cat >f; sleep 1; cat f)
    [ $(cut -d' ' -f5 /proc/$$/stat) = $$ ] || exit; while :; do sleep 0.1; done`;
  const id = await sandbox.startUntilReady(["--no-tty", script]);
  await sandbox.runCliOrThrow(["stop", id]);
  assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "stopped", exitCode: 7 });
  assert.equal(await sandbox.readLog(id), "ready\ninterrupted\n");
}
