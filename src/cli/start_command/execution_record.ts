import { formatMaskedText } from "../../model/masked_text.ts";
import { getBackendState, getOutcome, getSessionName, type Outcome, type Run } from "../../model/run.ts";
import { getActiveSegmentStart, getLogPath, listSegments } from "../../store/state/log_segments.ts";
import { findMemoryEvidence } from "./memory_evidence.ts";
import { extractScript } from "./shell_argv.ts";

/** The fields of a record or block, in output order. `null` is printed only in JSON, and `undefined` is omitted. */
export type OutputFields = Record<string, unknown>;

/** Shells, containers and ssh report termination by a signal only as exit code 128 + the signal number. */
const SIGNALS_BY_EXIT_CODE: Record<number, string> = {
  129: "SIGHUP",
  130: "SIGINT",
  131: "SIGQUIT",
  132: "SIGILL",
  134: "SIGABRT",
  136: "SIGFPE",
  137: "SIGKILL",
  139: "SIGSEGV",
  141: "SIGPIPE",
  143: "SIGTERM",
};

function formatIsoTime(time: number): string {
  return new Date(time).toISOString();
}

function toNonEmptyListOrNull(items: string[] | undefined): string[] | null {
  return items?.length ? items : null;
}

function getResultFields(outcome: Outcome | undefined): OutputFields {
  return { status: outcome ? "executed" : "executing", exitCode: outcome ? outcome.exitCode ?? -1 : null };
}

/** Returns the `processIds` field. A finished run has only `wrapperPid`, because its other pids may have been reused. */
export function getProcessIds(run: Run): OutputFields | undefined {
  if (!run.local) return undefined;
  const { supervisor, process } = run.local;
  if (getOutcome(run)) return { wrapperPid: supervisor.pid };
  const screenSessionId = getBackendState(run, "screen")?.sessionId;
  return {
    wrapperPid: supervisor.pid,
    screenPid: screenSessionId ? parseInt(screenSessionId) : undefined,
    panePids: run.backend === "tmux" ? [supervisor.pid] : undefined,
    commandPids: process ? [process.pid] : undefined,
    containerId: getBackendState(run, "docker")?.containerId ?? undefined,
  };
}

function getOptionFields(run: Run): OutputFields {
  const { startCommand, options: backendOptions = {}, env = {} } = run.local?.commandSpec ?? {};
  if (startCommand && run.backend === "pty" && startCommand.isolationMode === "attached") {
    return { substitutionMatched: false, originalCommand: null, runtime: "Deno", runtimeVersion: Deno.version.deno };
  }
  const dockerArgs = backendOptions.dockerArgs?.map(formatMaskedText);
  return {
    isolated: run.backend,
    isolationMode: startCommand?.isolationMode ?? (run.local?.foreground ? "attached" : "detached"),
    sessionName: getSessionName(run),
    image: backendOptions.image ?? null,
    volumes: toNonEmptyListOrNull(backendOptions.volumes?.map(formatMaskedText)),
    mounts: toNonEmptyListOrNull(dockerArgs?.flatMap((arg) => /^--mount=(.*)/s.exec(arg)?.[1] ?? [])),
    env: toNonEmptyListOrNull(
      Object.entries(env).map(([name, value]) => value ? `${name}=${formatMaskedText(value)}` : name),
    ),
    privileged: dockerArgs?.includes("--privileged") || null,
    endpoint: backendOptions.endpoint ?? null,
    user: false,
    keepAlive: !!startCommand?.keepAlive,
    autoRemoveDockerContainer: !!startCommand?.autoRemoveDockerContainer,
    alwaysCleanupContainer: backendOptions.removeContainer === "always",
    keepContainer: backendOptions.removeContainer === "never",
    keepContainerOnFail: !!startCommand?.keepContainerOnFail,
    useCommandStream: false,
    ...run.attempt > 1 && { resumeCount: run.attempt - 1, resumedAt: formatIsoTime(run.startedAt) },
  };
}

function getAttemptFields(run: Run, runDirectory: string): OutputFields {
  // After the log exceeds `maxLogBytes`, `logPath` holds only the active segment, so offsets are relative to it.
  const segmentStart = getActiveSegmentStart(listSegments(runDirectory));
  const getAttemptStartFields = (
    { attempt, startedAt, logStart }: Pick<Run, "attempt" | "startedAt" | "logStart">,
  ): OutputFields => ({
    number: attempt,
    startedAt: formatIsoTime(startedAt),
    logOffset: Math.max(0, logStart - segmentStart),
    sessionName: getSessionName(run),
  });
  return {
    attempt: getAttemptStartFields(run),
    attemptHistory: run.history.map((previousAttempt) => ({
      ...getAttemptStartFields(previousAttempt),
      command: extractScript(previousAttempt.command, run.local?.commandSpec.startCommand),
      ...getResultFields(previousAttempt.outcome),
      endTime: formatIsoTime(previousAttempt.outcome.endedAt),
    })),
  };
}

/** Returns hints at why an attempt failed. The log can add to them, and never changes `status` or `exitCode`. */
function getExitReasonFields(
  { status, reason, signal: recordedSignal, exitCode }: Outcome,
  runDirectory: string,
  logStart: number,
): OutputFields {
  const evidence = status === "error" && ["exit", "signal"].includes(reason) &&
    findMemoryEvidence(runDirectory, logStart);
  if (evidence) {
    return {
      exitReason: `memory-exhaustion (${evidence.cause})`,
      memoryExhausted: true,
      memoryExhaustedReason: evidence.line,
    };
  }
  const signal = recordedSignal ?? SIGNALS_BY_EXIT_CODE[exitCode ?? 0];
  if (reason !== "oom") return signal ? { exitReason: `signal (${signal})` } : {};
  return { oomKilled: true, exitReason: "memory-exhaustion (cgroup-oom-killer)", memoryExhausted: true };
}

/** Converts `run`, however it was launched, to a start-command execution record. */
export function toExecutionRecord(run: Run, runDirectory: string): OutputFields {
  const { local } = run, outcome = getOutcome(run), startCommand = local?.commandSpec.startCommand;
  return {
    uuid: run.id,
    pid: ((run.backend === "pty" && local?.process) || local?.supervisor)?.pid ?? null,
    processIds: getProcessIds(run),
    ...getResultFields(outcome),
    command: extractScript(run.command, startCommand) ?? run.labels.title ?? null,
    logPath: getLogPath(runDirectory),
    startTime: formatIsoTime(run.createdAt),
    currentTime: outcome ? undefined : formatIsoTime(Date.now()),
    endTime: outcome ? formatIsoTime(outcome.endedAt) : null,
    ...run.attempt > 1 && getAttemptFields(run, runDirectory),
    ...outcome?.status === "lost" && { endTimeSource: "observed-at", observedAt: formatIsoTime(outcome.endedAt) },
    ...outcome && getExitReasonFields(outcome, runDirectory, run.logStart),
    workingDirectory: run.cwd,
    shell: startCommand?.shell ?? null,
    platform: Deno.build.os,
    options: getOptionFields(run),
  };
}
