import { z } from "zod";
import { attachWriter, detachWriter } from "../../model/attached_writers.ts";
import { isLive, STATUSES } from "../../model/run.ts";
import { createAccessDeniedError } from "../access/principal.ts";
import { readControlCommands, sendControlCommand } from "../control_commands.ts";
import { serializeEvent } from "../event_serializer.ts";
import { createSessionNotFoundError, HttpError } from "../http_error.ts";
import { serializeObject } from "../json_text.ts";
import { pollOnChange } from "../poll_on_change.ts";
import { COMMAND_REPLY_SCHEMA, CONTROL_REPLY_SCHEMA, SANDBOX_STOP_REPLY_SCHEMA } from "../reply_schemas.ts";
import {
  COMMAND_REQUEST_SCHEMA,
  createLenientIntegerParameter,
  HEARTBEAT_REQUEST_SCHEMA,
  SANDBOX_STOP_REQUEST_SCHEMA,
} from "../request_schemas.ts";
import { defineRoute, type Route } from "../route.ts";
import { renewLease } from "../run_updates.ts";
import { getWireStatus, MAX_TREE_RUNS } from "../session_view.ts";

/** The maximum duration of a long poll. It is below the idle timeout of common proxies. */
const MAX_POLL_MS = 25_000;

function createCommandRoute(command: string): Route {
  return defineRoute({
    method: "POST",
    path: `/agents/sessions/:id/${command}`,
    summary: command === "stop" ? "Stop a run" : `Send the \`${command}\` command to a run's owner`,
    body: COMMAND_REQUEST_SCHEMA,
    reply: COMMAND_REPLY_SCHEMA,
    async handleRequest({ registry, principal, run, body }) {
      const message = body.message || undefined, payload = body.payload ?? undefined;
      if (command === "message" && !message && payload === undefined) {
        throw new HttpError(400, "message requires a 'message' or 'payload'");
      }
      if (!isLive(run.state.status)) {
        throw new HttpError(409, `session is ${getWireStatus(run)}; cannot ${command} a finished session`);
      }
      if ((body.attempt ?? run.attempt) !== run.attempt) {
        throw new HttpError(409, `cannot ${command} attempt ${body.attempt}: the current attempt is ${run.attempt}`);
      }
      const event = await sendControlCommand(registry, principal, run, { command, message, payload });
      return serializeObject({ command, event: serializeEvent(event), forwarded: false });
    },
  });
}

/** The routes that send and poll control commands. */
export const CONTROL_ROUTES: Route[] = [
  ...["pause", "resume", "stop", "message"].map(createCommandRoute),
  defineRoute({
    method: "GET",
    path: "/agents/sessions/:id/control",
    summary: "List the commands whose `seq` is greater than `after`",
    additionalAccess: ["read", "narrate"],
    query: z.object({ after: createLenientIntegerParameter(0, Number.MAX_SAFE_INTEGER) }),
    reply: CONTROL_REPLY_SCHEMA,
    handleRequest: ({ registry, run, query }) => readControlCommands(registry.store, run.id, query.after ?? 0),
  }),
  defineRoute({
    method: "POST",
    path: "/agents/sessions/:id/heartbeat",
    summary: "Renew a lease, and wait for a command whose `seq` is greater than `after`",
    additionalAccess: ["narrate"],
    body: HEARTBEAT_REQUEST_SCHEMA,
    reply: CONTROL_REPLY_SCHEMA,
    async handleRequest({ registry, principal, run, body }) {
      const { store } = registry;
      const { holder, writer, result } = body, afterSeq = body.after ?? 0;
      if (holder && principal.access === "narrate") throw createAccessDeniedError(principal);
      if (holder && renewLease(run, holder) !== run) {
        const updatedRun = await store.updateRun(run.id, (run) => renewLease(run, holder));
        if (!updatedRun) throw createSessionNotFoundError();
      }
      if (writer && result) await store.updateRun(run.id, (run) => detachWriter(run, writer, result, Date.now()));
      else if (writer && attachWriter(run, writer) !== run) {
        await store.updateRun(run.id, (run) => attachWriter(run, writer));
      }
      // The poll must end early enough for the holder's next heartbeat to precede the lease's expiry.
      const timeoutMs = Math.min(body.waitMs ?? 0, MAX_POLL_MS, holder && run.lease ? run.lease.ms / 3 : Infinity);
      const reply = await pollOnChange(registry, run, "control", timeoutMs, async () => {
        const reply = await readControlCommands(store, run.id, afterSeq);
        return reply.commands.length > 0 ? reply : undefined;
      });
      return reply ?? { commands: [], cursor: afterSeq };
    },
  }),
  defineRoute({
    method: "POST",
    path: "/sandboxes/stop",
    summary: "Stop the live runs whose `host` equals `id`",
    body: SANDBOX_STOP_REQUEST_SCHEMA,
    reply: SANDBOX_STOP_REPLY_SCHEMA,
    async handleRequest({ registry, principal, body }) {
      const query = { org: principal.org, statuses: STATUSES.live, labels: { host: body.id }, limit: MAX_TREE_RUNS };
      const runs = (await registry.store.listRuns(query)).filter((run) => !run.local);
      await Promise.all(runs.map((run) => sendControlCommand(registry, principal, run, { command: "stop" })));
      return { stopped: runs.length };
    },
  }),
];
