import { Buffer } from "node:buffer";
import type { AppendResult, IdempotencyKey } from "../store.ts";
import {
  type BatchHeader,
  type EncodedEvent,
  type EventBatch,
  getStoredBytes,
  mayContainStep,
  type WriterCheckpoint,
} from "./batch.ts";
import type { BatchCache } from "./batch_cache.ts";

/** The number of writer checkpoints kept per run. The least recently used is evicted first. */
export const MAX_WRITERS = 1024;

/** The amortized number of checkpoints in a header. Bounds both header size and the distance to a full snapshot. */
const CHECKPOINTS_PER_BATCH = 8;

/** The typical size of a batch without its events and checkpoints: subject, message headers and batch header. */
const BATCH_OVERHEAD_BYTES = 400;

/** The size of a checkpoint without its writer's name. */
const CHECKPOINT_OVERHEAD_BYTES = 32;

/** The encoded arguments of one `appendEvents` call. */
export interface EncodedAppend {
  events: EncodedEvent[];
  idempotencyKey?: IdempotencyKey;
}

/** The next batch of a log, and the result of each append in it once it is stored. */
export interface BatchPlan {
  header: BatchHeader;
  events: EncodedEvent[];
  results: AppendResult[];
}

const EMPTY_LOG_HEADER: BatchHeader = { seq: [0, 0], bytes: [0, 0], at: 0, prev: 0, first: 0, partial: 0 };

/** Tracks the last header and the writer checkpoints of one log, and computes the next batch from them. */
export class BatchPlanner {
  /** The stream sequence of the log's last batch, or 0 if the log is empty. */
  lastSequence = 0;
  #lastHeader = EMPTY_LOG_HEADER;
  #checkpoints = new Map<string, WriterCheckpoint>();

  /** Records that the batch with `header` is stored at `sequence`. */
  applyBatch(sequence: number, header: BatchHeader): void {
    if (header.partial === 0) this.#checkpoints.clear();
    mergeCheckpoints(this.#checkpoints, header.writers ?? []);
    this.lastSequence = sequence;
    this.#lastHeader = { ...header, writers: undefined };
  }

  /** Applies the batches up to `lastBatch`, reading back to `lastSequence` or to a full checkpoint snapshot. */
  async replayBatches(lastBatch: EventBatch | undefined, cache: BatchCache): Promise<void> {
    if (!lastBatch) return this.applyBatch(0, EMPTY_LOG_HEADER);
    const missedHeaders: [sequence: number, header: BatchHeader][] = [];
    for (let batch: EventBatch | undefined = lastBatch; batch && batch.sequence > this.lastSequence;) {
      missedHeaders.push([batch.sequence, batch.header]);
      if (batch.header.partial === 0 || batch.header.prev === this.lastSequence) break;
      batch = await cache.getBatch(batch.header.prev);
    }
    for (const [sequence, header] of missedHeaders.reverse()) this.applyBatch(sequence, header);
  }

  /** Computes the batch for `appends`, omitting the events that a writer checkpoint shows to be stored. */
  planBatch(appends: readonly EncodedAppend[], now: number): BatchPlan {
    const previous = this.#lastHeader, at = Math.max(now, previous.at);
    const newCheckpoints = new Map<string, WriterCheckpoint>(), events: EncodedEvent[] = [];
    const results = appends.map(({ events: submittedEvents, idempotencyKey: key }): AppendResult => {
      const checkpoint = key && (newCheckpoints.get(key.writer) ?? this.#checkpoints.get(key.writer));
      const newEvents = checkpoint ? submittedEvents.slice(Math.max(checkpoint[1] + 1 - key.n, 0)) : submittedEvents;
      const seq = previous.seq[1] + events.push(...newEvents);
      if (newEvents.length === 0) {
        return { stored: 0, seq, last: { seq: checkpoint?.[2] ?? seq, at: checkpoint?.[3] ?? at } };
      }
      if (key) newCheckpoints.set(key.writer, [key.writer, key.n + submittedEvents.length - 1, seq, at]);
      return { stored: newEvents.length, seq, last: { seq, at } };
    });
    const outputBytes = events.reduce((sum, event) => sum + event.outputBytes, 0);
    const isSnapshot = this.#checkpoints.size <= (previous.partial + 1) * CHECKPOINTS_PER_BATCH;
    const checkpoints = isSnapshot
      ? mergeCheckpoints(new Map(this.#checkpoints), newCheckpoints.values())
      : newCheckpoints;
    let size = getStoredBytes(previous) + BATCH_OVERHEAD_BYTES;
    for (const { line } of events) size += Buffer.byteLength(line);
    for (const writer of checkpoints.keys()) size += writer.length + CHECKPOINT_OVERHEAD_BYTES;
    const header: BatchHeader = {
      seq: [previous.seq[1], previous.seq[1] + events.length],
      bytes: [previous.bytes[1], previous.bytes[1] + outputBytes],
      size,
      at,
      outputAt: outputBytes > 0 ? at : previous.outputAt,
      prev: this.lastSequence,
      first: previous.first || this.lastSequence,
      control: previous.hasControl ? [this.lastSequence, previous.seq[1]] : previous.control,
      hasControl: events.some(({ kind }) => kind === "control") || undefined,
      step: mayContainStep(previous) ? [this.lastSequence, previous.seq[1]] : previous.step,
      hasStep: events.some(({ kind }) => kind === "tool-call") || undefined,
      writers: checkpoints.size > 0 ? [...checkpoints.values()] : undefined,
      partial: isSnapshot ? 0 : previous.partial + 1,
    };
    return { header, events, results };
  }
}

/** Inserts `updates` into the LRU map `checkpoints`, and returns that map. */
function mergeCheckpoints(
  checkpoints: Map<string, WriterCheckpoint>,
  updates: Iterable<WriterCheckpoint>,
): Map<string, WriterCheckpoint> {
  for (const checkpoint of updates) {
    const [writer] = checkpoint;
    checkpoints.delete(writer);
    checkpoints.set(writer, checkpoint);
    if (checkpoints.size > MAX_WRITERS) checkpoints.delete(checkpoints.keys().next().value!);
  }
  return checkpoints;
}
