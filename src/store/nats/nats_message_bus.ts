import type { NatsConnection } from "@nats-io/transport-node";
import type { BusAddress, BusHandler, BusResult, MessageBus } from "../message_bus.ts";
import { createUnavailableError, FAILURE_CAUSES, toStoreError } from "./errors.ts";
import { getChannelSubject } from "./subjects.ts";

/** A {@linkcode MessageBus} on core NATS subjects, which no stream captures. */
export class NatsMessageBus implements MessageBus {
  readonly #connection: NatsConnection;

  constructor(connection: NatsConnection) {
    this.#connection = connection;
  }

  async listen({ channel }: BusAddress, handleRequest: BusHandler): Promise<Disposable> {
    using cleanup = new DisposableStack();
    let subscribeError: Error | undefined;
    const subscription = this.#connection.subscribe(getChannelSubject(channel), {
      callback: (error, message) => {
        if (error) subscribeError = error;
        // `respond` throws once the connection is closed, and the sender then times out.
        else handleRequest(message.string()).then((reply) => message.respond(reply)).catch(() => {});
      },
    });
    cleanup.defer(() => subscription.unsubscribe());
    // The server reports a missing permission before it answers the flush.
    await this.#connection.flush().catch(() => {
      throw createUnavailableError(FAILURE_CAUSES.disconnected);
    });
    if (subscribeError) throw toStoreError(subscribeError);
    return cleanup.move();
  }

  async sendRequest({ channel }: BusAddress, request: string, timeout: number): Promise<BusResult> {
    // Replying to the default `_INBOX` subject would need a further publish permission.
    const options = { timeout, noMux: true, reply: getChannelSubject(crypto.randomUUID()) };
    try {
      return { reply: (await this.#connection.request(getChannelSubject(channel), request, options)).string() };
    } catch (error) {
      return { failure: (error as { isNoResponders?(): boolean }).isNoResponders?.() ? "unreachable" : "unanswered" };
    }
  }
}
