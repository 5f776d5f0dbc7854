import type { StoredEvent } from "../../store/store.ts";
import { HttpError } from "../http_error.ts";

/** The start of a feed: after a `seq` of the root run, after a store position, or after the last stored event. */
export type FeedCursor = { seq: number } | { position: number } | "now";

/** Formats a store `position` as an SSE id. */
export function formatPositionId(position: number): string {
  return `p${position}`;
}

/** Returns the SSE id of an event. The protocol requires the `seq` for events of `rootRunId`. */
export function getFrameId({ runId, seq, position }: StoredEvent, rootRunId?: string): string | number {
  return runId === rootRunId ? seq : formatPositionId(position);
}

/**
 * Parses the `after` query parameter or the `Last-Event-ID` header.
 *
 * @throws {HttpError} 400, if `text` is malformed, or if it is a `seq` and `hasRoot` is false.
 */
export function parseFeedCursor(text: string | undefined, hasRoot: boolean): FeedCursor | undefined {
  if (text === undefined || text === "now") return text;
  const [, positionPrefix, digits] = /^(p?)(\d{1,16})$/.exec(text) ?? [];
  const value = Number(digits);
  if (!Number.isSafeInteger(value)) throw new HttpError(400, 'after must be a frame id, a seq or "now"');
  if (positionPrefix || value === 0) return { position: value };
  if (!hasRoot) throw new HttpError(400, `after=${value} is a seq, which requires the root parameter`);
  return { seq: value };
}
