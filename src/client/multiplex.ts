/**
 * Multiplexes the feeds of many runs on one connection between a browser and a relay, because browsers allow only six
 * HTTP/1.1 connections to an origin.
 *
 * The request is `GET /stream?feeds=JSON`, where JSON is an array of `[root, after, tail]`. In the response, each event
 * name is prefixed with its feed's index, as in `3:event`. A feed's first frame is `open`. If it fails, its last frame
 * is `closed`, whose data is the HTTP status of the equivalent single-feed request, or 502 after a disconnection.
 *
 * @module
 */
import type { FeedQuery } from "./registry_client.ts";
import type { SseFrame } from "./sse.ts";

/** The maximum number of feeds on one connection. It keeps the request within the common proxy limit of 8 KiB. */
export const MAX_FEEDS = 64;

/** Serializes `queries` as the value of the `feeds` parameter. */
export function encodeFeeds(queries: readonly FeedQuery[]): string {
  return JSON.stringify(queries.map(({ root, after, tail }) => [root, after ?? null, tail ?? null]));
}

/** Parses the value of the `feeds` parameter. Returns undefined if `text` is malformed. */
export function decodeFeeds(text: string): FeedQuery[] | undefined {
  try {
    const queries: FeedQuery[] = JSON.parse(text).map(([root, after, tail]: [string, string?, number?]) => ({
      root: root.trim(),
      after: after?.trim(),
      tail: Number.isSafeInteger(tail) ? tail : undefined,
    }));
    return queries.length > 0 && queries.length <= MAX_FEEDS && queries.every(({ root }) => root) ? queries : undefined;
  } catch {
    return undefined;
  }
}

/** Prefixes the event name of `frame` with the feed's `index`. */
export function tagFrame(index: number, frame: SseFrame): SseFrame {
  return { ...frame, event: `${index}:${frame.event}` };
}

/** The inverse of {@linkcode tagFrame}. */
export function untagFrame(frame: SseFrame): [index: number, frame: SseFrame] {
  const [index, event] = (frame.event ?? "").split(":");
  return [parseInt(index), { ...frame, event }];
}
