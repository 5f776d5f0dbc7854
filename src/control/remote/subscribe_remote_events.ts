import { subscribeOrgEvents } from "../../client/org_events.ts";
import type { RegistryClient } from "../../client/registry_client.ts";
import type { RunEvent } from "../../model/run_event.ts";
import { RunEventTracker } from "../../model/run_event_tracker.ts";
import type { RunClient, SubscribeEventsOptions } from "../run_client.ts";
import { toRunSession, toSessionReport } from "./registry_session.ts";

/** Implements `RunClient.subscribeEvents` for a registry. */
export async function* subscribeRemoteEvents(
  client: RegistryClient,
  runClient: RunClient,
  { signal, ...filter }: SubscribeEventsOptions,
): AsyncGenerator<RunEvent> {
  yield* subscribeOrgEvents(client, {
    tracker: new RunEventTracker(filter, filter.since ?? Date.now()),
    toReport: (session) => toSessionReport(toRunSession(session, client.baseUrl)),
    listRuns: async (query) => (await runClient.listRuns({ ...query, signal })).runs,
    signal,
  });
  signal?.throwIfAborted();
}
