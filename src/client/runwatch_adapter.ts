import {
  type AppendRequest,
  type ControlReply,
  type EventDraft,
  type HeartbeatRequest,
  LIMITS,
  type PatchRequest,
} from "../model/wire.ts";
import {
  MAX_EVENT_OUTPUT_BYTES,
  MIN_RAW_OUTPUT_BYTES,
  type OutputDraft,
  toBatches,
  toEventDrafts,
  type UploadItem,
} from "./event_drafts.ts";
import type { RegistryClient } from "./registry_client.ts";
import { isTransient } from "./registry_error.ts";
import { type RetryOptions, retryRequest } from "./retry.ts";
import type { SessionAdapter } from "./session_adapter.ts";

/** An append's timeout is the base plus an increment for each event. A full event takes 300 ms at 1 Mbit/s. */
const APPEND_BASE_TIMEOUT_MS = 3000, APPEND_TIMEOUT_PER_EVENT_MS = 300, MAX_APPEND_TIMEOUT_MS = 30_000;
/** A heartbeat's timeout exceeds its `waitMs` by this margin. */
const HEARTBEAT_TIMEOUT_MARGIN_MS = 5000;

/** A session on a runwatch registry, which supports idempotent batches, leases and long polling. */
export class RunwatchAdapter implements SessionAdapter {
  readonly #client: RegistryClient;
  readonly #sessionId: string;
  /** `#writerId` and an event's number form its idempotency key. */
  readonly #writerId = crypto.randomUUID();
  #nextEventNumber = 1;
  #acceptsBytes = true;

  constructor(client: RegistryClient, sessionId: string) {
    this.#client = client;
    this.#sessionId = sessionId;
  }

  async sendEvents(items: readonly UploadItem[], options: RetryOptions = {}): Promise<void> {
    // The numbers depend only on `items`, so a call that resumes after a rejection repeats its idempotency keys.
    let n = this.#nextEventNumber;
    const events: EventDraft[] = [];
    for (const item of items) {
      if ("kind" in item || item.bytes.length < MIN_RAW_OUTPUT_BYTES) {
        events.push(...toEventDrafts(item));
        continue;
      }
      n = await this.#sendAsJson(events.splice(0), n, options);
      if (!await this.#sendAsBytes(item, n, options)) await this.#sendAsJson(toEventDrafts(item), n, options);
      n += LIMITS.batch;
    }
    this.#nextEventNumber = await this.#sendAsJson(events, n, options);
  }

  pollCommands(request: HeartbeatRequest & { waitMs: number }, options: RetryOptions = {}): Promise<ControlReply> {
    const requestOptions = { signal: options.signal, timeoutMs: request.waitMs + HEARTBEAT_TIMEOUT_MARGIN_MS };
    return retryRequest(() => this.#client.sendHeartbeat(this.#sessionId, request, requestOptions), options);
  }

  closeSession(patch: PatchRequest, options?: RetryOptions & { timeoutMs?: number }): Promise<void> {
    return retryRequest(() => this.#client.updateSession(this.#sessionId, patch, options), options);
  }

  /** Sends `events`, numbered from `n`, and returns the next number. */
  async #sendAsJson(events: EventDraft[], n: number, options: RetryOptions): Promise<number> {
    for (const batch of toBatches(events)) {
      const body: AppendRequest = { events: batch, writer: this.#writerId, n };
      const requestOptions = { signal: options.signal, timeoutMs: getAppendTimeoutMs(batch.length) };
      await retryRequest(() => this.#client.appendEvents(this.#sessionId, body, requestOptions), options);
      n += batch.length;
    }
    return n;
  }

  /**
   * Makes one attempt to send `output` as raw bytes. After a failure the caller sends it as JSON under the same
   * numbers, which needs smaller requests and is accepted by every runwatch registry.
   */
  async #sendAsBytes(output: OutputDraft, n: number, { signal }: RetryOptions): Promise<boolean> {
    if (!this.#acceptsBytes) return false;
    const timeoutMs = getAppendTimeoutMs(output.bytes.length / MAX_EVENT_OUTPUT_BYTES);
    try {
      await this.#client.appendOutput(this.#sessionId, output, { writer: this.#writerId, n }, { signal, timeoutMs });
      return true;
    } catch (error) {
      // The registry does not have the route, or a proxy limits the size of a body.
      if (!isTransient(error) && !signal?.aborted) this.#acceptsBytes = false;
      return false;
    }
  }
}

/** An append is idempotent, so a short timeout is safe and recovers sooner from a stalled connection. */
function getAppendTimeoutMs(eventCount: number): number {
  return Math.min(MAX_APPEND_TIMEOUT_MS, APPEND_BASE_TIMEOUT_MS + APPEND_TIMEOUT_PER_EVENT_MS * Math.ceil(eventCount));
}
