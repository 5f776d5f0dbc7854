import { z } from "zod";
import type { OverviewReply } from "../../model/overview_wire.ts";
import type { RunFilter } from "../../store/store.ts";
import { findAccessibleRun } from "../access/principal.ts";
import { readNestedRuns } from "../overview/read_nested_runs.ts";
import { type Anchor, countSection, readSectionPage } from "../overview/read_page.ts";
import { createFlatSections, createTreeSections } from "../overview/sections.ts";
import { STATUS_PARAMETER, toStatusFilter } from "../overview/status_filter.ts";
import { SESSION_SCHEMA } from "../reply_schemas.ts";
import { createLenientIntegerParameter } from "../request_schemas.ts";
import { defineRoute, type Route } from "../route.ts";
import { createSessionListItem, createSessionViews } from "../session_view.ts";

const COUNT = z.int().min(0);

const OVERVIEW_QUERY_SCHEMA = z.object({
  status: STATUS_PARAMETER.describe("Here `running` excludes the runs that are waiting for input"),
  q: z.string().max(1024).optional().describe("As in the list of runs"),
  root: z.string().max(1024).optional().describe("Selects the run with this id and its descendants"),
  anchor: z.string().regex(/^\d:\d{1,15}:[\da-f-]{36}$/, "anchor must be the anchor value of an overview reply")
    .optional().describe("The `anchor` of an earlier reply"),
  offset: z.string().regex(/^-?\d{1,9}$/, "offset must be an integer").optional()
    .describe("The index of the first entry, relative to `anchor`"),
  limit: createLenientIntegerParameter(1, 100),
});

const OVERVIEW_REPLY_SCHEMA = z.object({
  entries: z.array(z.object({
    session: SESSION_SCHEMA,
    nested: z.object({ sessions: z.array(SESSION_SCHEMA), total: COUNT, waiting: COUNT, failed: COUNT }).optional(),
  })),
  offset: COUNT,
  total: COUNT,
  anchor: z.string().optional(),
  counts: z.object({ waiting: COUNT, running: COUNT, failed: COUNT }),
  totalWaiting: COUNT,
}) satisfies z.ZodType<OverviewReply>;

function parseAnchor(text: string): Anchor {
  const [sectionIndex, createdAt, id] = text.split(":");
  return { sectionIndex: Number(sectionIndex), createdAt: Number(createdAt), id };
}

/** The overview's statuses are disjoint, so that each count is the number of rows that its filter selects. */
function toDisjointStatusFilter(status: z.infer<typeof STATUS_PARAMETER>): RunFilter {
  return { ...toStatusFilter(status), ...(status === "running" || status === "paused") && { isWaiting: false } };
}

/** `GET /sessions/overview`. */
export const READ_OVERVIEW_ROUTE: Route = defineRoute({
  method: "GET",
  path: "/agents/sessions/overview",
  summary: "List waiting runs, then other live runs, then the rest, with their nested runs and counts",
  additionalAccess: ["read"],
  query: OVERVIEW_QUERY_SCHEMA,
  reply: OVERVIEW_REPLY_SCHEMA,
  async handleRequest({ registry: { store }, principal, query: { status, q, root, anchor, offset, limit = 50 } }) {
    const { org, session } = principal;
    const accessible: RunFilter = { org, ids: session ? [session] : undefined };
    const rootRun = root === undefined ? undefined : await findAccessibleRun(store, principal, root);
    const scope: RunFilter = { ...accessible, text: q, ...root && (rootRun ? { tree: rootRun.id } : { ids: [] }) };
    const isFlat = Boolean(status ?? q ?? root ?? session);
    const sections = isFlat
      ? createFlatSections({ ...scope, ...toDisjointStatusFilter(status) })
      : await createTreeSections(store, org);
    const page = await readSectionPage(store, sections, {
      anchor: anchor ? parseAnchor(anchor) : undefined,
      offset: Number(offset ?? 0),
      limit,
    });
    const [waiting, running, failed] = await Promise.all(
      (["waiting", "running", "error"] as const)
        .map((name) => countSection(store, { ...scope, ...toDisjointStatusFilter(name) })),
    );
    const sessions = await createSessionViews(store, page.runs, createSessionListItem);
    return {
      entries: await Promise.all(sessions.map(async (view, index) => ({
        session: view,
        nested: !isFlat && view.children > 0 ? await readNestedRuns(store, page.runs[index]) : undefined,
      }))),
      offset: page.offset,
      total: page.total,
      anchor: page.anchor && `${page.anchor.sectionIndex}:${page.anchor.createdAt}:${page.anchor.id}`,
      counts: { waiting, running, failed },
      totalWaiting: q ?? root ? await store.countRuns({ ...accessible, ...toStatusFilter("waiting") }) : waiting,
    };
  },
});
