import { TimeLookup } from "../../control/text/time_lookup.ts";
import type { Run } from "../../model/run.ts";
import type { ScreenReply, WireStep } from "../../model/text_wire.ts";
import type { StoredEvent } from "../../store/store.ts";
import type { Emulator } from "../../terminal/emulator.ts";
import type { Principal } from "../access/principal.ts";
import { HttpError } from "../http_error.ts";
import type { HttpRequest } from "../http_request.ts";
import type { RegistryContext } from "../registry_context.ts";
import { defineRoute, type Route } from "../route.ts";
import { LineIndex } from "../text/line_index.ts";
import { openStoredLog, type StoredLog } from "../text/stored_log.ts";
import { readLines } from "../text/read_lines.ts";
import { searchLines } from "../text/search_lines.ts";
import * as schemas from "../text/text_schemas.ts";

/** Calls `read` with the current log of `run`, within the principal's quota. A client's disconnection is no error. */
async function readLog<T>(
  { registry, principal, run, request }: {
    registry: RegistryContext;
    principal: Principal;
    run: Run;
    request: HttpRequest;
  },
  read: (log: StoredLog, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const { textReads } = registry.quotas;
  textReads.assertBelowLimit(principal);
  textReads.addUsage(principal, 1);
  try {
    return await read(await openStoredLog(registry.store, run), request.signal);
  } catch (error) {
    throw request.signal.aborted || registry.isDraining ? new HttpError(503, "the request was cancelled") : error;
  } finally {
    textReads.addUsage(principal, -1);
  }
}

function updateLineIndex({ lineIndexes }: RegistryContext, run: Run, log: StoredLog): LineIndex {
  const lineIndex = lineIndexes.getValue(run, (signal) => new LineIndex(log, signal));
  lineIndex.indexLog(log);
  return lineIndex;
}

function toScreenReply(emulator: Emulator, { attempt }: Run): ScreenReply {
  const { paint: serialized, size, offset } = emulator.createSnapshot();
  return { text: emulator.getText(), serialized, size, fullScreen: emulator.isAlternateScreen, offset, attempt };
}

function toWireSteps({ seq, json, at, offset }: StoredEvent): WireStep[] {
  const { step, message } = JSON.parse(json ?? "null") ?? {};
  if (typeof step !== "string") return [];
  return [{
    seq,
    step,
    message: typeof message === "string" ? message : "",
    at: new Date(at).toISOString(),
    offset: offset!,
  }];
}

/** The routes that read a run's output as a person saw it. */
export const READ_TEXT_ROUTES: Route[] = [
  defineRoute({
    method: "GET",
    path: "/agents/sessions/:id/lines",
    summary: "Get rendered lines with their styles and times, and the number of lines",
    additionalAccess: ["read"],
    query: schemas.LINES_QUERY_SCHEMA,
    reply: schemas.LINES_REPLY_SCHEMA,
    handleRequest: (context) =>
      readLog(context, async (log, signal) => {
        const { registry, run, query } = context;
        const reply = await readLines(updateLineIndex(registry, run, log), log, query, signal);
        const times = await new TimeLookup((from) => registry.store.readTimeMarks(run, from))
          .getLineTimes(reply.lines.map(({ endOffset }) => endOffset));
        times.forEach((time, index) => reply.lines[index].at = time === null ? null : new Date(time).toISOString());
        return reply;
      }),
  }),
  defineRoute({
    method: "GET",
    path: "/agents/sessions/:id/search",
    summary: "Get a page of the rendered lines that match `q`",
    additionalAccess: ["read"],
    query: schemas.SEARCH_QUERY_SCHEMA,
    reply: schemas.SEARCH_REPLY_SCHEMA,
    handleRequest: (context) =>
      readLog(context, (log, signal) => {
        const { registry, run, query, request } = context;
        // `query.q` is trimmed, but spaces are part of a pattern.
        const q = request.searchParams.get("q");
        if (!q) throw new HttpError(400, "q is required");
        return searchLines(updateLineIndex(registry, run, log), { ...query, q }, signal);
      }),
  }),
  defineRoute({
    method: "GET",
    path: "/agents/sessions/:id/steps",
    summary: "Get a page of a run's steps, each with its log offset",
    additionalAccess: ["read"],
    query: schemas.STEPS_QUERY_SCHEMA,
    reply: schemas.STEPS_REPLY_SCHEMA,
    handleRequest: (context) =>
      readLog(context, async () => {
        const { events, nextSeq } = await context.registry.store.readStepEvents(
          context.run.id,
          context.query.after ?? 0,
        );
        return { steps: events.flatMap(toWireSteps), next: nextSeq ?? null };
      }),
  }),
  defineRoute({
    method: "GET",
    path: "/agents/sessions/:id/screen",
    summary: "Get the current screen, and the log offset from which output continues it",
    additionalAccess: ["read"],
    reply: schemas.SCREEN_REPLY_SCHEMA,
    handleRequest: (context) =>
      readLog(context, async (log, signal) => {
        const { registry: { localRuns, screens }, run } = context;
        if (run.local && localRuns) return toScreenReply(await localRuns.replayScreen(run), run);
        const { ScreenReplay } = await import("../text/screen_replay.ts");
        return screens.getValue(run, () => new ScreenReplay())
          .readScreen(log, signal, (emulator) => toScreenReply(emulator, run));
      }),
  }),
];
