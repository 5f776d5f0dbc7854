/**
 * The run record and its states. Times are milliseconds since the epoch. `./run_serializer.ts` has the stored form.
 *
 * @module
 */
import type { BackendState } from "./backend_state.ts";
import type { Activity } from "./activity.ts";
import type { MaskedText } from "./masked_text.ts";

/** The backends on which a local supervisor runs a command. */
export const SUPERVISED_BACKENDS = ["pty", "tmux", "screen", "docker", "ssh"] as const;

/** One of {@linkcode SUPERVISED_BACKENDS}. */
export type SupervisedBackendName = typeof SUPERVISED_BACKENDS[number];

/** Where a command runs. `api` marks a run that a client created through the registry, with no local supervisor. */
export type BackendName = SupervisedBackendName | "api";

/** Every status, by phase. All other status lists and types derive from this constant. */
export const STATUSES = { live: ["running", "paused"], ended: ["done", "error", "stopped", "lost"] } as const;

/** Every status, live ones first. */
export const ALL_STATUSES: readonly RunStatusName[] = [...STATUSES.live, ...STATUSES.ended];

/** The state of a run that has not ended. */
export interface LiveState {
  status: typeof STATUSES.live[number];
}

/** The final state of an attempt. */
export interface Outcome {
  status: typeof STATUSES.ended[number];
  /** 128+n after signal n. */
  exitCode: number | null;
  /** A signal name such as `SIGTERM`. */
  signal: string | null;
  /** A one-word cause: `exit`, `signal`, `timeout`, `oom`, `spawn`, `stop`, `supervisor`, `lease`, `idle`, … */
  reason: string;
  /** A description of the cause, where `reason` is not specific enough. */
  message?: string;
  endedAt: number;
}

/** The status of a run. */
export type RunStatusName = LiveState["status"] | Outcome["status"];

/** A terminal's size in cells. */
export interface TerminalSize {
  cols: number;
  rows: number;
}

/** A terminal size that applied to the output before the log offset `endOffset`. */
export interface EarlierTerminalSize extends TerminalSize {
  endOffset: number;
}

/** Identifies a process even after its pid has been reused. */
export interface ProcessId {
  pid: number;
  /** The boot id and the start time, in a platform-specific format. */
  startTime: string;
}

/** Backend-specific options. `Text` is `string` in memory and {@linkcode MaskedText} in a stored record. */
export interface BackendOptions<Text = string> {
  image?: string;
  volumes?: Text[];
  network?: string;
  memoryBytes?: number;
  /** When the container is removed. Default: `done`. */
  removeContainer?: "done" | "always" | "never";
  dockerArgs?: Text[];
  endpoint?: string;
  sshArgs?: Text[];
}

/** What `resume` needs to start the command again. It contains no secret and no inherited variable. */
export interface StoredCommandSpec {
  /** A single element is a script for `sh -c`; several are a program and its arguments. */
  argv: MaskedText[];
  /** The variables given with `-e`. Null selects the caller's value. */
  env: Record<string, MaskedText | null>;
  /** The names of the variables given with `--secret`. */
  secrets: string[];
  /** Set by `--no-mask`: the log has the exact output. The stored command is masked regardless. */
  noMask?: boolean;
  /** The `--cwd` of a backend with a remote file system. */
  remoteCwd?: string;
  timeoutMs?: number;
  maxLogBytes: number;
  options: BackendOptions<MaskedText>;
  /** The pattern of `--waiting-on`. */
  waitingOn?: MaskedText;
  /** The command of `--notify`. If it is absent, each attempt uses its caller's `RUNWATCH_NOTIFY`. */
  notify?: MaskedText;
  /** The registry to which the log is forwarded. `holder` proves ownership of the lease; the token is not stored. */
  forwarding?: { url: string; into?: string; org?: string; holder: string; allowInput?: boolean };
  /** Present if the run was launched with the start-command syntax: the options that `--status` reports. */
  startCommand?: Record<string, string | boolean | null>;
}

/** The fields of a run that exist only on the machine that supervises it. */
export interface Supervision<Name extends SupervisedBackendName = SupervisedBackendName> {
  commandSpec: StoredCommandSpec;
  supervisor: ProcessId;
  /** After an adoption, the `startTime` of the supervisor that started the attempt. */
  firstSupervisorStartTime?: string;
  /** The command's process, on backends where it is local. */
  process: ProcessId | null;
  /** True while the launching command line waits for the run. */
  foreground: boolean;
  /** What the backend needs to find the session again, such as a tmux socket or a container id. */
  backendState: BackendState<Name>;
}

/** An earlier attempt of a run. */
export interface Attempt {
  attempt: number;
  command: string | null;
  startedAt: number;
  /** The log offset at which its output starts. */
  logStart: number;
  outcome: Outcome;
}

/** A client's lease on an `api` run, renewed by heartbeats. */
export interface Lease {
  /** The SHA-256 of the string that identifies the owner. */
  holder: string;
  ms: number;
  renewedAt: number;
}

/** The maximum idle time and lifetime of an `api` run with no lease. */
export interface IdleLimits {
  idleMs: number;
  lifeMs: number;
}

