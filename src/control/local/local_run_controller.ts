import { getOutputLayout, type OutputLayout } from "../../model/output_layout.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import { getOutcome, type Run } from "../../model/run.ts";
import { type RunReport, toOutcomeReport, toRunReport } from "../../model/run_report.ts";
import { statLog } from "../../store/state/log_segments.ts";
import { createUnknownRunError, type RunTable } from "../../store/state/run_table.ts";
import type { AbortOptions, ControlContext } from "../control_context.ts";
import type {
  QuestionWaitOptions,
  ReadOutputOptions,
  ResumeRunOptions,
  RunController,
  RunSnapshot,
  SendInputOptions,
  StopRunOptions,
  WaitOptions,
  WaitResult,
} from "../run_controller.ts";
import type { TimeMarkPage } from "../../model/time_marks.ts";

/** Returns `run` after adoption if it is an orphan, and otherwise unchanged, without loading any backend. */
export async function adoptIfOrphaned(
  runs: RunTable,
  run: Run,
  context: ControlContext,
  { signal }: AbortOptions = {},
): Promise<Run> {
  signal?.throwIfAborted();
  return runs.isOrphan(run) ? (await import("./adopt_orphan.ts")).adoptOrphan(runs, run, context, { signal }) : run;
}

/** A run in a state directory. Operations import their modules on demand, to keep read-only commands quick to start. */
export class LocalRunController implements RunController {
  /** The stored record. */
  readonly run: Run;
  readonly runDirectory: string;
  readonly report: RunReport;
  readonly message?: string;
  readonly logStart: number;
  readonly #runs: RunTable;
  readonly #context: ControlContext;

  constructor(runs: RunTable, run: Run, context: ControlContext) {
    this.#runs = runs;
    this.#context = context;
    this.run = run;
    this.runDirectory = runs.getRunDirectory(run.id);
    this.report = this.#createReport(run);
    this.message = getOutcome(run)?.message;
    this.logStart = run.logStart;
  }

  get layout(): OutputLayout {
    return getOutputLayout(this.run);
  }

  async reloadRun(options?: AbortOptions): Promise<LocalRunController> {
    const run = this.#runs.get(this.run.id);
    if (!run) throw createUnknownRunError(this.run.id);
    const adoptedRun = await adoptIfOrphaned(this.#runs, run, this.#context, options);
    return new LocalRunController(this.#runs, adoptedRun, this.#context);
  }

  async *readOutput({ from = 0, to = Infinity, follow, signal }: ReadOutputOptions = {}): AsyncGenerator<OutputChunk> {
    signal?.throwIfAborted();
    if (follow) {
      const { followLog } = await import("../../store/state/follow_log.ts");
      return yield* followLog(this.#runs, this.run, from, this.#createAdopter(signal), signal);
    }
    for (const chunk of this.#runs.readOutput(this.run.id, from, Math.min(to, this.report.logBytes))) {
      yield chunk;
      signal?.throwIfAborted();
    }
  }

  async readLiveUsage(): Promise<Run["resourceUsage"]> {
    const pid = getOutcome(this.run) ? undefined : this.run.local?.process?.pid;
    return pid ? (await import("../../supervisor/resource_usage.ts")).readLiveUsage(pid) : undefined;
  }

  async readTimeMarks(offset: number): Promise<TimeMarkPage> {
    return (await import("../../store/sqlite/read_time_marks.ts")).readTimeMarks(this.#runs, this.run, offset);
  }

  async readScreen({ signal }: AbortOptions = {}): Promise<string> {
    const { readScreen } = await import("../../supervisor/recording/read_screen.ts");
    signal?.throwIfAborted();
    return await readScreen(this.runDirectory, this.run);
  }

  /** Returns whether a full-screen program has the run's terminal. */
  async isFullScreen(): Promise<boolean> {
    return (await import("./is_full_screen.ts")).isFullScreen(this.#runs, this.run, this.report.logBytes);
  }

  async sendInput(options: SendInputOptions): Promise<number> {
    return (await import("./send_input.ts")).sendInput(this.runDirectory, this.run, options);
  }

  async waitForExit({ signal }: AbortOptions = {}): Promise<RunSnapshot> {
    const { waitForAttemptEnd } = await import("../../store/state/follow_log.ts");
    const latestRun = await waitForAttemptEnd(this.#runs, this.run, this.#createAdopter(signal), signal);
    if (!latestRun) throw createUnknownRunError(this.run.id);
    // If the run was resumed in the meantime, this attempt's outcome is in `history`.
    const outcome = latestRun.history.find(({ attempt }) => attempt === this.run.attempt)?.outcome ??
      getOutcome(latestRun)!;
    return {
      report: { ...this.#createReport(latestRun), status: outcome.status, ...toOutcomeReport(outcome) },
      message: outcome.message,
    };
  }

  async waitForQuestion(options: QuestionWaitOptions = {}): Promise<boolean> {
    return (await import("./wait_for_question.ts")).waitForQuestion(this, this.runDirectory, options);
  }

  async waitUntil(options?: WaitOptions): Promise<WaitResult> {
    return (await import("../wait_until.ts")).waitUntil(this, options);
  }

  async stopRun({ timeoutMs, signal }: StopRunOptions = {}): Promise<RunReport> {
    const { run } = this;
    timeoutMs ??= (await import("../../supervisor/ipc/protocol.ts")).DEFAULT_STOP_TIMEOUT_MS;
    signal?.throwIfAborted();
    if (run.local) {
      const { stopSupervisedRun } = await import("./stop_supervised_run.ts");
      return this.#createReport(await stopSupervisedRun(this.#runs, run, this.#context, { timeoutMs, signal }));
    }
    if (getOutcome(run)) return this.#createReport(run);
    await (await import("../../store/sqlite/request_stop.ts")).requestStop(this.#runs, run, timeoutMs);
    return (await import("../wait_for_owner_stop.ts")).waitForOwnerStop(this, { timeoutMs, signal });
  }

  async resumeRun(options: ResumeRunOptions = {}): Promise<void> {
    await (await import("./resume_local_run.ts")).resumeLocalRun(this.#runs, this.run, this.#context, options);
  }

  /** Stops the run if it is live, then resumes it. A run that could not be resumed is not stopped. */
  async restartRun(options: StopRunOptions = {}): Promise<void> {
    const { createResumeRequest, resumeLocalRun } = await import("./resume_local_run.ts");
    createResumeRequest(this.run, this.#context);
    await this.stopRun(options);
    await resumeLocalRun(this.#runs, this.#runs.get(this.run.id) ?? this.run, this.#context, options);
  }

  async removeRun(): Promise<void> {
    await (await import("./remove_local_run.ts")).removeLocalRun(this.#runs, this.run, this.#context);
  }

  #createReport(run: Run): RunReport {
    return toRunReport(run, statLog(this.runDirectory));
  }

  #createAdopter(signal: AbortSignal | undefined): (run: Run) => Promise<Run> {
    return (run) => adoptIfOrphaned(this.#runs, run, this.#context, { signal });
  }
}
