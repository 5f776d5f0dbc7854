import type { BackendState } from "../model/backend_state.ts";
import type { Outcome, ProcessId, SupervisedRun, TerminalSize } from "../model/run.ts";
import type { ProcessAttributes } from "../os/process_attributes.ts";
import type { CommandSpec, ForegroundOptions } from "./ipc/protocol.ts";

/** One of a command's output streams. A terminal has only `stdout`. */
export type OutputStreamName = "stdout" | "stderr";

/** The log operations of a backend whose output outlives a supervisor. Stream offsets count unmasked bytes. */
export interface StreamRecorder {
  /** Returns the offset of the first byte of `stream` that is not in the log. */
  getStreamOffset(stream: OutputStreamName): number;
  /** Passes output that is already in the log to the masker, so that it finds a secret that starts in it. */
  primeMasker(bytes: Uint8Array, stream: OutputStreamName): void;
  /** Appends a gap for the next `byteCount` bytes of `stream`. */
  recordGap(byteCount: number, stream: OutputStreamName): void;
  /** Appends a line with runwatch's own `message`. */
  recordNotice(message: string): void;
}

/** The notice for a log that ends while a process can still write to it. */
export const OPEN_OUTPUT_NOTICE = "recording stopped while a background process still had the output open";

/** The input with which a backend starts a command or adopts a running one. */
export interface JobContext {
  /** The run record of the current attempt. `run.local.backendState` is from an earlier supervisor or attempt. */
  run: SupervisedRun;
  /** The run directory, accessible only to its owner. */
  runDirectory: string;
  commandSpec: CommandSpec;
  /** The caller's environment without the registry token. */
  callerEnv: Record<string, string>;
  /** The umask, limits, niceness and ignored signals that a local command inherits. */
  callerAttributes: ProcessAttributes;
  /** The variables that the command receives on every backend: those from `-e`, and `RUNWATCH_RUN_ID`. */
  commandEnv: Record<string, string>;
  foreground?: ForegroundOptions;
  recorder: StreamRecorder;
  /** Records `bytes`, which may be reused after the call. A returned promise signals back-pressure. */
  recordOutput(bytes: Uint8Array, stream?: OutputStreamName): Promise<void> | undefined;
  /** Returns `run.local.backendState` including every update saved since. */
  getBackendState(): BackendState;
  /**
   * Durably merges into `run.local.backendState`. Call it before creating anything that a later supervisor must find.
   */
  saveBackendState(fields: BackendState): Promise<void>;
}

/**
 * A command's exit as its backend observed it. A null `exitCode` means unknown, which makes the run `lost`. The
 * reason `timeout` means that it outlasted `--timeout` with no supervisor. `endedAt` defaults to now.
 */
export type ExitResult =
  & Pick<Outcome, "exitCode" | "signal" | "reason" | "message">
  & Partial<Pick<Outcome, "endedAt">>;

/** A command under a supervisor. */
export interface Job {
  /** The command's process, or null if it is not a local one. */
  process: ProcessId | null;
  /** Resolves when the command has ended and all its output is recorded. It never rejects. */
  ended: Promise<ExitResult>;
  /** True for an adopted job whose command had already exited. The launcher then waits until the result is stored. */
  hasAlreadyExited?: boolean;
  /** True if no other terminal reads the job's output, so that the supervisor must answer terminal queries. */
  needsQueryReplies?: boolean;
  /**
   * Terminates the command and its descendants, and resolves when they have exited. Sends SIGINT, then SIGTERM after
   * half the timeout or once the command has exited, then SIGKILL at the deadline, which may become earlier meanwhile.
   * `getDeadline` returns a `performance.now()` time.
   */
  stop(getDeadline: () => number): Promise<void>;
  /** Ends the wait for the output of processes that have outlived the command. */
  cancelTrailingOutput?(): void;
  /** Text to append to the log after the output. It is read once `ended` has resolved. */
  getLogNotice?(): string;
  /** Forwards a signal to the command. */
  sendSignal(name: Deno.Signal): void;
  /** The slave device of the command's terminal, if that is on this machine. */
  terminalPath?: string;
  /** The pid on this machine of the first process of a container that has a terminal. */
  containerPid?: number;
  /** Returns whether the command's terminal holds output that has not been recorded yet. */
  hasUnreadOutput?(): boolean;
  /** Writes to the command's input, if it has one. A returned promise resolves when `bytes` are written. */
  writeInput?(bytes: Uint8Array): Promise<void> | undefined;
  /** Signals end of file on the command's input. */
  closeInput?(): void;
  resize?(size: TerminalSize): void;
  /** Returns the resource usage of the command, once it has ended. Absent if the backend cannot know it. */
  getResourceUsage?(): SupervisedRun["resourceUsage"];
  /** Releases the backend's resources after `outcome` is stored. */
  release?(outcome: Outcome): Promise<void>;
}
