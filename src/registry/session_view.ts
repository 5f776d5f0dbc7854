import type { z } from "zod";
import { toOutcomeReport, toRunReport } from "../model/run_report.ts";
import { acceptsInput, getOutcome, type Run } from "../model/run.ts";
import { LIMITS, type ProgressReply, type WireStatus } from "../model/wire.ts";
import type { Store } from "../store/store.ts";
import { toBytes, toText } from "../text/bytes.ts";
import { getCompleteCharactersLength } from "../text/escapes.ts";
import { formatOrg } from "./access/tokens.ts";
import { formatWireTime } from "./event_serializer.ts";
import type { SESSION_SCHEMA } from "./reply_schemas.ts";
import { readLastLine } from "./text/last_line.ts";

/** The wire representation of a run. */
export type SessionView = z.infer<typeof SESSION_SCHEMA>;

/** The maximum number of runs that one read of a tree returns. */
export const MAX_TREE_RUNS = 10_000;

/** The maximum size of `lastEvent.preview` and `run.lastLine`. */
const MAX_PREVIEW_BYTES = 240;

/** The number of views created concurrently. A cluster store processes their reads in parallel. */
const MAX_CONCURRENCY = 32;

/** Returns the protocol status of a run, in which `lost` is `error`. */
export function getWireStatus({ state }: Run): WireStatus {
  return state.status === "lost" ? "error" : state.status;
}

/** Returns the protocol's `progress` object for `run`. */
export function getProgress(run: Run): ProgressReply {
  const outcome = getOutcome(run);
  if (!outcome) {
    return { phase: "unknown", ...run.progress, at: run.progress && formatWireTime(run.progress.at), estimated: false };
  }
  const result = outcome.status === "done" ? { pct: 100, phase: "done" } as const : { phase: "error" } as const;
  return { ...result, at: formatWireTime(outcome.endedAt), estimated: false };
}

/** Creates the view of `run`. When it resolves, the store has events for all output that preceded `run.state`. */
export async function createSessionView(store: Store, run: Run): Promise<SessionView> {
  const { eventCount, childCount, lastEventAt, log } = await store.getRunStats(run);
  const { published, backend = run.backend, ...labels } = run.labels;
  const outcome = getOutcome(run);
  const status = getWireStatus(run);
  return {
    id: run.id,
    org: formatOrg(run.org),
    agent: "runwatch",
    status,
    title: run.command ? truncateUtf8(run.command, LIMITS.title) : undefined,
    ...labels,
    parentSessionId: run.parentId ?? undefined,
    rootSessionId: run.rootId,
    cwd: run.cwd ?? undefined,
    published: published ? true : undefined,
    error: outcome?.status === "lost"
      ? `lost: ${outcome.message ?? outcome.reason}`
      : status === "error"
      ? outcome?.message
      : undefined,
    events: eventCount,
    children: childCount,
    startedAt: formatWireTime(run.startedAt),
    createdAt: formatWireTime(run.createdAt),
    updatedAt: formatWireTime(Math.max(run.updatedAt, lastEventAt ?? 0)),
    endedAt: outcome && formatWireTime(outcome.endedAt),
    progress: getProgress(run),
    run: {
      ...toRunReport(run, { ...log, path: null }),
      backend,
      terminal: run.terminal,
      logStart: run.logStart,
      acceptsInput: acceptsInput(run) || undefined,
      earlierSizes: run.earlierSizes,
      history: run.history.map(({ attempt, command, startedAt, logStart, outcome }) => ({
        attempt,
        logStart,
        command,
        status: outcome.status,
        startedAt: new Date(startedAt).toISOString(),
        ...toOutcomeReport(outcome),
      })),
    },
  };
}

/** Creates the view of `run` for lists, which adds `lastEvent` and `run.lastLine`. */
export async function createSessionListItem(store: Store, run: Run): Promise<SessionView> {
  const session = await createSessionView(store, run);
  if (session.events === 0) return session;
  const [{ events: [lastEvent] }, lastLine] = await Promise.all([
    store.readEvents(run.id, session.events - 1, 1),
    readLastLine(store, run, session.run.logBytes),
  ]);
  session.run.lastLine = truncateUtf8(lastLine, MAX_PREVIEW_BYTES) || undefined;
  if (!lastEvent) return session;
  const { seq, kind, actor, json } = lastEvent;
  const preview = json && truncateUtf8(json, MAX_PREVIEW_BYTES);
  return { ...session, lastEvent: { seq, kind, actor, preview, at: formatWireTime(lastEvent.at) } };
}

/** Calls `createView` for each of `runs` with bounded concurrency, and returns the views in the same order. */
export async function createSessionViews(
  store: Store,
  runs: Run[],
  createView = createSessionView,
): Promise<SessionView[]> {
  const sessions: SessionView[] = [];
  for (let index = 0; index < runs.length; index += MAX_CONCURRENCY) {
    sessions.push(
      ...await Promise.all(runs.slice(index, index + MAX_CONCURRENCY).map((run) => createView(store, run))),
    );
  }
  return sessions;
}

/** Truncates `text` at a character boundary to at most `maxBytes` of UTF-8. */
function truncateUtf8(text: string, maxBytes: number): string {
  if (text.length * 3 <= maxBytes) return text;
  return decodeCompleteCharacters(toBytes(text.slice(0, maxBytes)).subarray(0, maxBytes));
}

/** Decodes `bytes` as UTF-8, without an incomplete trailing character. */
function decodeCompleteCharacters(bytes: Uint8Array): string {
  return toText(bytes.subarray(0, getCompleteCharactersLength(bytes)));
}
