import { isLive, type Run } from "../../model/run.ts";
import { findAccessibleRun, type Principal } from "../access/principal.ts";
import { computeSha256 } from "../access/tokens.ts";
import { DEFAULT_STOP_TIMEOUT_MS } from "../../model/stop_timeout.ts";
import { sendControlCommand } from "../control_commands.ts";
import { createSessionNotFoundError, HttpError } from "../http_error.ts";
import { pollOnChange } from "../poll_on_change.ts";
import type { RegistryContext } from "../registry_context.ts";
import { DELETE_REPLY_SCHEMA, SESSION_SCHEMA } from "../reply_schemas.ts";
import { PATCH_REQUEST_SCHEMA, REGISTER_REQUEST_SCHEMA } from "../request_schemas.ts";
import { defineRoute, type Route } from "../route.ts";
import { applyPatch, assertApiRun, createRunFromRequest } from "../run_updates.ts";
import { createSessionView, MAX_TREE_RUNS } from "../session_view.ts";

/** The time that a DELETE request waits for a lease holder to close its run after the `stop` command. */
const HOLDER_STOP_TIMEOUT_MS = 2000;

/** Derives a UUID to replace an `id` that another owner uses. It is deterministic, so that retries are idempotent. */
function deriveAlternateId({ id, org, lease }: Run): string {
  return computeSha256(JSON.stringify([id, org, lease?.holder]))
    .replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
}

async function stopRunBeforeDelete(registry: RegistryContext, principal: Principal, run: Run): Promise<void> {
  if (run.local) return void await registry.localRuns?.stopRun(run, DEFAULT_STOP_TIMEOUT_MS);
  if (!isLive(run.state.status)) return;
  try {
    await sendControlCommand(registry, principal, run, { command: "stop" });
  } catch (error) {
    // A store that is too full for the command must still delete the run. The owner's next request gets 404.
    if (HttpError.fromError(error)) return;
    throw error;
  }
  await pollOnChange(registry, run, "row", HOLDER_STOP_TIMEOUT_MS, async () => {
    const currentRun = await registry.store.getRun(run.id);
    return currentRun && isLive(currentRun.state.status) ? undefined : true;
  });
}

/** The routes that create, update and delete a run. */
export const WRITE_SESSION_ROUTES: Route[] = [
  defineRoute({
    method: "POST",
    path: "/agents/sessions",
    summary: "Register a run",
    body: REGISTER_REQUEST_SCHEMA,
    reply: SESSION_SCHEMA,
    status: 201,
    async handleRequest({ registry: { store, storageLimits, idleLimits }, principal, body }) {
      const parent = body.parentSessionId ? await findAccessibleRun(store, principal, body.parentSessionId) : undefined;
      if (body.parentSessionId && !parent) throw new HttpError(400, "parentSessionId not found in this org");
      await storageLimits.admitRecord(principal.org, body);
      for (let id = body.id ?? crypto.randomUUID();;) {
        const newRun = createRunFromRequest(id, body, principal, idleLimits, parent);
        const storedRun = await store.createRun(newRun);
        // A supervisor that forwards to the registry of its own state directory receives its existing run.
        if (storedRun.org === principal.org && (storedRun.local || storedRun.lease?.holder === newRun.lease?.holder)) {
          return createSessionView(store, storedRun);
        }
        id = deriveAlternateId(newRun);
      }
    },
  }),
  defineRoute({
    method: "PATCH",
    path: "/agents/sessions/:id",
    summary: "Update a run's status or labels",
    body: PATCH_REQUEST_SCHEMA,
    reply: SESSION_SCHEMA,
    async handleRequest({ registry: { store, storageLimits }, run, body }) {
      assertApiRun(run);
      const isNewAttempt = (body.run?.attempt ?? 0) > run.attempt;
      if (isNewAttempt) await storageLimits.admitRecord(run.org, { ...body, previousCommand: run.command });
      const logBytes = isNewAttempt || body.run?.terminal ? (await store.getRunStats(run)).log.bytes : 0;
      const updatedRun = await store.updateRun(run.id, (run) => applyPatch(run, body, logBytes));
      if (!updatedRun) throw createSessionNotFoundError();
      return createSessionView(store, updatedRun);
    },
  }),
  defineRoute({
    method: "DELETE",
    path: "/agents/sessions/:id",
    summary: "Stop and delete a run and its descendants",
    reply: DELETE_REPLY_SCHEMA,
    async handleRequest({ registry, principal, run: { id } }) {
      const { store, localRuns } = registry;
      for (let runs; (runs = await store.listRuns({ tree: id, limit: MAX_TREE_RUNS })).length > 0;) {
        await Promise.all(runs.map((run) => stopRunBeforeDelete(registry, principal, run)));
        // Deletes the newest run first and run `id` last, so that an interrupted request can be retried.
        for (const run of runs.toSorted((a, b) => Number(a.id === id) - Number(b.id === id))) {
          if (run.local && localRuns) await localRuns.removeRun(await store.getRun(run.id) ?? run);
          else await store.deleteRun(run.id);
          registry.storageLimits.invalidateUsage(run);
        }
      }
      return { deleted: true as const, id };
    },
  }),
];
