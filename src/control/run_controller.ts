import type { TypedInput } from "../model/typed_input.ts";
import type { OutputChunk } from "../text/output_chunk.ts";
import type { OutputLayout } from "../model/output_layout.ts";
import type { RunReport } from "../model/run_report.ts";
import type { AbortOptions } from "./control_context.ts";
import type { TimeMarkPage } from "../model/time_marks.ts";

/** The state of one attempt at one time. */
export interface RunSnapshot {
  readonly report: RunReport;
  /** Why the attempt ended, where `report.reason` is insufficient. */
  readonly message?: string;
}

/** Options of {@linkcode RunController.readOutput}. */
export interface ReadOutputOptions extends AbortOptions {
  /** Log offset of the first byte. Default: 0. */
  from?: number;
  /** Log offset after the last byte. Ignored with `follow`. Default and maximum: `report.logBytes`. */
  to?: number;
  /** Continue until the attempt ends. By default the output ends at `report.logBytes`. */
  follow?: boolean;
}

/** Options of {@linkcode RunController.sendInput}. */
export interface SendInputOptions extends AbortOptions, TypedInput {}

/** Options of {@linkcode RunController.waitUntil}. The first condition that holds ends the wait. */
export interface WaitOptions extends AbortOptions {
  /** Matched against the attempt's output as plain text. */
  pattern?: RegExp;
  /** Ends the wait once the run is waiting for input. */
  forInput?: boolean;
  /** The `activity.since` of a question that does not end the wait, because the caller already has it. */
  knownQuestionSince?: string;
  /** Ends the wait once the run has written no output for this long, counted from the call at the earliest. */
  idleMs?: number;
  /** Input that was just typed at `prompt`, whose echo `pattern` must not match. */
  echo?: { text: string; prompt?: string | null };
  /** Log offset before which `pattern` is not matched. */
  afterOffset?: number;
  /** Limits the wait, and never stops the run. Ignored if the attempt had ended when it was resolved. */
  timeoutMs?: number;
}

/** Options of {@linkcode RunController.waitForQuestion}. */
export type QuestionWaitOptions = Pick<WaitOptions, "knownQuestionSince" | "signal">;

/** The condition that ended a wait, and the run's state at that time. */
export interface WaitResult extends RunSnapshot {
  condition: "exit" | "pattern" | "input" | "idle" | "timeout";
  /** The text that `pattern` matched. */
  match: string | null;
  /** The log offset after the line that matched, or else the end of the log. */
  nextOffset: number;
}

/** Options of {@linkcode RunController.stopRun}. */
export interface StopRunOptions extends AbortOptions {
  /** Delay before SIGKILL. 0 kills immediately. Default: 10,000. */
  timeoutMs?: number;
}

/** Options of {@linkcode RunController.resumeRun}. */
export interface ResumeRunOptions extends AbortOptions {
  /** Replaces the stored command. */
  argv?: string[];
}

/**
 * Operations on the attempt that was current when the run was resolved. The properties are a snapshot from that time:
 * call `reloadRun` for a newer one.
 */
export interface RunController extends RunSnapshot {
  /** Log offset at which the attempt starts. */
  readonly logStart: number;
  readonly layout: OutputLayout;
  /** Returns a controller with the run's current state. */
  reloadRun(options?: AbortOptions): Promise<RunController>;
  /** Yields the stored output. A chunk's buffer is valid until the next chunk is requested. */
  readOutput(options?: ReadOutputOptions): AsyncIterable<OutputChunk>;
  /** Returns when the output was written, from the mark that covers the log offset `offset` on. */
  readTimeMarks(offset: number, options?: AbortOptions): Promise<TimeMarkPage>;
  /** Renders the current screen as text. */
  readScreen(options?: AbortOptions): Promise<string>;
  /** Measures the resource usage so far of a live run on this machine. `report` has it only once the run has ended. */
  readLiveUsage?(): Promise<{ cpuMs?: number; maxRssBytes?: number } | undefined>;
  /** Writes to the command's input, and resolves to the log offset before the write. */
  sendInput(options: SendInputOptions): Promise<number>;
  /** Resolves to true once the run is waiting for input, or to false if the attempt ends first. */
  waitForQuestion(options?: QuestionWaitOptions): Promise<boolean>;
  /** Resolves to the attempt's final state. */
  waitForExit(options?: AbortOptions): Promise<RunSnapshot>;
  /** Waits until the attempt ends, `pattern` matches or `timeoutMs` elapses. */
  waitUntil(options?: WaitOptions): Promise<WaitResult>;
  /** Stops the run, and resolves once all its processes have exited. A finished run is unchanged. */
  stopRun(options?: StopRunOptions): Promise<RunReport>;
  /** Starts the next attempt of a finished run, detached, and resolves once its command has started. */
  resumeRun(options?: ResumeRunOptions): Promise<void>;
  /** Deletes a finished run with its log and backend resources. */
  removeRun(): Promise<void>;
}
