import { z } from "zod";
import { createIntegerParameter } from "../request_schemas.ts";
import { defineRoute, type Route } from "../route.ts";

/** `GET /sessions/{id}/times`. */
export const READ_TIMES_ROUTE: Route = defineRoute({
  method: "GET",
  path: "/agents/sessions/:id/times",
  summary: "Get when output was written, as `[offset, epoch milliseconds]` from the mark that covers offset `from` on",
  additionalAccess: ["read"],
  query: z.object({ from: createIntegerParameter("from").optional() }),
  reply: z.object({ marks: z.array(z.tuple([z.int(), z.int()])), next: z.int().optional() }),
  handleRequest: ({ registry: { store }, run, query }) => store.readTimeMarks(run, query.from ?? 0),
});
