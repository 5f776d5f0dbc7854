import { statSync } from "node:fs";
import process from "node:process";
import { getErrorMessage } from "../../model/errors.ts";
import { startTimer } from "../../os/timers.ts";
import { toBytes } from "../../text/bytes.ts";
import { findSecrets } from "../../text/masking/find_secrets.ts";
import { maskString } from "../../text/masking/masker.ts";
import type { Secrets } from "../../text/masking/secrets.ts";
import { getHandleInternals, type RunHandle } from "../run_handle.ts";
import type { FinalStatus } from "../run_result.ts";
import { type CommandProcess, startCommandProcess } from "./command_process.ts";
import { CommandTranscript } from "./command_transcript.ts";
import { readCommandOutput } from "./read_command_output.ts";

/** Options of {@linkcode runCommand}. */
export interface RunCommandOptions {
  /** The working directory. Default: this process's. */
  cwd?: string | URL;
  /** Variables to add to this process's environment. An undefined value removes its variable. */
  env?: Readonly<Record<string, string | undefined>>;
  /** Aborting it stops the command, as Stop does. */
  signal?: AbortSignal;
  /** Stops the command after this long, with the exit code 124. Default, and with 0: no timeout. */
  timeoutMs?: number;
  /** The maximum size of {@linkcode CommandResult.output} in UTF-8. Default: 32,768. */
  maxOutputBytes?: number;
}

/** The result of {@linkcode runCommand}. */
export interface CommandResult {
  /** `"done"` for the exit code 0, `"stopped"` after Stop or an abort, and otherwise `"error"`. */
  status: FinalStatus;
  /** As in a shell: 128 + n after signal n, 127 for a missing program, and 124 after the timeout. */
  exitCode: number;
  /** `"exit"` if the command ended by itself, and `"start"` if it could not be started. */
  reason: "exit" | "stop" | "timeout" | "start";
  /** stdout and stderr in order, as masked plain text. Above `maxOutputBytes`, their start and end around a marker. */
  output: string;
  /** The number of bytes of text that `output` omits. */
  omittedBytes: number;
}

type CommandOutcome = Pick<CommandResult, "status" | "exitCode" | "reason"> & { error?: string };

const DEFAULT_MAX_OUTPUT_BYTES = 32 * 1024;
/** The exit codes of `runwatch run` for the same outcomes. */
const TIMEOUT_EXIT_CODE = 124, FAILURE_EXIT_CODE = 125, INTERRUPT_EXIT_CODE = 130, STOP_EXIT_CODE = 143;

/**
 * Runs `command` with no input, records its output in `run`, and closes `run`. Stop, `signal` and `timeoutMs` end its
 * whole process tree. It works the same if `run` is unwatched. A failure of the command or the registry does not reject.
 *
 * The command does not receive `RUNWATCH_TOKEN`, and the secrets in its environment and arguments are masked.
 *
 * @param command A script for `sh`, or a program and its arguments.
 *
 * @example
 * ```ts
 * import type { Watch } from "@runwatch/runwatch";
 * import { runCommand } from "@runwatch/runwatch/node";
 *
 * async function runTests(watch: Watch, toolCallId: string) {
 *   const run = await watch("local", { toolCallId }, "npm test");
 *   const { exitCode, output } = await runCommand(run, "npm test", { timeoutMs: 600_000 });
 *   return { exitCode, output };
 * }
 * ```
 */
