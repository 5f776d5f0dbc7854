import { z } from "zod";
import { requireAccessibleRun } from "../access/principal.ts";
import { parseFeedCursor } from "../feed/feed_cursor.ts";
import { BOOLEAN_PARAMETER, createIntegerParameter } from "../request_schemas.ts";
import { defineRoute, type Route } from "../route.ts";

const SSE_HEADERS = {
  "Content-Type": "text/event-stream",
  "Cache-Control": "no-cache, no-transform",
  "X-Accel-Buffering": "no",
};

/** `GET /sessions/stream`. */
export const STREAM_ROUTE: Route = defineRoute({
  method: "GET",
  path: "/agents/sessions/stream",
  summary: "Stream the feed of a run and its descendants, or of the whole org",
  additionalAccess: ["read"],
  query: z.object({
    root: z.string().optional(),
    after: z.string().describe("A frame id, a `seq` of the root, or `now`. `Last-Event-ID` overrides it").optional(),
    tail: createIntegerParameter("tail").describe("Without a cursor, start about this many bytes before the end")
      .optional(),
    from: createIntegerParameter("from").describe("Without a cursor, start at the event that contains this offset")
      .optional(),
    events: BOOLEAN_PARAMETER.describe("If 0, `event` frames are omitted"),
  }),
  reply: "text/event-stream",
  async handleRequest({ registry: { store, feeds }, request, principal, query }) {
    const { root = principal.session, after, tail: tailBytes, from: fromOffset, events: includesEvents = true } = query;
    const run = root === undefined ? undefined : await requireAccessibleRun(store, principal, root);
    // A browser reconnects with the original URL, so `Last-Event-ID` is more recent than `after`.
    const cursor = parseFeedCursor(request.getHeader("last-event-id") || after, run !== undefined);
    const body = await feeds.openFeed({ principal, run, cursor, tailBytes, fromOffset, includesEvents });
    return { status: 200, headers: SSE_HEADERS, body };
  },
});
