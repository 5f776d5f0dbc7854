/**
 * The registry protocol's shapes, shared by the server and its clients. The protocol calls a run a session.
 * Members marked "Extension" are absent from a plain Hanzo registry; a client detects support by `Session.run`.
 *
 * @module
 */
import type { RunReport } from "./run_report.ts";
import type { TypedInput } from "./typed_input.ts";
import type { EarlierTerminalSize, RunStatusName, TerminalSize } from "./run.ts";

/** A status in the protocol, where `lost` is encoded as `error`, with the cause in `Session.error`. */
export type WireStatus = Exclude<RunStatusName, "lost">;

/** The closed set of event kinds. */
export const EVENT_KINDS = ["message", "tool-call", "spawn", "log", "status", "control", "progress", "event"] as const;

/** The kind of an event. */
export type EventKind = "message" | "tool-call" | "spawn" | "log" | "status" | "control" | "progress" | "event";

/** Size limits in UTF-8 bytes, except for the counts `batch` and `inputKeys`. */
export const LIMITS = {
  title: 512,
  /** The JSON text of one event's payload. */
  payload: 65_536,
  /** Events in one append, and the size of any JSON request body. */
  batch: 1000,
  body: 1_048_576,
  /** The body of an append of raw output. */
  output: 4_194_304,
  /** The `text` of one input request, and the number of its `keys`. */
  input: 65_536,
  inputKeys: 256,
} as const;

/** One entry of a run's log. `seq` counts from 1 in each session. */
export interface WireEvent {
  id: string;
  sessionId: string;
  seq: number;
  kind: EventKind;
  actor?: string;
  payload?: unknown;
  createdAt: string;
  /** Extension. The log offset at which the output of this event starts. */
  offset?: number;
}

/** The payload of a `log` event. */
export interface OutputPayload {
  /** The output as text. For a terminal run, escapes are removed. */
  message: string;
  /** Extension. The exact bytes in base64, if they differ from the UTF-8 encoding of `message`. */
  raw?: string;
  /** Extension. The number of discarded bytes. `message` is then the gap marker. */
  gap?: number;
}

/** Extension. A run's report, whose status may be `lost`, and the fields that a viewer needs. */
export interface RunDetail extends RunReport {
  /** Null when the command writes to pipes. */
  terminal: TerminalSize | null;
  /** The sizes before `terminal`, oldest first. */
  earlierSizes?: EarlierTerminalSize[];
  /** The offset in the log at which the current attempt starts. */
  logStart: number;
  /** The last non-empty line of output, as readable text of at most 240 bytes. In lists and in the org-wide feed. */
  lastLine?: string;
  /** Present while the run is live and has opted in to input from this registry. See also `Identity.input`. */
  acceptsInput?: boolean;
  history: (
    & Pick<
      RunReport,
      "attempt" | "command" | "status" | "exitCode" | "signal" | "reason" | "startedAt" | "endedAt"
    >
    & { logStart: number }
  )[];
}

/** A session, with the labels that runwatch clients read. */
export interface Session {
  id: string;
  org: string;
  agent: string;
  status: WireStatus;
  rootSessionId: string;
  parentSessionId?: string;
  actor?: string;
  title?: string;
  host?: string;
  cwd?: string;
  error?: string;
  events: number;
  children: number;
  startedAt: string;
  createdAt: string;
  updatedAt: string;
  endedAt?: string;
  published?: boolean;
  /** The session's last event. Present in lists and in the org-wide feed. */
  lastEvent?: { seq: number; kind: EventKind; actor?: string; preview?: string; at: string };
  progress?: ProgressReply;
  /** Extension. */
  run?: RunDetail;
}

/** The body of `POST /sessions`, as runwatch clients send it. */
export interface RegisterRequest {
  agent: string;
  title?: string;
  status?: WireStatus;
  host?: string;
  cwd?: string;
  parentSessionId?: string;
  /** Extension. A proposed UUID, which makes the request idempotent. The reply's id takes precedence. */
  id?: string;
  /** Extension. Acquires a lease, which heartbeats renew. `holder` is a random id of the run's owner. */
  lease?: { holder: string; ms?: number };
  /** Extension. The fields of a forwarded run. */
  run?: { name?: string; group?: string; backend?: string; command?: string; terminal?: TerminalSize };
}

/** The body of `PATCH /sessions/{id}`, as runwatch clients send it. */
export interface PatchRequest {
  status?: WireStatus;
  error?: string;
  /** Extension. The lease holder, which is required to replace `lost` or to start another attempt. */
  holder?: string;
  /** Extension. An `attempt` above the current one, with status `running`, reopens a finished run. */
  run?: {
    exitCode?: number;
    signal?: string;
    reason?: string;
    terminal?: TerminalSize;
    attempt?: number;
    command?: string;
    activity?: NonNullable<RunReport["activity"]>;
    /** The terminal's title. An empty one removes it. */
    title?: string;
    cpuMs?: number;
    maxRssBytes?: number;
  };
}

/** An event that is not stored yet. */
export interface EventDraft {
  kind: EventKind;
  payload?: unknown;
  actor?: string;
  /** Extension. The write time of a `log` event's output, in epoch milliseconds. Used in a leased session. */
  at?: number;
}

/**
 * Extension. The batch form of `POST /sessions/{id}/events`, answered with an {@linkcode AppendReply}. The events are
 * numbered from `n` upwards, and those whose number this `writer` has already stored are skipped. A single event may
 * carry `writer` and `n` too.
 */
