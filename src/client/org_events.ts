import type { RunEvent } from "../model/run_event.ts";
import type { RunEventTracker } from "../model/run_event_tracker.ts";
import type { RunReport } from "../model/run_report.ts";
import type { Session } from "../model/wire.ts";
import { readWithReconnect } from "./reconnect.ts";
import type { RegistryClient } from "./registry_client.ts";
import { getHttpStatus } from "./registry_error.ts";
import { parseFrameData, readFrames, type SseFrameStream } from "./sse.ts";

/** After a reconnection, this many of the newest runs are checked for attempts that began and ended in the outage. */
const CATCH_UP_RUN_COUNT = 500;

export interface OrgEventOptions {
  tracker: RunEventTracker;
  toReport(session: Session): RunReport;
  /** Lists runs of any depth, newest first. */
  listRuns(query: { limit: number } | { liveOnly: true }): Promise<RunReport[]>;
  /** Called after the events of each connection's initial listing have been yielded. */
  onCaughtUp?(): void;
  signal?: AbortSignal;
}

/** Opens the feed of the org's session changes. Aborting `signal` closes it. */
export async function openOrgFrames(client: RegistryClient, signal: AbortSignal): Promise<SseFrameStream> {
  return readFrames(await client.openOrgFeed(signal), client.baseUrl);
}

/** Yields the events that `tracker` derives from the org's runs, across reconnections, until `signal` aborts. */
export async function* subscribeOrgEvents(
  client: RegistryClient,
  { tracker, toReport, listRuns, onCaughtUp, signal }: OrgEventOptions,
): AsyncGenerator<RunEvent> {
  for await (const item of readWithReconnect((signal) => openOrgFrames(client, signal), signal)) {
    if (Array.isArray(item)) {
      for (const frame of item) {
        if (frame.event === "session") yield* tracker.update(toReport(parseFrameData(frame).session!));
      }
    } else if (item.connected) {
      // The feed has only the changes from now on.
      const newestRuns = await listRuns({ limit: CATCH_UP_RUN_COUNT }), liveRuns = await listRuns({ liveOnly: true });
      const liveIds = new Set(liveRuns.map(({ id }) => id));
      for (const report of [...newestRuns.reverse(), ...liveRuns.reverse()]) yield* tracker.update(report);
      for (const id of tracker.liveIds.filter((id) => !liveIds.has(id))) {
        const session = await client.getSession(id, { signal }).catch((error) => {
          if (getHttpStatus(error) !== 404) throw error;
        });
        if (!session) tracker.deleteRun(id);
        else yield* tracker.update(toReport(session));
      }
      onCaughtUp?.();
    }
  }
}
