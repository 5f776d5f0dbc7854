import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { FeedFrames } from "../model/wire.ts";
import { createNetworkError, RegistryError } from "./registry_error.ts";

/** One SSE frame, with unparsed `data`. */
export type SseFrame = EventSourceMessage;

/** The frames of one connection, in one array for each network read. An empty array acts as a keep-alive. */
export type SseFrameStream = AsyncIterable<SseFrame[]>;

/** The idle time after which a connection is closed. Registries send a keep-alive at least every 25 seconds. */
const IDLE_TIMEOUT_MS = 60_000;

/**
 * Parses the SSE `response` from `baseUrl`, with back-pressure. An incomplete final frame is discarded.
 *
 * @throws {RegistryError} Kind `network`, if the connection breaks or the request is aborted.
 */
export async function* readFrames(response: Response, baseUrl: string): AsyncGenerator<SseFrame[]> {
  const frames: SseFrame[] = [];
  const parser = createParser({ onEvent: (frame) => frames.push(frame) });
  const decoder = new TextDecoder();
  const reader = response.body!.getReader();
  const cancelBody = () => reader.cancel().catch(() => {});
  try {
    for (;;) {
      // On Deno a cancelled `startTimer` stays allocated until its deadline, which is too costly for every read.
      const idleTimer = setTimeout(cancelBody, IDLE_TIMEOUT_MS);
      const { done, value } = await reader.read().finally(() => clearTimeout(idleTimer));
      if (done) return;
      parser.feed(decoder.decode(value, { stream: true }));
      yield frames.splice(0);
    }
  } catch (error) {
    throw createNetworkError(baseUrl, error);
  } finally {
    cancelBody();
  }
}

/**
 * Parses the `data` of a `session` or `event` frame.
 *
 * @throws {RegistryError} Kind `server`, if `data` is not valid JSON.
 */
export function parseFrameData(frame: SseFrame): Partial<FeedFrames["session"] & FeedFrames["event"]> {
  try {
    return { ...JSON.parse(frame.data) };
  } catch {
    throw new RegistryError("server", `the data of a "${frame.event}" frame in the feed is not valid JSON`);
  }
}

/** Serializes a frame as SSE text. */
export function encodeFrame({ event, id, data }: SseFrame): string {
  return `event: ${event}\n${id ? `id: ${id}\n` : ""}data: ${data.replaceAll("\n", "\ndata: ")}\n\n`;
}
