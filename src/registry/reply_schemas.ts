/**
 * The schemas of the JSON replies. They generate the OpenAPI document and the return types of the route handlers. The
 * compiler checks each one against the wire type that the clients use.
 *
 * @module
 */
import { z } from "zod";
import { type Activity, ACTIVITY_SOURCES, ACTIVITY_STATES, WAITING_KINDS } from "../model/activity.ts";
import { ALL_STATUSES } from "../model/run.ts";
import type * as Wire from "../model/wire.ts";
import { EVENT_KINDS } from "../model/wire.ts";

/** One schema for each property of `T`, including the optional properties. */
type SchemaShape<T> = { [Key in keyof T]-?: z.ZodType<T[Key]> };

const STRING = z.string(), OPTIONAL_STRING = STRING.optional(), TIMESTAMP = z.iso.datetime(), COUNT = z.int().min(0);

/** The values of a session's `status`. The protocol has no `lost`. */
export const WIRE_STATUSES: Wire.WireStatus[] = ALL_STATUSES.filter((status) => status !== "lost");

const EVENT_KIND = z.enum(EVENT_KINDS);

/** The body of every error response. */
export const ERROR_SCHEMA = z.object(
  {
    type: STRING,
    title: STRING,
    status: COUNT,
    detail: STRING,
    error: STRING,
    code: OPTIONAL_STRING,
  } satisfies SchemaShape<Wire.ErrorReply>,
);

/** One event of a session. */
export const EVENT_SCHEMA = z.object(
  {
    id: STRING,
    sessionId: STRING,
    seq: COUNT,
    kind: EVENT_KIND,
    actor: OPTIONAL_STRING,
    payload: z.unknown().optional(),
    createdAt: TIMESTAMP,
    offset: COUNT.optional(),
  } satisfies SchemaShape<Wire.WireEvent>,
);

/** The reply to `GET /sessions/{id}/progress`. */
export const PROGRESS_SCHEMA = z.object(
  {
    phase: z.enum(["unknown", "running", "blocked", "done", "error"]),
    pct: COUNT.optional(),
    activity: OPTIONAL_STRING,
    at: TIMESTAMP.optional(),
    estimated: z.boolean(),
  } satisfies SchemaShape<Wire.ProgressReply>,
);

const ATTEMPT_SCHEMA = z.object(
  {
    attempt: COUNT,
    command: STRING.nullable(),
    status: z.enum(ALL_STATUSES),
    exitCode: COUNT.nullable(),
    signal: STRING.nullable(),
    reason: STRING.nullable(),
    startedAt: TIMESTAMP,
    endedAt: TIMESTAMP.nullable(),
    logStart: COUNT,
  } satisfies SchemaShape<Wire.RunDetail["history"][number]>,
);

const ACTIVITY_SCHEMA = z.object(
  {
    state: z.enum(ACTIVITY_STATES),
    kind: z.enum(WAITING_KINDS).nullable(),
    prompt: STRING.nullable(),
    source: z.enum(ACTIVITY_SOURCES).nullable(),
    since: TIMESTAMP,
  } satisfies SchemaShape<Activity<string>>,
);

const RUN_DETAIL_SCHEMA = z.object(
  {
    ...ATTEMPT_SCHEMA.shape,
    activity: ACTIVITY_SCHEMA.nullable(),
    title: STRING.nullable(),
    group: STRING.nullable(),
    cpuMs: COUNT.nullable(),
    maxRssBytes: COUNT.nullable(),
    id: STRING,
    name: STRING.nullable(),
    backend: STRING,
    cwd: STRING.nullable(),
    pid: COUNT.nullable(),
    supervisorPid: COUNT.nullable(),
    lastOutputAt: TIMESTAMP.nullable(),
    logPath: STRING.nullable(),
    logBytes: COUNT,
    logStart: COUNT,
    terminal: z.object({ cols: COUNT, rows: COUNT }).nullable(),
    earlierSizes: z.array(z.object({ cols: COUNT, rows: COUNT, endOffset: COUNT })).optional(),
    lastLine: OPTIONAL_STRING,
    acceptsInput: z.boolean().optional(),
    history: z.array(ATTEMPT_SCHEMA),
  } satisfies SchemaShape<Wire.RunDetail>,
);

/** The session properties that are stored in `Run.labels`. */
export const LABEL_NAMES = [
  "agent",
  "actor",
  "title",
  "taskWorkflowId",
  "taskRunId",
  "host",
  "repo",
  "terminal",
  "provider",
  "account",
  "room",
  "channel",
  "kind",
  "project",
] as const;

/** Creates an object shape in which each of `names` has `schema`. */
export function createUniformShape<Name extends string, Schema>(
  names: readonly Name[],
  schema: Schema,
): Record<Name, Schema> {
  return Object.fromEntries(names.map((name) => [name, schema])) as Record<Name, Schema>;
}

