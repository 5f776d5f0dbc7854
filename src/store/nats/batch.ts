/**
 * The stored form of events. A batch is one message on a run's log subject: a {@linkcode BatchHeader} as one line of
 * JSON, followed by one line per event. Each batch is published with the previous batch as the subject's expected last
 * message, which keeps `seq` gapless.
 *
 * In this directory, `seq` numbers the events of a run, and `sequence` numbers the messages of a stream.
 *
 * @module
 */
import { Buffer } from "node:buffer";
import { LINE_FEED, toText } from "../../text/bytes.ts";
import { fromOutputPayload } from "../../model/output_payload.ts";
import type { EventDraft, EventKind } from "../../model/wire.ts";
import type { StoredEvent } from "../store.ts";
import type { StreamMessage } from "./stream_client.ts";
import { parseRunId } from "./subjects.ts";

/** An event's position is `batch.sequence * MAX_BATCH_EVENTS + indexInBatch`, so this value is part of format 1. */
export const MAX_BATCH_EVENTS = 1024;

/** A writer's highest stored `n`, with the `seq` and timestamp of that event. Used to deduplicate retries. */
export type WriterCheckpoint = [writer: string, n: number, seq: number, timestamp: number];

/** A message that holds some of the events of an oversized batch. */
export type PartReference = [sequence: number, eventCount: number, outputBytes: number];

/** The state of a run's log as of one batch. The keys are format 1. A stream sequence of 0 means "none". */
export interface BatchHeader {
  /** The run's last `seq` before and after the batch. */
  seq: [before: number, after: number];
  /** The size of the run's output before and after the batch. */
  bytes: [before: number, after: number];
  /** The approximate stored size of the run's events after the batch. If absent, the size of the output is used. */
  size?: number;
  /** The timestamp of the events in the batch that have none of their own. */
  at: number;
  /** The timestamp of the run's latest output. */
  outputAt?: number;
  /** The stream sequence of the run's previous batch. */
  prev: number;
  /** The stream sequence of the run's first batch, or 0 in the first batch itself. */
  first: number;
  /** The latest earlier batch that contains a `control` event. */
  control?: [sequence: number, lastSeq: number];
  hasControl?: true;
  /** The latest earlier batch that may contain a `tool-call` event. If absent, this and any earlier batch may. */
  step?: [sequence: number, lastSeq: number];
  hasStep?: true;
  /** The checkpoints of all the run's writers if `partial` is 0, otherwise only of this batch's writers. */
  writers?: WriterCheckpoint[];
  /** The number of batches since the last one whose `writers` was a full snapshot. */
  partial: number;
  /** If set, the events are in these messages, and the batch has only its header. */
  parts?: PartReference[];
}

/** A log message with its header parsed. */
export interface EventBatch extends StreamMessage {
  header: BatchHeader;
}

/** An event serialized as one line of a batch. */
export interface EncodedEvent {
  line: string;
  outputBytes: number;
  kind: EventKind;
}

/** Encodes `[kind, outputBytes, actor, at?]`, a tab and the payload. JSON text contains no literal tab or line feed. */
export function encodeEvent({ kind, actor, payload, at }: EventDraft): EncodedEvent {
  const output = kind === "log" ? fromOutputPayload(payload, Buffer.from) : undefined;
  const outputBytes = output instanceof Uint8Array ? output.length : output?.gap;
  const metadata = JSON.stringify([kind, outputBytes ?? null, actor ?? null, ...at === undefined ? [] : [at]]);
  return {
    line: `${metadata}\t${JSON.stringify(payload) ?? ""}\n`,
    outputBytes: outputBytes ?? 0,
    kind,
  };
}

/** Returns the approximate stored size of the log that ends with the batch that has `header`. */
export function getStoredBytes(header: BatchHeader): number {
  return header.size ?? header.bytes[1];
}

/** Returns false if the batch with `header` is known to contain no `tool-call` event. */
export function mayContainStep({ step, hasStep }: BatchHeader): boolean {
  return hasStep ?? step === undefined;
}

/** Parses the header of `message` and memoizes it on that object. */
export function parseBatch(message: StreamMessage & { header?: BatchHeader }): EventBatch {
  message.header ??= JSON.parse(toText(message.data.subarray(0, message.data.indexOf(LINE_FEED))));
  return message as EventBatch;
}

/** Returns the event lines that follow the header of `batch`. */
export function getInlineLines({ data }: EventBatch): Uint8Array {
  return data.subarray(data.indexOf(LINE_FEED) + 1);
}

/** Decodes consecutive `lines` of `batch`. `index` and `offset` are the first line's batch index and output offset. */
export function decodeEvents(batch: EventBatch, lines: Uint8Array, index: number, offset: number): StoredEvent[] {
  const runId = parseRunId(batch.subject);
  return toText(lines).split("\n").slice(0, -1).map((line) => {
    const tabIndex = line.indexOf("\t");
    const [kind, outputBytes, actor, at = batch.header.at]: [EventKind, number | null, string | null, number?] = JSON
      .parse(line.slice(0, tabIndex));
    const position = batch.sequence * MAX_BATCH_EVENTS + index;
    const event: StoredEvent = { runId, seq: batch.header.seq[0] + ++index, position, kind, at };
    if (actor !== null) event.actor = actor;
    if (tabIndex + 1 < line.length) event.json = line.slice(tabIndex + 1);
    if (outputBytes !== null) event.offset = offset;
    offset += outputBytes ?? 0;
    return event;
  });
}