export interface AppendRequest {
  events: EventDraft[];
  writer?: string;
  n?: number;
}

/** The reply to a batch: how many of its events were new, and the session's last `seq` after it. */
export interface AppendReply {
  stored: number;
  seq: number;
}

/**
 * Extension. The body of `POST /sessions/{id}/heartbeat`, answered with a {@linkcode ControlReply} as soon as there is a
 * command past `after`, or when `waitMs` (at most 25,000) has elapsed. With `holder` it renews the lease and revives a
 * `lost` run; without, it only waits for commands.
 */
export interface HeartbeatRequest {
  holder?: string;
  after?: number;
  waitMs?: number;
  /** Attaches this writer to a session with no lease, so that a stop waits for its last output. */
  writer?: string;
  /** Detaches `writer`, with the result of its command. */
  result?: { exitCode: number | null; signal: string | null };
}

/** Extension. The body of `POST /sessions/{id}/input`: `text`, then Enter if `appendEnter` is set, then `keys`. */
export interface InputRequest {
  text?: string;
  /** Key names such as `Enter`, `Up` or `ctrl-c`. */
  keys?: readonly string[];
  /** Default: true, unless there are `keys`. */
  appendEnter?: boolean;
  /** Refuses the input unless the run is still waiting on the question with this `activity.since`. */
  questionSince?: string;
}

/** Extension. The reply to `POST /sessions/{id}/input`. */
export interface InputReply {
  /** The end of the run's log just before the input was typed. */
  offset: number;
  /** For a forwarded run, whose `activity` may lag: only a question with a later `since` follows the input. */
  activitySince?: string;
}

/** Extension. The data of each frame of `POST /sessions/{id}/input/stream`. A frame without `delivery` is a ping. */
export interface InputFrame {
  /** Identifies this connection. */
  channel: string;
  /** The registry's monotonic clock, by which the receiver detects a delayed frame. */
  clockMs: number;
  delivery?: { n: number; input: TypedInput };
}

/** Extension. The body of `POST /sessions/{id}/input/ack`, with either `offset` or `error`. */
export interface InputAcknowledgement extends Partial<InputReply> {
  holder: string;
  channel: string;
  n: number;
  /** Why the input was refused. */
  error?: string;
}

/** The reply to `GET /sessions/{id}/control` and to a heartbeat. A `stop` may carry `payload.timeoutMs`. */
export interface ControlReply {
  commands: { seq: number; command: string; message?: string; payload?: unknown }[];
  cursor: number;
}

/**
 * The frames of `GET /sessions/stream`, by their SSE event name.
 *
 * With `root`, the feed opens with a `session` frame for each run of the tree. Each `event` frame has an SSE id, an
 * opaque cursor for `after` or `Last-Event-ID` (for the root's own events it is their `seq`). `tail=BYTES` starts a
 * feed that has no cursor about that many bytes before the end of the root's output. A run's final `session` frame
 * follows its last output, and `end` (an extension) closes the feed once the whole tree has ended.
 */
export interface FeedFrames {
  session: { session: Session };
  event: { event: WireEvent };
  end: Record<string, never>;
  /** Extension. A run was deleted. */
  deleted: { id: string };
}

/** Extension. The reply to `GET /sessions`. `next` is the `after` of the next page, and `total` counts all pages. */
export interface ListReply {
  sessions: Session[];
  total: number;
  next?: string;
}

/** Extension. The reply to `GET /whoami`. */
export interface Identity {
  org: string;
  access: "write" | "read" | "narrate";
  readOnly: boolean;
  /** Present if the credential has the input permission and the registry allows input. */
  input?: boolean;
  /** The session to which a share token or an append-only token is scoped. */
  session?: string;
  expiresAt?: string;
}

/** Extension. The reply to `POST /sessions/{id}/share` and `POST /sessions/{id}/token`. Only a share has a `url`. */
export interface CredentialReply {
  token: string;
  expiresAt: string;
  url?: string;
}

/** The reply to `GET /sessions/{id}`. `next` is the `after` of the following page of `recentEvents`. */
export interface SessionDetailReply extends Session {
  childSessions: Session[];
  recentEvents: WireEvent[];
  next?: number;
}

/** The reply to `GET /sessions/{id}/events`. `next` is the `after` of the following page. */
export interface EventsReply {
  events: WireEvent[];
  next?: number;
}

/** The reply to `GET /sessions/{id}/tree`. Each element of `children` is a node of this same shape. */
export interface TreeReply {
  session: Session;
  children: { session: Session }[] | null;
}

/** The reply to `GET /sessions/{id}/progress`. */
export interface ProgressReply {
  phase: "unknown" | "running" | "blocked" | "done" | "error";
  pct?: number;
  activity?: string;
  at?: string;
  estimated: boolean;
}

/** The reply to `POST /sessions/{id}/stop`, `/pause`, `/resume` and `/message`. */
export interface CommandReply {
  command: string;
  event: WireEvent;
  forwarded: boolean;
}

/** The reply to `DELETE /sessions/{id}`. */
export interface DeleteReply {
  deleted: true;
  id: string;
}

/** The reply to `POST /sandboxes/stop`: the number of sessions that received a `stop` command. */
export interface SandboxStopReply {
  stopped: number;
}

/** The body of an error response. `detail` and `error` contain the same message. */
export interface ErrorReply {
  type: string;
  title: string;
  status: number;
  detail: string;
  error: string;
  code?: string;
}