/** The reply to `POST /sessions` and `PATCH /sessions/{id}`. */
export const SESSION_SCHEMA = z.object(
  {
    ...createUniformShape(LABEL_NAMES, OPTIONAL_STRING),
    id: STRING,
    org: STRING,
    agent: STRING,
    status: z.enum(WIRE_STATUSES),
    parentSessionId: OPTIONAL_STRING,
    rootSessionId: STRING,
    cwd: OPTIONAL_STRING,
    error: OPTIONAL_STRING,
    published: z.boolean().optional(),
    events: COUNT,
    children: COUNT,
    startedAt: TIMESTAMP,
    createdAt: TIMESTAMP,
    updatedAt: TIMESTAMP,
    endedAt: TIMESTAMP.optional(),
    lastEvent: z.object({
      seq: COUNT,
      kind: EVENT_KIND,
      actor: OPTIONAL_STRING,
      preview: OPTIONAL_STRING,
      at: TIMESTAMP,
    })
      .optional(),
    progress: PROGRESS_SCHEMA,
    run: RUN_DETAIL_SCHEMA,
  } satisfies SchemaShape<Wire.Session>,
);

/** The reply to `GET /sessions`. */
export const LIST_REPLY_SCHEMA = z.object(
  {
    sessions: z.array(SESSION_SCHEMA),
    total: COUNT,
    next: OPTIONAL_STRING,
  } satisfies SchemaShape<Wire.ListReply>,
);

/** The reply to `GET /sessions/{id}`. */
export const SESSION_DETAIL_SCHEMA = z.object(
  {
    ...SESSION_SCHEMA.shape,
    childSessions: z.array(SESSION_SCHEMA),
    recentEvents: z.array(EVENT_SCHEMA),
    next: COUNT.optional(),
  } satisfies SchemaShape<Wire.SessionDetailReply>,
);

/** The reply to `GET /sessions/{id}/tree`. */
export const TREE_REPLY_SCHEMA = z.object(
  {
    session: SESSION_SCHEMA,
    children: z.array(z.looseObject({ session: SESSION_SCHEMA })).nullable().describe("Nodes with this same schema"),
  } satisfies SchemaShape<Wire.TreeReply>,
);

/** The reply to `DELETE /sessions/{id}`. */
export const DELETE_REPLY_SCHEMA = z.object(
  {
    deleted: z.literal(true),
    id: STRING,
  } satisfies SchemaShape<Wire.DeleteReply>,
);

/** The reply to `GET /sessions/{id}/events`. */
export const EVENTS_REPLY_SCHEMA = z.object(
  {
    events: z.array(EVENT_SCHEMA),
    next: COUNT.optional(),
  } satisfies SchemaShape<Wire.EventsReply>,
);

/** The reply to `POST /sessions/{id}/events` with a batch. */
export const APPEND_REPLY_SCHEMA = z.object({ stored: COUNT, seq: COUNT } satisfies SchemaShape<Wire.AppendReply>);

/** The reply to a control command. */
export const COMMAND_REPLY_SCHEMA = z.object(
  {
    command: STRING,
    event: EVENT_SCHEMA,
    forwarded: z.boolean(),
  } satisfies SchemaShape<Wire.CommandReply>,
);

/** The reply to `POST /sandboxes/stop`. */
export const SANDBOX_STOP_REPLY_SCHEMA = z.object({ stopped: COUNT } satisfies SchemaShape<Wire.SandboxStopReply>);

/** The reply to `GET /sessions/{id}/control` and `POST /sessions/{id}/heartbeat`. */
export const CONTROL_REPLY_SCHEMA = z.object(
  {
    commands: z.array(
      z.object({ seq: COUNT, command: STRING, message: OPTIONAL_STRING, payload: z.unknown().optional() }),
    ),
    cursor: COUNT,
  } satisfies SchemaShape<Wire.ControlReply>,
);

/** The reply to `GET /whoami`. */
export const IDENTITY_SCHEMA = z.object(
  {
    org: STRING,
    access: z.enum(["write", "read", "narrate"]),
    readOnly: z.boolean(),
    input: z.boolean().optional(),
    session: OPTIONAL_STRING,
    expiresAt: TIMESTAMP.optional(),
  } satisfies SchemaShape<Wire.Identity>,
);

/** The reply to `POST /sessions/{id}/share` and `POST /sessions/{id}/token`. */
export const CREDENTIAL_REPLY_SCHEMA = z.object(
  {
    token: STRING,
    expiresAt: TIMESTAMP,
    url: OPTIONAL_STRING,
  } satisfies SchemaShape<Wire.CredentialReply>,
);
