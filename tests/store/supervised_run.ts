import { OWNER_ORG, type Run } from "../../src/model/run.ts";
import { applyTransition, type StateChange } from "../../src/model/transition.ts";
import { LogFileWriter } from "../../src/store/state/log_file_writer.ts";
import { RunLock } from "../../src/store/state/run_lock.ts";
import type { RunTable } from "../../src/store/state/run_table.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { createTestRun } from "./conformance.ts";

/** Creates the state that a supervisor owns: a live run record, its held lock and a log writer. */
export async function insertSupervisedRun(
  sandbox: Sandbox,
  runs: RunTable,
  { maxLogBytes = 2 ** 30, backend = "pty" } = {},
) {
  const local = {
    commandSpec: { argv: [["true"]], env: {}, secrets: [], maxLogBytes, options: {} },
    supervisor: { pid: Deno.pid, startTime: "0" },
    process: null,
    foreground: false,
    backendState: {},
  };
  const run = createTestRun({ org: OWNER_ORG, backend, terminal: { cols: 80, rows: 24 }, local } as Partial<Run>);
  const runDirectory = runs.getRunDirectory(run.id);
  Deno.mkdirSync(runDirectory, { recursive: true });
  const lockOwner = sandbox.cleanup.use(new DisposableStack());
  const lock = lockOwner.use(await RunLock.acquire(runDirectory))!;
  const writer = sandbox.cleanup.use(new LogFileWriter(runDirectory, maxLogBytes));
  runs.insert(run);
  const changeState = (change: StateChange) => runs.update(run.id, (run) => applyTransition(run, change, Date.now()));
  const endAttempt = (exitCode: number) =>
    changeState({
      to: { status: "error", exitCode, signal: null, reason: "exit", endedAt: Date.now() },
      byOwner: true,
    });
  return {
    id: run.id,
    run,
    runDirectory,
    lock,
    writer,
    changeState,
    endAttempt,
    releaseLock: () => lockOwner.dispose(),
  };
}
