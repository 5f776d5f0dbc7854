import { toOutputPayload } from "../model/output_payload.ts";
import { type EventDraft, LIMITS } from "../model/wire.ts";
import { toBytes } from "../text/bytes.ts";
import { getCompletePrefixLength } from "../text/escapes.ts";
import type { OutputChunk } from "../text/output_chunk.ts";

/** The maximum output in one event. Typical text of this size fits `LIMITS.payload`; any bytes fit at a quarter of it. */
export const MAX_EVENT_OUTPUT_BYTES = 32 * 1024;

/** Output of this size is sent and stored as raw bytes. Less is cheaper as events, which share a request and an fsync. */
export const MIN_RAW_OUTPUT_BYTES = 128 * 1024;

/** Output that is not yet split into `log` events. */
export interface OutputDraft {
  /** At most `LIMITS.output` bytes, which end on a character boundary unless the output does. */
  bytes: Uint8Array;
  isTerminal: boolean;
  /** When the output was written, in milliseconds since the epoch. */
  at?: number;
  actor?: string;
}

/** An event or a range of output to append. */
export type UploadItem = EventDraft | OutputDraft;

/** The part of `LIMITS.body` that is reserved for the fields around `events`. */
const ENVELOPE_BYTES = 1024;

/** Limits in UTF-16 code units. JSON needs at most six bytes for each, so a step always fits `LIMITS.payload`. */
const MAX_STEP_NAME_LENGTH = 128, MAX_STEP_MESSAGE_LENGTH = 8192;

function getJsonByteLength(value: unknown): number {
  return toBytes(JSON.stringify(value)).length;
}

/** Truncates `text` to at most `maxLength` UTF-16 code units, without splitting a surrogate pair. */
export function truncateText(text: string, maxLength: number): string {
  return text.slice(0, maxLength).replace(/[\ud800-\udbff]$/, "");
}

/**
 * Splits `output` into `log` events that each fit `LIMITS.payload`, never inside a character or an escape sequence.
 * The caller must buffer an incomplete character at the end of `output`.
 */
export function createOutputEvents(
  output: OutputChunk,
  isTerminal: boolean,
  maxChunkBytes: number = MAX_EVENT_OUTPUT_BYTES,
): EventDraft[] {
  if (!(output instanceof Uint8Array)) return [{ kind: "log", payload: toOutputPayload(output, isTerminal) }];
  const events: EventDraft[] = [];
  for (let offset = 0; offset < output.length;) {
    let chunk = output.subarray(offset, offset + maxChunkBytes);
    if (offset + maxChunkBytes < output.length) chunk = chunk.subarray(0, getCompletePrefixLength(chunk));
    const payload = toOutputPayload(chunk, isTerminal);
    if (getJsonByteLength(payload) <= LIMITS.payload) events.push({ kind: "log", payload });
    else events.push(...createOutputEvents(chunk, isTerminal, maxChunkBytes / 4));
    offset += chunk.length;
  }
  return events;
}

/** Returns the events that `item` is stored as. Output yields fewer than `LIMITS.batch`, and always the same ones. */
export function toEventDrafts(item: UploadItem): EventDraft[] {
  if ("kind" in item) return [item];
  const { bytes, isTerminal, ...fields } = item;
  return createOutputEvents(bytes, isTerminal).map((event) => ({ ...event, ...fields }));
}

/** Creates a lifecycle event, such as the step `exit` with the message `exit 0`. Both strings are truncated to fit. */
export function createStepEvent(step: string, message?: string): EventDraft {
  const payload = {
    step: truncateText(step, MAX_STEP_NAME_LENGTH),
    ...message && { message: truncateText(message, MAX_STEP_MESSAGE_LENGTH) },
  };
  return { kind: "tool-call", payload };
}

/** Groups `events`, in order, into batches that each fit `LIMITS.batch` and `LIMITS.body`. */
export function toBatches(events: readonly EventDraft[]): EventDraft[][] {
  const batches: EventDraft[][] = [];
  let remainingBytes = 0;
  for (const event of events) {
    const eventBytes = getJsonByteLength(event) + 1;
    if (eventBytes > remainingBytes || batches.at(-1)!.length === LIMITS.batch) {
      batches.push([]);
      remainingBytes = LIMITS.body - ENVELOPE_BYTES;
    }
    batches.at(-1)!.push(event);
    remainingBytes -= eventBytes;
  }
  return batches;
}
