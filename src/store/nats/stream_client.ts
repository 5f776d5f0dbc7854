import { Buffer } from "node:buffer";
import {
  AckPolicy,
  type ApiError,
  DeliverPolicy,
  type JetStreamAccountStats,
  JetStreamApiCodes,
  JetStreamApiError,
  type JetStreamManager,
  type StreamConfig,
  type StreamInfo,
} from "@nats-io/jetstream";
import { createInbox, nanos, type NatsConnection } from "@nats-io/transport-node";
import { createUnavailableError } from "./errors.ts";
import type { RequestTracker } from "./request_tracker.ts";
import { type Capacity, SizeGuard } from "./size_guard.ts";
import type { StreamPublisher } from "./stream_publisher.ts";

/** JetStream requires heartbeats for flow control. They also resume a consumer whose flow control reply was lost. */
const HEARTBEAT_INTERVAL_MS = 5000;

/** The time after which the server deletes a limited consumer that has no subscriber. */
const LIMITED_CONSUMER_TTL_MS = 500;

/** The stored size of a message's headers and framing. */
const MESSAGE_OVERHEAD_BYTES = 160;

/** A message stored in a stream. */
export interface StreamMessage {
  subject: string;
  sequence: number;
  data: Uint8Array;
}

/** Selects the message at `seq`, the first match of `next_by_subj` from `seq`, or the last match of `last_by_subj`. */
export type MessageQuery = { seq: number; next_by_subj?: string } | { last_by_subj: string };

/** The reply to `STREAM.MSG.GET`. `data` is base64. */
interface MessageReply {
  message?: { subject: string; seq: number; data?: string };
  error?: ApiError;
}

/** The per-connection objects that the stream clients share. */
export interface JetStreamContext {
  connection: NatsConnection;
  manager: JetStreamManager;
  publisher: StreamPublisher;
  tracker: RequestTracker;
}

/**
 * The operations on one stream. The stream leader serves every read: direct gets are never used, because a lagging
 * replica may serve them. Server and connection failures reject with an `unavailable` error.
 */
export class StreamClient {
  readonly name: string;
  readonly connection: NatsConnection;
  readonly #manager: JetStreamManager;
  readonly #publisher: StreamPublisher;
  readonly #tracker: RequestTracker;
  readonly #sizeGuard = new SizeGuard(() => this.#fetchCapacity());
  /** Fetches the capacity of the account, which applies if the stream has no `max_bytes`. */
  fetchAccountCapacity?: () => Promise<Capacity | undefined>;

  constructor(name: string, { connection, manager, publisher, tracker }: JetStreamContext) {
    this.name = name;
    this.connection = connection;
    this.#manager = manager;
    this.#publisher = publisher;
    this.#tracker = tracker;
  }

  /** See {@linkcode StreamPublisher.publish}. */
  publish(subject: string, data: string, expectedSequence?: number): Promise<number | undefined> {
    const byteCount = MESSAGE_OVERHEAD_BYTES + subject.length + Buffer.byteLength(data);
    return this.#sizeGuard.guardPublish(byteCount, () => this.#publisher.publish(subject, data, expectedSequence));
  }

