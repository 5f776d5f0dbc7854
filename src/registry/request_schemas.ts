/**
 * The schemas of request bodies and query parameters. Unknown properties are ignored, null is equivalent to an absent
 * property, and lengths are in UTF-8 bytes.
 *
 * @module
 */
import { Buffer } from "node:buffer";
import { z } from "zod";
import { ACTIVITY_SOURCES, ACTIVITY_STATES, MAX_PROMPT_LENGTH, WAITING_KINDS } from "../model/activity.ts";
import { EVENT_KINDS, LIMITS } from "../model/wire.ts";
import { MAX_TOKEN_TTL_MS } from "./access/tokens.ts";
import { WIRE_STATUSES } from "./reply_schemas.ts";

/** The protocol's error message for an unknown `status`. */
export const INVALID_STATUS_MESSAGE = `status must be ${WIRE_STATUSES.join("|")}`;

/** The maximum `payload.gap` of a `log` event. */
const MAX_GAP_BYTES = 2 ** 40;

/** Limits file creation, because each gap starts a new segment file of the run's log. */
const MAX_GAPS_PER_BATCH = 100;

function isWithinByteLimit(text: string, maxBytes: number): boolean {
  return text.length * 3 <= maxBytes || Buffer.byteLength(text) <= maxBytes;
}

/** Creates the schema of a trimmed string. Lone surrogates, which UTF-16 truncation produces, become U+FFFD. */
function createStringSchema(name: string, maxBytes: number, error = `${name} must be a string`): z.ZodString {
  return z.string({ error }).trim().overwrite((value) => value.toWellFormed())
    .refine((value) => isWithinByteLimit(value, maxBytes), `${name} too long`).describe(`At most ${maxBytes} bytes`);
}

/** Creates the schema of a string that equals one of `values` after trimming. */
function createEnumSchema<const T extends string>(values: readonly T[], error: string): z.ZodType<T> {
  return z.string(error).trim().pipe(z.enum(values, error)).meta({ enum: [...values] });
}

const COUNT = z.int().min(0);
/** The random string that identifies the owner of a lease. */
export const LEASE_HOLDER = z.string().min(1).max(256);
const TERMINAL_SIZE = z.object({ cols: z.int().min(1).max(10_000), rows: z.int().min(1).max(10_000) });
const RUN_COMMAND = createStringSchema("run.command", 262_144);
const ACTIVITY = z.object({
  state: createEnumSchema(ACTIVITY_STATES, `run.activity.state must be ${ACTIVITY_STATES.join("|")}`),
  kind: createEnumSchema(WAITING_KINDS, `run.activity.kind must be ${WAITING_KINDS.join("|")}`).nullish(),
  prompt: createStringSchema("run.activity.prompt", 3 * MAX_PROMPT_LENGTH).max(MAX_PROMPT_LENGTH).nullish(),
  source: createEnumSchema(ACTIVITY_SOURCES, `run.activity.source must be ${ACTIVITY_SOURCES.join("|")}`).nullish(),
  since: z.iso.datetime({ offset: true, error: "run.activity.since must be an ISO 8601 time" }).nullish(),
});

const PAYLOAD = z.unknown().optional()
  .refine((value) => isWithinByteLimit(JSON.stringify(value) ?? "", LIMITS.payload), {
    error: "payload too large",
    abort: true,
  })
  .describe(`Any JSON of at most ${LIMITS.payload} bytes`);

