import { z } from "zod";
import type { EventDraft } from "../../model/wire.ts";
import { createAccessDeniedError } from "../access/principal.ts";
import { serializeEvent } from "../event_serializer.ts";
import { createSessionNotFoundError, HttpError } from "../http_error.ts";
import { AUDIT_EVENT_TYPE } from "../input/input_audit.ts";
import { APPEND_REPLY_SCHEMA, EVENT_SCHEMA } from "../reply_schemas.ts";
import {
  APPEND_BATCH_REQUEST_SCHEMA,
  APPEND_EVENT_REQUEST_SCHEMA,
  PROGRESS_PAYLOAD_SCHEMA,
} from "../request_schemas.ts";
import { defineRoute, type Route } from "../route.ts";
import { applyProgress } from "../run_updates.ts";

type AppendBody = z.infer<typeof APPEND_EVENT_REQUEST_SCHEMA | typeof APPEND_BATCH_REQUEST_SCHEMA>;

function selectSchema(body: object): z.ZodType<AppendBody> {
  return "events" in body ? APPEND_BATCH_REQUEST_SCHEMA : APPEND_EVENT_REQUEST_SCHEMA;
}

const BODY_SCHEMAS: z.ZodType<AppendBody>[] = [APPEND_EVENT_REQUEST_SCHEMA, APPEND_BATCH_REQUEST_SCHEMA];

/** `POST /sessions/{id}/events`. */
export const APPEND_EVENTS_ROUTE: Route = defineRoute({
  method: "POST",
  path: "/agents/sessions/:id/events",
  summary: "Append one event, or a batch of events atomically",
  additionalAccess: ["narrate"],
  body: { oneOf: BODY_SCHEMAS, selectSchema },
  reply: z.union([EVENT_SCHEMA, APPEND_REPLY_SCHEMA]),
  status: 201,
  async handleRequest({ registry: { store, storageLimits, metrics }, principal, run, body }) {
    const { writer, n } = body;
    if ((writer == null) !== (n == null)) throw new HttpError(400, "writer and n must both be set or both be absent");
    const drafts = ("events" in body ? body.events : [body]).map((event): EventDraft => {
      const { kind, payload, actor } = event;
      if (kind === "control" && principal.access === "narrate") throw createAccessDeniedError(principal);
      if ((payload as { type?: unknown } | null)?.type === AUDIT_EVENT_TYPE) {
        throw new HttpError(400, `payload.type "${AUDIT_EVENT_TYPE}" is reserved for the registry's own events`);
      }
      if (kind === "log" && run.local) {
        throw new HttpError(409, "session belongs to a local supervisor; cannot append log events");
      }
      // Without a lease, event times decide when the run expires, so they come from the registry's clock.
      const at = kind === "log" && run.lease && "at" in event ? event.at as number : undefined;
      return { kind, payload, actor: actor || principal.actor, at };
    });
    await storageLimits.admitEvents(run, drafts);
    const appendResult = await store.appendEvents(run.id, drafts, writer == null ? undefined : { writer, n: n! });
    if (!appendResult) throw createSessionNotFoundError();
    const { stored, seq, last } = appendResult;
    metrics.appendedEventCount += stored;

    const progressEvent = stored > 0 && drafts.findLast(({ kind }) => kind === "progress");
    if (progressEvent) {
      const progress = { ...PROGRESS_PAYLOAD_SCHEMA.parse(progressEvent.payload), at: last.at };
      await store.updateRun(run.id, (run) => applyProgress(run, progress));
    }
    if ("events" in body) return { stored, seq };
    const [{ kind, actor, payload }] = drafts;
    return serializeEvent({ runId: run.id, seq: last.seq, kind, actor, json: JSON.stringify(payload), at: last.at });
  },
});
