import type { OverviewQuery, OverviewReply } from "../../model/overview_wire.ts";
import type { Session } from "../../model/wire.ts";
import { createChildController } from "../../client/child_controller.ts";
import { openOrgFrames } from "../../client/org_events.ts";
import { readWithReconnect } from "../../client/reconnect.ts";
import type { RegistryClient } from "../../client/registry_client.ts";
import type { RegistryError } from "../../client/registry_error.ts";
import { retryRequest } from "../../client/retry.ts";
import { parseFrameData, type SseFrame } from "../../client/sse.ts";
import { sleep } from "../../os/timers.ts";
import { acquireFeedSlot } from "../feed_slots.ts";

/** Minimum interval between page loads, regardless of the rate of changes. */
const MIN_RELOAD_INTERVAL_MS = 400;

/** The interval is also at least this multiple of the last load's duration, which bounds the load on the registry. */
const RELOAD_INTERVAL_FACTOR = 3, MAX_RELOAD_INTERVAL_MS = 3000;

export interface RunListListener {
  onPage(page: OverviewReply): void;
  /** Called when a load has failed and will be retried. */
  onLoadFailure(error: RegistryError): void;
  /** Called when any run changes, including one that is not on the current page. */
  onSessionChange(session: Session): void;
  onConnectionChange(connected: boolean): void;
  /** Called with a non-retryable error. */
  onError(error: unknown): void;
}

/** Returns the part of a session's state that determines its position in the list. */
function getSortState({ run }: Session): string {
  return `${run?.status} ${run?.activity?.state === "waiting"}`;
}

/**
 * Keeps one page of runs up to date. The org's feed supplies changes to individual runs, and the page is reloaded
 * whenever the set of runs on it or their order may have changed.
 */
export class LiveRunList {
  readonly #client: RegistryClient;
  readonly #listener: RunListListener;
  readonly #signal: AbortSignal;
  /** Sessions received from the feed since the current load began. They are at least as recent as its response. */
  readonly #updatedSessions = new Map<string, Session>();
  /** The last `getSortState` of each live run in the feed, to distinguish its changes from new output. */
  readonly #sortStates = new Map<string, string>();
  #invalidated = Promise.withResolvers<void>();
  #loadController: AbortController | undefined;

  constructor(client: RegistryClient, listener: RunListListener, signal: AbortSignal) {
    this.#client = client;
    this.#listener = listener;
    this.#signal = signal;
    this.#subscribeToFeed().catch((error) => signal.aborted || listener.onError(error));
  }

  /** Loads the page that `query` selects after `delayMs`, and keeps it up to date. */
  selectPage(query: OverviewQuery, delayMs = 0): void {
    this.#loadController?.abort();
    const { signal } = this.#loadController = createChildController(this.#signal);
    sleep(delayMs, signal).then(() => this.#reloadOnChange(query, signal))
      .catch((error) => signal.aborted || this.#listener.onError(error));
  }

  async #reloadOnChange(query: OverviewQuery, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const { promise: invalidated } = this.#invalidated = Promise.withResolvers();
      let startTime = 0;
      const page = await retryRequest(() => {
        startTime = performance.now();
        this.#updatedSessions.clear();
        return this.#client.getOverview(query, { signal });
      }, { signal, onRetry: (error) => this.#listener.onLoadFailure(error) });
      signal.throwIfAborted();
      const backoffMs = Math.min(RELOAD_INTERVAL_FACTOR * (performance.now() - startTime), MAX_RELOAD_INTERVAL_MS);
      query = { ...query, anchor: page.anchor, offset: 0 };
      this.#listener.onPage(page);
      for (const session of this.#updatedSessions.values()) this.#listener.onSessionChange(session);
      await Promise.all([invalidated, sleep(Math.max(MIN_RELOAD_INTERVAL_MS, backoffMs), signal)]);
    }
  }

  async #subscribeToFeed(): Promise<void> {
    while (!this.#signal.aborted) {
      const slot = await acquireFeedSlot(this.#signal);
      try {
        for await (const item of readWithReconnect((signal) => openOrgFrames(this.#client, signal), slot.signal)) {
          if (Array.isArray(item)) {
            item.forEach((frame) => this.#handleFrame(frame));
            continue;
          }
          this.#listener.onConnectionChange(item.connected);
          this.#updatedSessions.clear();
          this.#sortStates.clear();
          this.#invalidated.resolve();
          if (item.connected) slot.markConnected();
        }
      } finally {
        slot.release();
      }
    }
  }

  #handleFrame(frame: SseFrame): void {
    if (frame.event === "deleted") return this.#invalidated.resolve();
    const session = frame.event === "session" ? parseFrameData(frame).session : undefined;
    if (!session) return;
    if (this.#sortStates.get(session.id) !== getSortState(session)) this.#invalidated.resolve();
    if (session.endedAt) this.#sortStates.delete(session.id);
    else this.#sortStates.set(session.id, getSortState(session));
    this.#updatedSessions.set(session.id, session);
    this.#listener.onSessionChange(session);
  }
}