export async function runCommand(
  run: RunHandle,
  command: string | readonly string[],
  options?: RunCommandOptions,
): Promise<CommandResult> {
  const argv = Array.isArray(command) ? command.map(String) : ["/bin/sh", "-c", String(command)];
  const { context, openWriter } = getHandleInternals(run);
  const env = createEnvironment(options?.env, context.token);
  const secrets: Secrets | null = !context.masksOutput ? null : {
    ...findSecrets({ env: { ...process.env, ...options?.env, ...env } as Record<string, string>, argv }),
    ...findSecrets({ env: { RUNWATCH_TOKEN: context.token } }),
    ...context.secrets,
  };
  const maxOutputBytes = Number(options?.maxOutputBytes ?? NaN);
  const transcript = new CommandTranscript(
    secrets,
    maxOutputBytes >= 0 ? Math.floor(maxOutputBytes) : DEFAULT_MAX_OUTPUT_BYTES,
  );
  const writer = openWriter(secrets);
  let endsWithLineFeed = true;
  const recordChunk = (chunk: Uint8Array): Promise<void> | undefined => {
    endsWithLineFeed = chunk.at(-1) === 10;
    transcript.append(chunk);
    return writer.write(chunk);
  };
  const recordNotice = (message: string): void => {
    recordChunk(toBytes(`${endsWithLineFeed ? "" : "\n"}[runwatch: ${message}]\n`));
  };

  let outcome: CommandOutcome;
  const signal = AbortSignal.any([run.signal, ...options?.signal instanceof AbortSignal ? [options.signal] : []]);
  try {
    if (typeof command !== "string" && !(Array.isArray(command) && command.length > 0)) {
      throw new TypeError("command must be a string or a non-empty array");
    }
    const cwd = options?.cwd || undefined;
    if (cwd && !statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw new Error(`cwd ${cwd} is not a directory`);
    }
    outcome = signal.aborted
      ? { status: "stopped", exitCode: INTERRUPT_EXIT_CODE, reason: "stop" }
      : await superviseCommand(await startCommandProcess(argv, cwd, env), {
        signal,
        timeoutMs: Number(options?.timeoutMs),
        recordChunk,
        recordNotice,
      });
  } catch (cause) {
    const error = `Cannot start the command: ${getErrorMessage(cause)}`;
    recordNotice(error);
    outcome = {
      status: "error",
      exitCode: FAILURE_EXIT_CODE,
      reason: "start",
      error: secrets ? maskString(error, secrets) : error,
    };
  }
  const { status, exitCode, reason, error } = outcome;
  await run.done(status, { exitCode, reason, error });
  return { status, exitCode, reason, ...transcript.end() };
}

/** Returns the command's environment. It has a `RUNWATCH_TOKEN` only if `overrides` sets one that is not the caller's. */
function createEnvironment(overrides: RunCommandOptions["env"], token: string): Record<string, string> {
  const env: Record<string, string> = {};
  for (const [name, value] of Object.entries({ ...process.env, ...overrides })) {
    if (value !== undefined && value !== null) env[name] = String(value);
  }
  if (env.RUNWATCH_TOKEN === process.env.RUNWATCH_TOKEN || env.RUNWATCH_TOKEN?.trim() === token) {
    delete env.RUNWATCH_TOKEN;
  }
  return env;
}

/** Records the output of `command` until it ends, and stops it when `signal` aborts or `timeoutMs` elapses. */
async function superviseCommand(
  command: CommandProcess,
  { signal, timeoutMs, recordChunk, recordNotice }: {
    signal: AbortSignal;
    timeoutMs: number;
    recordChunk(chunk: Uint8Array): Promise<void> | undefined;
    recordNotice(message: string): void;
  },
): Promise<CommandOutcome> {
  let stopReason: "stop" | "timeout" | undefined, pendingStop: Promise<void> | undefined;
  const stopFailure = Promise.withResolvers<never>();
  const stopCommand = (reason: "stop" | "timeout"): void => {
    stopReason ??= reason;
    pendingStop ??= command.stopTree();
    pendingStop.catch(stopFailure.reject);
  };
  const handleAbort = (): void => stopCommand("stop");
  signal.addEventListener("abort", handleAbort);
  if (signal.aborted) handleAbort();
  const timeout = Promise.withResolvers<void>();
  const timer = timeoutMs > 0 ? startTimer(timeoutMs, timeout.resolve) : undefined;
  // After the command's exit, the timeout only ends the wait for a filter.
  Promise.race([command.exited, timeout.promise.then(() => "timeout")]).then((first) => {
    if (first === "timeout") stopCommand("timeout");
  });
  try {
    const isComplete = await Promise.race([
      readCommandOutput(command, recordChunk, timeout.promise),
      stopFailure.promise,
    ]);
    await pendingStop;
    if (!isComplete && !stopReason) recordNotice("a background process is still running, and its output is discarded");
    const exitCode = await command.exited;
    if (stopReason === "stop") return { status: "stopped", exitCode: exitCode || STOP_EXIT_CODE, reason: "stop" };
    if (!stopReason) return { status: exitCode === 0 ? "done" : "error", exitCode, reason: "exit" };
    recordNotice(`timed out after ${timeoutMs} ms`);
    return { status: "error", exitCode: TIMEOUT_EXIT_CODE, reason: "timeout" };
  } catch (cause) {
    recordNotice(getErrorMessage(cause));
    return { status: "error", exitCode: FAILURE_EXIT_CODE, reason: stopReason!, error: getErrorMessage(cause) };
  } finally {
    signal.removeEventListener("abort", handleAbort);
    timer?.cancel();
    command.detach();
  }
}
