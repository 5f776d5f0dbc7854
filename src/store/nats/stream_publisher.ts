import { setImmediate } from "node:timers";
import { type ApiError, JetStreamApiCodes, type PubAck, PubHeaders } from "@nats-io/jetstream";
import { createInbox, headers, type Msg, type NatsConnection, nuid } from "@nats-io/transport-node";
import { sleep } from "../../os/timers.ts";
import { createPublishError, createUnavailableError, FAILURE_CAUSES } from "./errors.ts";
import { RequestTable } from "./request_table.ts";
import type { RequestTracker } from "./request_tracker.ts";

const CONFLICT_CODES: number[] = [
  JetStreamApiCodes.StreamWrongLastSequence,
  JetStreamApiCodes.StreamWrongLastSequenceUnknown,
];

/**
 * Conflicts with a publish that is still being replicated, from NATS 2.11: "duplicate message id is in process" and
 * "expected last sequence per subject temporarily unavailable".
 */
const IN_FLIGHT_CONFLICT_CODES = [10158, 10163];

/** The delay before such a conflict is reported. Until the winner is stored, a retry would only conflict again. */
const IN_FLIGHT_DELAY_MS = 10;

/**
 * Publishes to JetStream. This replaces `JetStreamClient.publish`, which creates a timer and an `Error` per call: with
 * 64 writers of 256 bytes, it raised a registry node's CPU time per append by about a fifth.
 */
export class StreamPublisher {
  readonly #connection: NatsConnection;
  readonly #tracker: RequestTracker;
  readonly #inboxPrefix = `${createInbox()}.`;
  readonly #replyHandlers = new RequestTable<(reply: Msg) => void>();
  readonly #sendQueue: (() => void)[] = [];

  constructor(connection: NatsConnection, tracker: RequestTracker) {
    this.#connection = connection;
    this.#tracker = tracker;
    connection.subscribe(`${this.#inboxPrefix}*`, {
      callback: (error, reply) => {
        if (!error) this.#replyHandlers.get(Number(reply.subject.slice(this.#inboxPrefix.length)))?.(reply);
      },
    });
  }

  /**
   * Stores `data` on `subject` and resolves to its stream sequence. After a rejection it may still be stored.
   *
   * @param expectedSequence If given, the sequence of the subject's last message, or 0 for none. On a mismatch, nothing
   * is stored and the result is undefined.
   */
  async publish(subject: string, data: string, expectedSequence?: number): Promise<number | undefined> {
    const messageHeaders = headers();
    if (expectedSequence !== undefined) {
      messageHeaders.set(PubHeaders.ExpectedLastSubjectSequenceHdr, `${expectedSequence}`);
    }
    // A NATS 2.9 cluster checks a nonzero expected sequence before replication, so concurrent publishes can all pass.
    // It deduplicates by message id after replication, so conflicting publishes share an id. An id also prevents a
    // server from storing a message twice during crash recovery, so every message has one.
    messageHeaders.set(PubHeaders.MsgIdHdr, expectedSequence ? `${expectedSequence}` : nuid.next());

    const { promise: pendingReply, resolve, reject } = Promise.withResolvers<Msg>();
    const requestId = this.#replyHandlers.add(resolve);
    this.#enqueueSend(() => {
      try {
        this.#connection.publish(subject, data, { reply: this.#inboxPrefix + requestId, headers: messageHeaders });
      } catch (error) {
        reject(error);
      }
    });
    try {
      return await parseAcknowledgement(await this.#tracker.trackRequest(pendingReply));
    } finally {
      this.#replyHandlers.delete(requestId);
    }
  }

  /** Batches the publishes of one event loop iteration into one socket write, which the servers replicate together. */
  #enqueueSend(send: () => void): void {
    if (this.#sendQueue.push(send) > 1) return;
    setImmediate(() => {
      for (const queuedSend of this.#sendQueue.splice(0)) queuedSend();
    });
  }
}

/** Returns the stream sequence in `reply`, or undefined if it reports a compare-and-set conflict. */
function parseAcknowledgement(reply: Msg): number | undefined | Promise<undefined> {
  if (reply.data.length === 0) throw createUnavailableError(FAILURE_CAUSES.noResponders);
  const { error, duplicate, seq } = reply.json<PubAck & { error?: ApiError }>();
  if (error && IN_FLIGHT_CONFLICT_CODES.includes(error.err_code)) {
    return sleep(IN_FLIGHT_DELAY_MS).then(() => undefined);
  }
  if (error && !CONFLICT_CODES.includes(error.err_code)) throw createPublishError(error);
  return error || duplicate ? undefined : seq;
}
