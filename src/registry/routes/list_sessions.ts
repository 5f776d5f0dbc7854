import { Buffer } from "node:buffer";
import { z } from "zod";
import type { Run } from "../../model/run.ts";
import type { RunFilter } from "../../store/store.ts";
import { findAccessibleRun } from "../access/principal.ts";
import { STATUS_PARAMETER, toStatusFilter } from "../overview/status_filter.ts";
import { createUniformShape, LIST_REPLY_SCHEMA } from "../reply_schemas.ts";
import { BOOLEAN_PARAMETER, createLenientIntegerParameter } from "../request_schemas.ts";
import { defineRoute, type Route } from "../route.ts";
import { createSessionListItem, createSessionViews } from "../session_view.ts";

const LABEL_FILTER_NAMES = ["project", "room", "channel", "kind", "host", "agent"] as const;

const STRING_PARAMETER = z.string().max(1024).optional();

const LIST_QUERY_SCHEMA = z.object({
  root: STRING_PARAMETER.describe("Selects the run with this id and its descendants"),
  parent: STRING_PARAMETER.describe("Selects the children of the run with this id"),
  all: BOOLEAN_PARAMETER.describe("Includes child runs. By default only root runs are listed"),
  status: STATUS_PARAMETER,
  q: STRING_PARAMETER.describe("A substring of the name, command, title or host, or 8 or more characters of the id"),
  name: STRING_PARAMETER,
  group: STRING_PARAMETER,
  prefix: STRING_PARAMETER.describe("A prefix of the id"),
  ...createUniformShape(LABEL_FILTER_NAMES, STRING_PARAMETER),
  limit: createLenientIntegerParameter(1, 500),
  after: z.string().overwrite((cursor) => Buffer.from(cursor, "base64url").toString())
    .refine((cursor) => /^\d{1,15}:[\da-f-]{36}$/.test(cursor), "after must be the next value of a list reply")
    .describe("The `next` value of the previous page").optional(),
});

function encodeListCursor({ createdAt, id }: Run): string {
  return Buffer.from(`${createdAt}:${id}`).toString("base64url");
}

/** `GET /sessions`. */
export const LIST_SESSIONS_ROUTE: Route = defineRoute({
  method: "GET",
  path: "/agents/sessions",
  summary: "List runs, newest first",
  additionalAccess: ["read"],
  query: LIST_QUERY_SCHEMA,
  reply: LIST_REPLY_SCHEMA,
  async handleRequest({ registry: { store }, principal, query }) {
    const { root, parent, status, limit = 100 } = query;
    const { org, session } = principal;
    const scopeRunId = root ?? parent;
    const scopeRun = scopeRunId === undefined ? undefined : await findAccessibleRun(store, principal, scopeRunId);
    const idPrefix = query.prefix?.toLowerCase();
    const excludesOnlyAccessibleRun = session && (!session.startsWith(idPrefix ?? "") || (!root && parent));
    if ((scopeRunId !== undefined && !scopeRun) || excludesOnlyAccessibleRun) return { sessions: [], total: 0 };

    const filter: RunFilter = {
      org,
      ...session ? {} : root ? { tree: scopeRun!.id } : parent || !query.all ? { parentId: scopeRun?.id ?? null } : {},
      ...toStatusFilter(status),
      name: query.name,
      group: query.group,
      idPrefix: session ?? idPrefix,
      text: query.q,
      labels: Object.fromEntries(LABEL_FILTER_NAMES.flatMap((name) => query[name] ? [[name, query[name]]] : [])),
    };
    const [createdAt, id] = query.after?.split(":") ?? [];
    const after = id ? { createdAt: Number(createdAt), id } : undefined;
    const runs = await store.listRuns({ ...filter, after, limit: limit + 1 });
    const page = runs.slice(0, limit), hasMore = runs.length > limit;
    return {
      sessions: await createSessionViews(store, page, createSessionListItem),
      total: hasMore || after ? await store.countRuns(filter) : page.length,
      next: hasMore ? encodeListCursor(page.at(-1)!) : undefined,
    };
  },
});