const EDITABLE_FIELDS = {
  status: createEnumSchema(WIRE_STATUSES, INVALID_STATUS_MESSAGE).nullish(),
  title: createStringSchema("title", LIMITS.title).nullish(),
  cwd: createStringSchema("cwd", 1024).nullish(),
  terminal: createStringSchema("terminal url", 512).regex(/^$|^https:\/\//, "terminal url must be https").nullish(),
  target: createStringSchema("target", 128).max(0, "target not found in this org").nullish(),
  project: createStringSchema("project", 128).nullish(),
  published: z.boolean().nullish(),
};

/** The body of `POST /sessions`. */
export const REGISTER_REQUEST_SCHEMA = z.object({
  agent: createStringSchema("agent", 128, "agent is required").min(1, "agent is required"),
  ...EDITABLE_FIELDS,
  status: z.preprocess((value) => value === "" ? undefined : value, EDITABLE_FIELDS.status).optional(),
  actor: createStringSchema("actor", 256).nullish(),
  parentSessionId: z.string().trim().nullish(),
  taskWorkflowId: createStringSchema("task workflow/run reference", 256).nullish(),
  taskRunId: createStringSchema("task workflow/run reference", 256).nullish(),
  host: createStringSchema("host", 256).nullish(),
  repo: createStringSchema("repo", 512).nullish(),
  provider: createStringSchema("provider", 64).nullish(),
  account: createStringSchema("account", 256).nullish(),
  room: createStringSchema("room", 256).nullish(),
  channel: createStringSchema("channel", 256).nullish(),
  kind: createStringSchema("kind", 128).nullish(),
  id: z.guid("id must be a UUID").toLowerCase().nullish(),
  lease: z.object({ holder: LEASE_HOLDER, ms: z.int().min(300).max(50_000).nullish() }).nullish(),
  run: z.object({
    name: createStringSchema("run.name", 512).nullish(),
    backend: createStringSchema("run.backend", 32).nullish(),
    group: createStringSchema("run.group", 512).nullish(),
    command: RUN_COMMAND.nullish(),
    terminal: TERMINAL_SIZE.nullish(),
  }).nullish(),
});

/** The body of `PATCH /sessions/{id}`. */
export const PATCH_REQUEST_SCHEMA = z.object({
  ...EDITABLE_FIELDS,
  error: z.string().trim().overwrite((value) => value.slice(0, 2000).toWellFormed()).nullish(),
  holder: LEASE_HOLDER.nullish(),
  run: z.object({
    exitCode: z.int().min(0).max(255).nullish(),
    signal: createStringSchema("run.signal", 32).nullish(),
    reason: createStringSchema("run.reason", 32).nullish(),
    terminal: TERMINAL_SIZE.nullish(),
    attempt: COUNT.nullish(),
    cpuMs: COUNT.nullish(),
    maxRssBytes: COUNT.nullish(),
    activity: ACTIVITY.nullish(),
    title: createStringSchema("run.title", 1024).nullish(),
    command: RUN_COMMAND.nullish(),
  }).nullish(),
});

/** The payload of a `progress` event. */
export const PROGRESS_PAYLOAD_SCHEMA = z.object({
  phase: z.enum(["running", "blocked", "done"], "progress phase must be running|blocked|done"),
  pct: z.int("progress pct must be an integer from 0 to 100").min(0).max(100).optional(),
  activity: createStringSchema("progress activity", 120).optional(),
}, "progress payload must be an object with a phase");

/** When output was written, in milliseconds since the epoch. The maximum is in the year 6429. */
export const EVENT_TIME_SCHEMA = z.int("at must be an integer: milliseconds since the epoch").min(0).max(2 ** 47);

const EVENT_FIELDS = {
  kind: createEnumSchema(EVENT_KINDS, `kind must be ${EVENT_KINDS.join("|")}`),
  payload: PAYLOAD,
  actor: createStringSchema("actor", 256).nullish(),
};
const IDEMPOTENCY_FIELDS = { writer: z.string().min(1).max(128).nullish(), n: COUNT.max(2 ** 52).nullish() };

/** Returns the error message for an invalid `progress` or `log` payload. The registry interprets no other payload. */
function validatePayload({ kind, payload }: { kind: string; payload?: unknown }): string | undefined {
  if (kind === "progress") return PROGRESS_PAYLOAD_SCHEMA.safeParse(payload).error?.issues[0].message;
  if (kind !== "log") return undefined;
  const { raw, gap } = (payload ?? {}) as { raw?: unknown; gap?: unknown };
  if (typeof gap === "number" && gap > MAX_GAP_BYTES) return "payload.gap too large";
  if (typeof raw === "string" && (raw.length % 4 !== 0 || !/^[A-Za-z\d+/]*={0,2}$/.test(raw))) {
    return "payload.raw must be base64";
  }
}

function checkEventPayload(context: z.core.ParsePayload<{ kind: string; payload?: unknown }>): void {
  const message = validatePayload(context.value);
  if (message) context.issues.push({ code: "custom", message, input: context.value, path: ["payload"] });
}

function isGapEvent({ payload }: { payload?: unknown }): boolean {
  return Boolean((payload as { gap?: unknown } | null)?.gap);
}

/** The body of `POST /sessions/{id}/events` with one event. */
export const APPEND_EVENT_REQUEST_SCHEMA = z.object({ ...EVENT_FIELDS, ...IDEMPOTENCY_FIELDS }).check(
  checkEventPayload,
);

/** The body of `POST /sessions/{id}/events` with a batch. */
export const APPEND_BATCH_REQUEST_SCHEMA = z.object({
  events: z.preprocess(
    // Truncation bounds the cost of validating an oversized batch, which still fails the length check.
    (events) => Array.isArray(events) ? events.slice(0, LIMITS.batch + 1) : events,
    z.array(z.object({ ...EVENT_FIELDS, at: EVENT_TIME_SCHEMA.optional() }).check(checkEventPayload))
      .max(LIMITS.batch, `too many events: the limit is ${LIMITS.batch} per batch`)
      .refine(
        (events) => events.filter(isGapEvent).length <= MAX_GAPS_PER_BATCH,
        `too many gaps: the limit is ${MAX_GAPS_PER_BATCH} per batch`,
      ),
  ),
  ...IDEMPOTENCY_FIELDS,
});

/** The body of a control command. */
export const COMMAND_REQUEST_SCHEMA = z.object({
  message: createStringSchema("message", 16_384).nullish(),
  payload: PAYLOAD,
  attempt: COUNT.describe("Refuses the command with 409 unless this is the run's current attempt").nullish(),
});

/** The body of `POST /sessions/{id}/heartbeat`. */
export const HEARTBEAT_REQUEST_SCHEMA = z.object({
  holder: LEASE_HOLDER.nullish(),
  after: COUNT.nullish(),
  waitMs: COUNT.nullish(),
  writer: IDEMPOTENCY_FIELDS.writer.describe("Attaches this writer, so that a stop waits for its last output"),
  result: z.object({
    exitCode: z.int().min(0).max(255).nullable().default(null),
    signal: createStringSchema("result.signal", 32).nullable().default(null),
  }).nullish().describe("Detaches `writer`, with the result of its command"),
});

/** The body of `POST /sandboxes/stop`. */
export const SANDBOX_STOP_REQUEST_SCHEMA = z.object({
  id: createStringSchema("id", 256, "id is required").min(1, "id is required"),
});

/** The body of `POST /sessions/{id}/share` and `POST /sessions/{id}/token`. */
export const CREDENTIAL_REQUEST_SCHEMA = z.object({ ttlMs: z.int().min(1).max(MAX_TOKEN_TTL_MS).nullish() });

/** Creates the schema of query parameter `name`, which must be a non-negative integer. */
export function createIntegerParameter(name: string): z.ZodType<number> {
  return z.string().regex(/^\d{1,15}$/, `${name} must be a non-negative integer`).transform(Number);
}

/** Creates the schema of a query parameter that the protocol ignores unless it is an integer from `min` to `max`. */
export function createLenientIntegerParameter(min: number, max: number): z.ZodType<number | undefined> {
  return z.string().describe(`An integer from ${min} to ${max}. Other values are ignored`)
    .transform((value) => /^\d+$/.test(value) && +value >= min && +value <= max ? +value : undefined).optional();
}

/** The schema of an optional boolean query parameter. */
export const BOOLEAN_PARAMETER = z.stringbool().optional();
