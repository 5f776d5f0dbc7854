/**
 * Support for a Hanzo registry, which implements the session protocol without runwatch's extensions: it has no batches,
 * idempotency keys, leases or long polling, and its feed has no snapshot, cursor or `end` frame.
 *
 * @module
 */
import { fromOutputPayload } from "../model/output_payload.ts";
import type { ControlReply, EventDraft, PatchRequest } from "../model/wire.ts";
import { createOutputEvents, toEventDrafts, type UploadItem } from "./event_drafts.ts";
import type { RegistryClient, SessionDetail } from "./registry_client.ts";
import { getHttpStatus, isTransient } from "./registry_error.ts";
import { type RetryOptions, retryRequest } from "./retry.ts";
import type { SessionAdapter, SessionReference } from "./session_adapter.ts";
import { parseFrameData, type SseFrame, type SseFrameStream } from "./sse.ts";

/** A session on a Hanzo registry. */
export class HanzoAdapter implements SessionAdapter {
  readonly #client: RegistryClient;
  readonly #sessionId: string;
  /** The highest `seq` that the registry is known to have assigned. */
  #lastSeq: number;
  /** The argument of the latest `sendEvents` call, unless it succeeded, and its events that are not acknowledged. */
  #upload: { items: readonly UploadItem[]; events: EventDraft[] } | undefined;
  /** True if the registry may have stored an event without acknowledging it. */
  #isUncertain = false;

  constructor(client: RegistryClient, session: SessionReference) {
    this.#client = client;
    this.#sessionId = session.id;
    this.#lastSeq = session.events ?? 0;
  }

  async sendEvents(items: readonly UploadItem[], options: RetryOptions = {}): Promise<void> {
    if (this.#upload?.items !== items) this.#upload = { items, events: items.flatMap(toEventDrafts) };
    for (const { events } = this.#upload; events.length > 0;) {
      events.splice(0, 1, ...await this.#sendEvent(events[0], options));
    }
    this.#upload = undefined;
  }

  pollCommands({ after }: { after: number }, options?: RetryOptions): Promise<Partial<ControlReply> | undefined> {
    return retryRequest(() => this.#client.getControlCommands(this.#sessionId, after, options), options);
  }

  async closeSession({ status }: PatchRequest, options?: RetryOptions & { timeoutMs?: number }): Promise<void> {
    try {
      await retryRequest(() => this.#client.updateSession(this.#sessionId, { status }, options), options);
    } catch (error) {
      // Only the newest Hanzo versions accept the status `stopped`.
      if (status !== "stopped" || getHttpStatus(error) !== 400) throw error;
      await this.closeSession({ status: "error" }, options);
    }
  }

  /** Sends `event`, and returns the events to send in its place if it is rejected. */
  async #sendEvent(event: EventDraft, options: RetryOptions): Promise<EventDraft[]> {
    const { signal } = options;
    try {
      await retryRequest(async () => {
        if (this.#isUncertain && await this.#isStored(event, signal)) return;
        this.#isUncertain = true;
        const storedEvent = await this.#client.appendEvent(this.#sessionId, event, { signal });
        this.#lastSeq = storedEvent?.seq ?? this.#lastSeq + 1;
      }, options);
      this.#isUncertain = false;
      return [];
    } catch (error) {
      // Hanzo's credential scanner rejects an event with 422. Replace that event with a gap and continue.
      const rejectedOutput = getHttpStatus(error) === 422 && fromOutputPayload(event.payload);
      if (!(rejectedOutput instanceof Uint8Array)) throw error;
      this.#isUncertain = false;
      return createOutputEvents({ gap: rejectedOutput.length }, false);
    }
  }

  /**
   * Returns whether a failed append stored `event`, in which case a retry would duplicate it. `recentEvents` contains
   * only the session's first events. Beyond those, any new event that is not a control command is assumed to be `event`.
   */
  async #isStored(event: EventDraft, signal: AbortSignal | undefined): Promise<boolean> {
    const knownSeq = this.#lastSeq;
    const detail = await this.#client.getSession(this.#sessionId, { signal }).catch(rethrowIfTransient);
    const currentSeq = detail?.events ?? knownSeq, newEventCount = currentSeq - knownSeq;
    const newEvents = detail?.recentEvents?.filter(({ seq }) => seq > knownSeq) ?? [];
    let isStored = newEvents.some(({ payload }) => getPayloadKey(payload) === getPayloadKey(event.payload));
    if (!isStored && newEvents.length < newEventCount) {
      const { commands = [] } =
        await this.#client.getControlCommands(this.#sessionId, knownSeq, { signal }).catch(rethrowIfTransient) ?? {};
      isStored = commands.filter(({ seq }) => seq <= currentSeq).length < newEventCount;
    }
    this.#lastSeq = currentSeq;
    return isStored;
  }
}

function rethrowIfTransient(error: unknown): undefined {
  if (isTransient(error)) throw error;
}

/** Returns a string that is equal for payloads with the same `step` and `message`. */
function getPayloadKey(payload: unknown): string {
  return JSON.stringify(payload, ["step", "message"]);
}

/**
 * Converts a Hanzo feed, which may not replay stored events, to a runwatch feed that starts at the cursor `after`.
 * `detail` supplies the initial state and some stored events, the root session's `seq` is the cursor, and a `missed`
 * frame marks events that cannot be retrieved.
 */
export async function* adaptHanzoFeed(
  liveFrames: SseFrameStream,
  detail: SessionDetail,
  after = "0",
): AsyncGenerator<SseFrame[]> {
  const { recentEvents = [], ...root } = detail;
  let lastSeq = after === "now" ? root.events : Number(after) || 0;
  const skipToSeq = (seq: number): SseFrame[] =>
    seq > lastSeq ? [{ event: "missed", id: String(lastSeq = seq), data: "{}" }] : [];
  const adaptFrame = (frame: SseFrame): SseFrame[] => {
    const { session, event } = parseFrameData(frame);
    if (session?.id === root.id && session.endedAt && session.status !== "paused") {
      return [...skipToSeq(session.events), frame, { event: "end", data: "{}" }];
    }
    if (event?.sessionId !== root.id) return [{ ...frame, id: undefined }];
    return event.seq > lastSeq ? [...skipToSeq(event.seq - 1), { ...frame, id: String(lastSeq = event.seq) }] : [];
  };
  yield [
    ...recentEvents.map((event) => ({ event: "event", data: JSON.stringify({ event }) })),
    { event: "session", data: JSON.stringify({ session: root }) },
  ].flatMap(adaptFrame);
  for await (const frames of liveFrames) yield frames.flatMap(adaptFrame);
}
