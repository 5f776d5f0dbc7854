import type { Outcome } from "../model/run.ts";
import type { ExitResult, Job } from "./job.ts";
import { isProcessAlive } from "../os/process_table.ts";

/** Coalesces the requests to stop a job, and derives the attempt's outcome from them and the exit result. */
export class StopCoordinator {
  /** Resolves once a stop has left no process running. The remaining output then gets no back-pressure. */
  readonly processesExited: Promise<void>;
  readonly #processesExited = Promise.withResolvers<void>();
  readonly #job: Promise<Job | undefined>;
  #cause?: "stop" | "timeout";
  #deadline = Infinity;
  #pendingStop?: Promise<void>;
  #hasJobEnded = false;

  /** `job` resolves to undefined if the command could not be started. */
  constructor(job: Promise<Job | undefined>) {
    this.#job = job;
    this.processesExited = this.#processesExited.promise;
  }

  /**
   * Stops the job, with SIGKILL after `graceMs`. If the command has already exited, its result is kept and its daemons
   * keep running.
   *
   * @throws {RunwatchError} If a process could not be terminated.
   */
  async stopJob(graceMs: number, cause: "stop" | "timeout" = "stop"): Promise<void> {
    this.#deadline = Math.min(this.#deadline, performance.now() + graceMs);
    const job = await this.#job;
    if (
      job &&
      (this.#cause || !(this.#hasJobEnded || job.hasAlreadyExited || (job.process && !isProcessAlive(job.process))))
    ) {
      this.#cause ??= cause;
      await (this.#pendingStop ??= job.stop(() => this.#deadline).catch((error) => {
        [this.#pendingStop, this.#deadline] = [undefined, Infinity];
        throw error;
      }));
    } else job?.cancelTrailingOutput?.();
    this.#processesExited.resolve();
  }

  /** Waits for any stop in progress, and returns the attempt's outcome. */
  async resolveOutcome(exitResult: ExitResult): Promise<Outcome> {
    this.#hasJobEnded = true;
    await this.#pendingStop?.catch(() => {});
    const result = { ...exitResult, endedAt: exitResult.endedAt ?? Date.now() };
    if ((this.#cause ?? exitResult.reason) === "timeout") {
      return { ...result, status: "error", exitCode: 124, reason: "timeout" };
    }
    if (this.#cause === "stop") return { ...result, status: "stopped", reason: "stop" };
    return { ...result, status: exitResult.exitCode === null ? "lost" : exitResult.exitCode === 0 ? "done" : "error" };
  }
}
