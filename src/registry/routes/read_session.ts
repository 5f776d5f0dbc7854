import { z } from "zod";
import type { Run } from "../../model/run.ts";
import type { WireEvent } from "../../model/wire.ts";
import { LogReader } from "../../store/log_reader.ts";
import type { Store } from "../../store/store.ts";
import { serializeEvent } from "../event_serializer.ts";
import { type JsonText, serializeArray, serializeObject } from "../json_text.ts";
import { EVENTS_REPLY_SCHEMA, PROGRESS_SCHEMA, SESSION_DETAIL_SCHEMA, TREE_REPLY_SCHEMA } from "../reply_schemas.ts";
import { createIntegerParameter, createLenientIntegerParameter } from "../request_schemas.ts";
import { defineRoute, type Route } from "../route.ts";
import { createSessionView, createSessionViews, getProgress, MAX_TREE_RUNS } from "../session_view.ts";

/** A page of events is truncated once its JSON exceeds this length. 50 events of the maximum size always fit. */
const MAX_PAGE_LENGTH = 16 * 1024 * 1024;

const PAGINATION_SCHEMA = z.object({
  after: createIntegerParameter("after").optional(),
  limit: createLenientIntegerParameter(1, 1000),
});

type SerializedTree = JsonText<z.infer<typeof TREE_REPLY_SCHEMA>>;

/** Reads up to `limit` events whose `seq` is greater than `afterSeq`. `next` is set if the page is full. */
async function readEventPage(
  store: Store,
  runId: string,
  afterSeq: number,
  limit: number,
): Promise<{ events: JsonText<WireEvent[]>; next?: number }> {
  const events: JsonText<WireEvent>[] = [];
  let hasMore = true, pageLength = 0;
  while (hasMore && events.length < limit && pageLength < MAX_PAGE_LENGTH) {
    const storePage = await store.readEvents(runId, afterSeq, limit - events.length);
    for (const event of storePage.events.map(serializeEvent)) {
      events.push(event);
      pageLength += event.text.length;
    }
    afterSeq = storePage.events.at(-1)?.seq ?? afterSeq;
    hasMore = storePage.hasMore;
  }
  return { events: serializeArray(events), next: hasMore || events.length === limit ? afterSeq : undefined };
}

/** Serializes the tree of `rootRun` iteratively, leaves first, because its depth may exceed the call stack's. */
async function serializeTree(store: Store, rootRun: Run, runs: Run[]): Promise<SerializedTree> {
  const childrenByParentId = Map.groupBy(runs.toSorted((a, b) => a.createdAt - b.createdAt), (run) => run.parentId);
  const breadthFirstRuns = [rootRun];
  for (const run of breadthFirstRuns) breadthFirstRuns.push(...childrenByParentId.get(run.id) ?? []);
  const nodesById = new Map<string, SerializedTree>();
  for (const session of (await createSessionViews(store, breadthFirstRuns)).reverse()) {
    const childNodes = childrenByParentId.get(session.id)?.map(({ id }) => nodesById.get(id)!);
    nodesById.set(session.id, serializeObject({ session, children: childNodes ? serializeArray(childNodes) : null }));
  }
  return nodesById.get(rootRun.id)!;
}

/** The routes that read one run. For a single-run credential, the replies omit the run's children. */
export const READ_SESSION_ROUTES: Route[] = [
  defineRoute({
    method: "GET",
    path: "/agents/sessions/:id",
    summary: "Get a run, its children, and its latest events or those whose `seq` is greater than `after`",
    additionalAccess: ["read", "narrate"],
    query: PAGINATION_SCHEMA,
    reply: SESSION_DETAIL_SCHEMA,
    async handleRequest({ registry: { store }, principal, run, query }) {
      if (principal.access === "narrate") {
        // An append-only credential may read the run's status, but not its content.
        const { progress: _progress, activity: _activity, terminalTitle: _title, group: _group, ...runFields } = run;
        const redactedFields = { name: null, command: null, cwd: null, labels: {}, history: [] };
        const session = await createSessionView(store, { ...runFields, ...redactedFields } as Run);
        return { ...session, childSessions: [], recentEvents: [] };
      }
      const { after, limit = after === undefined ? 50 : 200 } = query;
      const session = await createSessionView(store, run);
      const includesChildren = !principal.session && session.children > 0;
      const children = includesChildren ? await store.listRuns({ parentId: run.id, limit: 100 }) : [];
      const page = await readEventPage(store, run.id, after ?? Math.max(0, session.events - limit), limit);
      return serializeObject({
        ...session,
        childSessions: await createSessionViews(store, children),
        recentEvents: page.events,
        next: after === undefined ? undefined : page.next,
      });
    },
  }),
  defineRoute({
    method: "GET",
    path: "/agents/sessions/:id/events",
    summary: "Get a page of a run's events",
    additionalAccess: ["read"],
    query: PAGINATION_SCHEMA,
    reply: EVENTS_REPLY_SCHEMA,
    handleRequest: async ({ registry: { store }, run, query: { after = 0, limit = 200 } }) =>
      serializeObject(await readEventPage(store, run.id, after, limit)),
  }),
  defineRoute({
    method: "GET",
    path: "/agents/sessions/:id/tree",
    summary: "Get a run and its descendants",
    additionalAccess: ["read"],
    reply: TREE_REPLY_SCHEMA,
    handleRequest: async ({ registry: { store }, principal, run }) =>
      serializeTree(store, run, principal.session ? [] : await store.listRuns({ tree: run.id, limit: MAX_TREE_RUNS })),
  }),
  defineRoute({
    method: "GET",
    path: "/agents/sessions/:id/progress",
    summary: "Get a run's latest progress report",
    additionalAccess: ["read"],
    reply: PROGRESS_SCHEMA,
    handleRequest: ({ run }) => Promise.resolve(getProgress(run)),
  }),
  defineRoute({
    method: "GET",
    path: "/agents/sessions/:id/log",
    summary: "Download a run's output bytes, with a marker line for each gap",
    additionalAccess: ["read"],
    query: z.object({
      from: createIntegerParameter("from").describe("The start offset").optional(),
      tail: createIntegerParameter("tail").describe("The maximum number of bytes, counted from the end").optional(),
    }),
    reply: "application/octet-stream",
    async handleRequest({ registry: { store, feeds }, principal, run, query: { from = 0, tail = Infinity } }) {
      const endOffset = (await store.getRunStats(run)).log.bytes;
      const startOffset = Math.min(endOffset, Math.max(from, endOffset - tail));
      const chunks = new LogReader(store, run.id).readWithGapMarkers(startOffset, endOffset);
      const headers = {
        "Content-Type": "application/octet-stream",
        "Content-Disposition": `attachment; filename="${run.id}.log"`,
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
        "X-Log-Start": String(startOffset),
        "X-Log-End": String(endOffset),
      };
      return { status: 200, headers, body: feeds.openDownload(principal, chunks) };
    },
  }),
];
