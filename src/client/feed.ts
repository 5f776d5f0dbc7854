import { completesWithinTimeout } from "../os/timers.ts";
import { adaptHanzoFeed } from "./hanzo_adapter.ts";
import type { FeedQuery, RegistryClient } from "./registry_client.ts";
import { parseFrameData, readFrames, type SseFrame, type SseFrameStream } from "./sse.ts";

/** Opens one connection to a run's feed, whose last frame is `end` if the run has ended. Aborting `signal` closes it. */
export type OpenFeed = (query: FeedQuery, signal: AbortSignal) => Promise<SseFrameStream>;

/** A runwatch feed starts with a `session` frame. After this timeout, `getSession` identifies the registry instead. */
const FIRST_FRAME_TIMEOUT_MS = 1000;

/** Returns the function that opens feeds on the registry of `client`. A Hanzo feed is converted to runwatch's format. */
export function createRegistryFeed(client: RegistryClient): OpenFeed {
  return async (query, signal) => {
    const frames = readFrames(await client.openRunFeed(query, signal), client.baseUrl);
    const firstFrames = readFirstFrames(frames);
    const [firstFrame] = await completesWithinTimeout(firstFrames, FIRST_FRAME_TIMEOUT_MS) ? await firstFrames : [];
    const allFrames = (async function* () {
      yield await firstFrames;
      yield* frames;
    })();
    if (firstFrame?.event === "session" && parseFrameData(firstFrame).session?.run) return allFrames;
    const detail = await client.getSession(query.root, { signal });
    return detail.run ? allFrames : adaptHanzoFeed(allFrames, detail, query.after);
  };
}

/** Returns the first non-empty array from `frames`, or an empty array if the stream ends first. */
async function readFirstFrames(frames: AsyncIterator<SseFrame[]>): Promise<SseFrame[]> {
  for (;;) {
    const { done, value } = await frames.next();
    if (done || value.length > 0) return value ?? [];
  }
}