  /** Fetches the message that `query` selects, if there is one. */
  async fetchMessage(query: MessageQuery): Promise<StreamMessage | undefined> {
    // The library's `getMessage` sends the same request, but decodes base64 in a JavaScript loop.
    const reply = await this.#tracker.trackRequest(
      this.connection.request(`$JS.API.STREAM.MSG.GET.${this.name}`, JSON.stringify(query), {
        timeout: this.#manager.getOptions().timeout!,
      }),
    );
    const { message, error } = reply.json<MessageReply>();
    if (message) {
      return { subject: message.subject, sequence: message.seq, data: Uint8Array.fromBase64(message.data ?? "") };
    }
    if (error!.err_code !== JetStreamApiCodes.NoMessageFound) throw createUnavailableError(error!.description);
  }

  /** Fetches the stream's configuration and state, or undefined if the stream does not exist. */
  async fetchInfo(): Promise<StreamInfo | undefined> {
    const info = await this.#tracker.trackRequest(
      this.#manager.streams.info(this.name).catch((error) => {
        if (error instanceof JetStreamApiError && error.code === JetStreamApiCodes.StreamNotFound) return undefined;
        throw error;
      }),
    );
    if (info?.cluster && !info.cluster.leader) throw createUnavailableError(`${this.name} has no leader`);
    return info;
  }

  /** Fetches the sequence of the last message that was stored, even if that message has been deleted. */
  async fetchLastSequence(): Promise<number> {
    const info = await this.fetchInfo();
    if (!info) throw createUnavailableError(`${this.name} does not exist`);
    return info.state.last_seq;
  }

  /** Fetches the limits and usage of the stream's account. */
  fetchAccountInfo(): Promise<JetStreamAccountStats> {
    return this.#tracker.trackRequest(this.#manager.getAccountInfo());
  }

  /** Creates the stream. Idempotent for the same `config`. */
  async createStream(config: Partial<StreamConfig>): Promise<void> {
    await this.#tracker.trackRequest(this.#manager.streams.add({ ...config, name: this.name }));
  }

  /**
   * Passes the messages from `startSequence` onward to `onMessage`, through an ephemeral push consumer. Resolves when
   * `signal` aborts, a delivery is lost or the connection closes. Rejects if the consumer cannot be created.
   *
   * @param limits Restricts the consumer to the first `maxMessageCount` messages that match `filter`. The call then
   * also resolves if none does.
   */
  async consumeMessages(
    startSequence: number,
    signal: AbortSignal,
    onMessage: (message: StreamMessage, pendingCount: number) => void,
    limits?: { filter: string; maxMessageCount: number },
  ): Promise<void> {
    const inbox = createInbox();
    const consumer = await this.#manager.jetstream().consumers.getBoundPushConsumer({ deliver_subject: inbox });
    let deliveryCount = 0;
    const messages = await consumer.consume({
      callback: ({ subject, info, data }) => {
        // `stop` is asynchronous, so the callback can still run after an abort or a lost delivery.
        if (signal.aborted || info.deliverySequence !== deliveryCount + 1) return messages.stop();
        deliveryCount++;
        onMessage({ subject, sequence: info.streamSequence, data }, info.pending);
      },
    });
    try {
      if (signal.aborted) return;
      signal.addEventListener("abort", () => messages.stop());
      // The consumer is unnamed, because creating a named one needs a permission that docs/cluster.md does not list.
      const { num_pending, delivered } = await this.#tracker.trackRequest(this.#manager.consumers.add(this.name, {
        deliver_subject: inbox,
        deliver_policy: DeliverPolicy.StartSequence,
        opt_start_seq: startSequence,
        ack_policy: AckPolicy.None,
        flow_control: true,
        idle_heartbeat: nanos(HEARTBEAT_INTERVAL_MS),
        num_replicas: 1,
        mem_storage: true,
        // Nothing is acknowledged, so delivery stops at `max_ack_pending`. A pull consumer needs another permission.
        ...limits && {
          filter_subject: limits.filter,
          ack_policy: AckPolicy.All,
          max_ack_pending: limits.maxMessageCount,
          inactive_threshold: nanos(LIMITED_CONSUMER_TTL_MS),
        },
      }));
      if (!limits || num_pending + delivered.consumer_seq > 0) await messages.closed();
    } finally {
      messages.stop();
    }
  }

  /**
   * Deletes the message at `sequence`, if it exists. Purge by subject is deliberately not offered: after a restart,
   * nats-server 2.9.10 replays it as a purge of the whole stream.
   */
  async deleteMessage(sequence: number): Promise<void> {
    try {
      await this.#tracker.trackRequest(this.#manager.streams.deleteMessage(this.name, sequence, false));
    } catch (error) {
      // The server uses one error code both for an already deleted message and for a failed deletion.
      if (await this.fetchMessage({ seq: sequence })) throw error;
    }
  }

  async #fetchCapacity(): Promise<Capacity | undefined> {
    const info = await this.fetchInfo();
    if (!info || info.config.max_bytes <= 0) return this.fetchAccountCapacity?.();
    return { limitBytes: info.config.max_bytes, usedBytes: info.state.bytes };
  }
}
