import type { NatsConnection } from "@nats-io/transport-node";
import { createUnavailableError, FAILURE_CAUSES, toStoreError } from "./errors.ts";
import { RequestTable } from "./request_table.ts";

/** A timeout of 3 seconds: long enough for a loaded server, short enough that a lost quorum promptly gives a 503. */
const TIMEOUT_TICKS = 12, TICK_INTERVAL_MS = 250;

/**
 * Rejects the pending requests of one connection on timeout, and as soon as the connection drops, whereas the NATS
 * client would wait for their timeouts. Time is counted in timer ticks, so suspending this process causes no timeout.
 */
export class RequestTracker {
  readonly #pendingRequests = new RequestTable<{ reject(error: unknown): void; startTick: number }>();
  #currentTick = 0;

  constructor(connection: NatsConnection) {
    const timer = setInterval(
      () => this.#rejectRequests(FAILURE_CAUSES.timeout, ++this.#currentTick - TIMEOUT_TICKS),
      TICK_INTERVAL_MS,
    );
    this.#monitorConnection(connection).finally(() => {
      clearInterval(timer);
      this.#rejectRequests(FAILURE_CAUSES.closed);
    });
  }

  /** Settles like `request`, with its error passed through {@linkcode toStoreError}, unless it is rejected earlier. */
  trackRequest<T>(request: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const id = this.#pendingRequests.add({ reject, startTick: this.#currentTick });
      request.then((result) => {
        this.#pendingRequests.delete(id);
        resolve(result);
      }, (error) => {
        this.#pendingRequests.delete(id);
        reject(toStoreError(error));
      });
    });
  }

  async #monitorConnection(connection: NatsConnection): Promise<void> {
    for await (const status of connection.status()) {
      if (status.type === "disconnect" || status.type === "reconnecting") {
        this.#rejectRequests(FAILURE_CAUSES.disconnected);
      } else if (status.type === "error" && /permission/i.test(status.error.message)) {
        this.#rejectRequests(FAILURE_CAUSES.permission);
      }
    }
  }

  /** Rejects the requests that started at or before `lastStartTick`. */
  #rejectRequests(cause: string, lastStartTick = Infinity): void {
    for (const [id, { reject, startTick }] of this.#pendingRequests) {
      if (startTick > lastStartTick) return;
      this.#pendingRequests.delete(id);
      reject(createUnavailableError(cause));
    }
  }
}