/** The latest progress that a run's client reported. */
export interface Progress {
  phase: "running" | "blocked" | "done";
  pct?: number;
  activity?: string;
  at: number;
}

/** The fields that every run has. */
export interface RunBase {
  id: string;
  /** {@linkcode OWNER_ORG} for runs of the local command line and of tokens created without `--org`. */
  org: string;
  name: string | null;
  parentId: string | null;
  rootId: string;
  state: LiveState | Outcome;
  /** Shell-quoted, with secrets masked. */
  command: string | null;
  cwd: string | null;
  /** Null if the command writes to pipes. */
  terminal: TerminalSize | null;
  /** The sizes before `terminal`, oldest first. */
  earlierSizes?: EarlierTerminalSize[];
  createdAt: number;
  updatedAt: number;
  /** The number of the current attempt, from 1. `startedAt` and `logStart` are its start time and log offset. */
  attempt: number;
  startedAt: number;
  logStart: number;
  history: Attempt[];
  /** The registry protocol's free-form labels, such as `agent`, `actor`, `title`, `host` and `repo`. */
  labels: Record<string, string>;
  progress?: Progress;
  /** The clients, such as `run --into` commands, whose last output a stop of this run waits for. Never empty. */
  attachedWriters?: string[];
  /** The outcome that applies once `attachedWriters` have detached, or at `deadline`. */
  pendingEnd?: { outcome: Outcome; deadline: number };
  /** The latest connection on which the run's lease holder receives input. Absent unless the holder has opted in. */
  inputChannel?: string;
  /** The label given with `--group`. */
  group?: string;
  /** The latest activity of the current attempt. It is meaningless once the attempt has ended. */
  activity?: Activity;
  /** The latest title that the current attempt gave its terminal, masked. */
  terminalTitle?: string;
  /** The current attempt's resource usage, where the backend knows it. */
  resourceUsage?: { cpuMs?: number; maxRssBytes?: number };
}

/** A run whose command a supervisor on this machine owns. */
export interface SupervisedRun<Name extends SupervisedBackendName = SupervisedBackendName> extends RunBase {
  backend: Name;
  command: string;
  cwd: string;
  local: Supervision<Name>;
  lease?: undefined;
  limits?: undefined;
}

/** A run that a client created through the registry. It has either `lease` or `limits`. */
export interface ApiRun extends RunBase {
  backend: "api";
  local?: undefined;
  lease?: Lease;
  limits?: IdleLimits;
}

/** The record that accompanies a log. Both `backend` and the presence of `local` discriminate the union. */
export type Run = SupervisedRun | ApiRun;

/** Returns the saved state of `run` if it runs on `backend`, and otherwise undefined. */
export function getBackendState<Name extends SupervisedBackendName>(
  run: Run,
  backend: Name,
): BackendState<Name> | undefined {
  return run.backend === backend ? (run as SupervisedRun<Name>).local.backendState : undefined;
}

/** The org of the store's owner. It is not a valid org name, so no token option or JWT claim can select it. */
export const OWNER_ORG = "";

/** Returns the initial attempt and timestamp fields of a run created at `now`. */
export function createInitialFields(
  now: number,
): Pick<Run, "createdAt" | "updatedAt" | "attempt" | "startedAt" | "logStart" | "history"> {
  return { createdAt: now, updatedAt: now, attempt: 1, startedAt: now, logStart: 0, history: [] };
}

/** Returns the outcome of an attempt whose result cannot be known. */
export function createLostOutcome(reason: string, message: string, now: number): Outcome {
  return { status: "lost", exitCode: null, signal: null, reason, message, endedAt: now };
}

/** Returns the outcome of the current attempt, or undefined while it is live. */
export function getOutcome(run: Pick<Run, "state">): Outcome | undefined {
  return "endedAt" in run.state ? run.state : undefined;
}

/** Returns whether `status` is one of `STATUSES.live`. */
export function isLive(status: RunStatusName): status is LiveState["status"] {
  return (STATUSES.live as readonly string[]).includes(status);
}

/** Returns whether a registry that allows input can type into `run`. */
export function acceptsInput(run: Run): boolean {
  const hasInput = run.local ? run.terminal !== null || run.backend === "ssh" : run.inputChannel !== undefined;
  return hasInput && isLive(run.state.status);
}

/** Returns whether the run's command keeps running when its supervisor dies, so that a new supervisor can adopt it. */
export function isAdoptable({ backend }: Pick<Run, "backend">): boolean {
  return backend === "docker" || backend === "ssh";
}

/** Returns the secret variables without which the rest of a finished run's output cannot be recorded. */
export function getMissingSecrets(run: Run): string[] {
  const state = getBackendState(run, "docker") ?? getBackendState(run, "ssh");
  return (getOutcome(run) && state?.missingSecrets) ?? [];
}

/** Returns the name of the run's session or container on its backend. */
export function getSessionName(run: Pick<Run, "id" | "name">): string {
  return run.name ?? `runwatch-${run.id.slice(0, 8)}`;
}

/** Returns the message of the `exit` step that follows an attempt's output. */
export function formatExitMessage(outcome: Outcome): string {
  return outcome.exitCode === null ? `ended: ${outcome.message ?? outcome.reason}` : `exit ${outcome.exitCode}`;
}
