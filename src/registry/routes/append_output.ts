import { z } from "zod";
import { createSessionNotFoundError, HttpError } from "../http_error.ts";
import { APPEND_REPLY_SCHEMA } from "../reply_schemas.ts";
import { BOOLEAN_PARAMETER, createIntegerParameter, EVENT_TIME_SCHEMA } from "../request_schemas.ts";
import { defineRoute, type Route } from "../route.ts";

/** `POST /sessions/{id}/log`. */
export const APPEND_OUTPUT_ROUTE: Route = defineRoute({
  method: "POST",
  path: "/agents/sessions/:id/log",
  summary: "Append output as raw bytes, atomically",
  additionalAccess: ["narrate"],
  body: "application/octet-stream",
  query: z.object({
    writer: z.string().max(128).describe("With n, makes the request idempotent").optional(),
    n: createIntegerParameter("n").describe("The first of the 1,000 event numbers that the request uses").optional(),
    terminal: BOOLEAN_PARAMETER.describe("Whether the output was written to a terminal"),
    at: createIntegerParameter("at").pipe(EVENT_TIME_SCHEMA).describe(
      "When the output was written, in epoch milliseconds",
    ).optional(),
  }),
  reply: APPEND_REPLY_SCHEMA,
  status: 201,
  async handleRequest(
    { registry: { store, storageLimits, metrics }, principal, run, body, query: { writer, n, terminal, at } },
  ) {
    if ((writer === undefined) !== (n === undefined)) {
      throw new HttpError(400, "writer and n must both be set or both be absent");
    }
    if (run.local) throw new HttpError(409, "session belongs to a local supervisor; cannot append output");
    const draft = {
      bytes: body as Uint8Array,
      isTerminal: terminal ?? false,
      at: run.lease && at,
      actor: principal.actor,
    };
    await storageLimits.admitBytes(run, draft.bytes.length);
    const appendResult = await store.appendOutput(run.id, draft, writer ? { writer, n: n! } : undefined);
    if (!appendResult) throw createSessionNotFoundError();
    const { stored, seq } = appendResult;
    metrics.appendedEventCount += stored;
    return { stored, seq };
  },
});
