import { createChildController } from "../../client/child_controller.ts";
import { createRegistryFeed } from "../../client/feed.ts";
import { decodeFeeds, MAX_FEEDS, tagFrame } from "../../client/multiplex.ts";
import type { FeedQuery, RegistryClient } from "../../client/registry_client.ts";
import { encodeFrame, type SseFrame } from "../../client/sse.ts";
import type { TextRouteName } from "../../client/text_client.ts";
import { toBytes } from "../../text/bytes.ts";
import type { ErrorLogger } from "../logger.ts";
import { createEventStreamResponse, createRelayedBody, getResponseStatus, RelayHttpError } from "./responses.ts";

/** The access that a browser requests. Hanzo chat's Stop button sends a `sandbox`, which selects every run in it. */
export type RelayAccess =
  | { action: "watch" | "stop"; session: string; sandbox?: undefined }
  | { action: "stop"; session?: undefined; sandbox: string };

/** Returns a client with the credential that the host grants for `access`. Throws if the host denies it. */
export type Authorize = (access: RelayAccess) => Promise<RegistryClient>;

const MAX_BODY_BYTES = 4096;

const TEXT_PARAMETERS = ["from", "offset", "tail", "limit", "q", "regex", "ignoreCase", "after"];

function getRootParameter(url: URL): string {
  const roots = url.searchParams.getAll("root").map((root) => root.trim());
  if (roots.length !== 1 || roots[0] === "") throw new RelayHttpError(400, "exactly one root is required");
  return roots[0];
}

/** Forwards one run's feed unmodified. */
export async function streamSingleFeed(
  request: Request,
  url: URL,
  authorize: Authorize,
  upstream: AbortController,
): Promise<Response> {
  const root = getRootParameter(url);
  // An EventSource reconnects to its original URL, so `Last-Event-ID` is more recent than `after`.
  const after = request.headers.get("Last-Event-ID") || url.searchParams.get("after") || undefined;
  const tail = url.searchParams.has("tail") ? Number(url.searchParams.get("tail")) : undefined;
  const client = await authorize({ action: "watch", session: root });
  const response = await client.openRunFeed({ root, after, tail }, upstream.signal);
  return createEventStreamResponse(createRelayedBody(response.body!, upstream));
}

/** Forwards the feeds in the `feeds` parameter on one connection, in the format of `client/multiplex.ts`. */
export function streamMultiplexedFeeds(
  url: URL,
  authorize: Authorize,
  upstream: AbortController,
  logError: ErrorLogger,
): Response {
  const queries = decodeFeeds(url.searchParams.get("feeds")!);
  if (!queries) throw new RelayHttpError(400, `feeds must list 1 to ${MAX_FEEDS} runs`);
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  const writer = writable.getWriter();
  const writeText = (text: string) => writer.write(toBytes(text || ": ping\n\n")).catch(() => upstream.abort());

  async function forwardFeed(query: FeedQuery, index: number): Promise<void> {
    const sendFrames = (frames: SseFrame[]) =>
      writeText(frames.map((frame) => encodeFrame(tagFrame(index, frame))).join(""));
    const connection = createChildController(upstream.signal);
    let status = 502;
    try {
      const openFeed = createRegistryFeed(await authorize({ action: "watch", session: query.root }));
      const stream = await openFeed(query, connection.signal);
      await sendFrames([{ event: "open", data: "{}" }]);
      for await (const frames of stream) {
        await sendFrames(frames);
        if (frames.some(({ event }) => event === "end")) return;
      }
    } catch (error) {
      status = getResponseStatus(error, connection.signal, logError);
    } finally {
      connection.abort();
    }
    await sendFrames([{ event: "closed", data: String(status) }]);
  }

  writeText(": stream open\n\n");
  Promise.all(queries.map(forwardFeed)).then(() => writer.close()).catch(() => {});
  return createEventStreamResponse(createRelayedBody(readable, upstream));
}

/** Forwards a run's complete output as an attachment, with headers that prevent a browser from rendering it. */
export async function downloadLog(url: URL, authorize: Authorize, upstream: AbortController): Promise<Response> {
  const session = getRootParameter(url);
  const client = await authorize({ action: "watch", session });
  const { body } = await client.openLog(session, { signal: upstream.signal });
  return new Response(body, {
    headers: {
      "Content-Type": "application/octet-stream",
      "Content-Disposition": "attachment",
      "X-Content-Type-Options": "nosniff",
      "Cache-Control": "no-store",
    },
  });
}

/** Forwards a request for a run's rendered lines, matches, steps or screen. */
export async function readText(
  route: TextRouteName,
  url: URL,
  authorize: Authorize,
  { signal }: AbortController,
): Promise<Response> {
  const session = getRootParameter(url);
  const client = await authorize({ action: "watch", session });
  // The host may have parameters of its own, such as a credential.
  const query = Object.fromEntries([...url.searchParams].filter(([name]) => TEXT_PARAMETERS.includes(name)));
  return Response.json(await client.text.requestRoute(session, route, query, { signal }), {
    headers: { "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store" },
  });
}

/** Stops one session, or every live session in a sandbox. */
export async function stopRuns(request: Request, url: URL, authorize: Authorize): Promise<Response> {
  // Prevents CSRF: a cross-origin request with a JSON content type needs a successful CORS preflight.
  if (request.headers.has("Origin") && !/^application\/json\b/i.test(request.headers.get("Content-Type") ?? "")) {
    throw new RelayHttpError(415, "the body must be sent as application/json");
  }
  const body = await readJsonBody(request.clone());
  const [session, sandbox] = [body?.session ?? url.searchParams.get("root"), body?.sandbox]
    .map((id) => typeof id === "string" ? id.trim() : "");
  if (session) {
    const client = await authorize({ action: "stop", session });
    const attempt = typeof body?.attempt === "number" ? body.attempt : undefined;
    return Response.json({ ok: true, stopped: await client.stopSession(session, undefined, { attempt }) ? 1 : 0 });
  }
  if (!sandbox) throw new RelayHttpError(400, "a session or a sandbox is required");
  const client = await authorize({ action: "stop", sandbox });
  return Response.json({ ok: true, stopped: await client.stopSandbox(sandbox) });
}

/** Parses the body of `request`. It is read before authorization, so its size is limited to `MAX_BODY_BYTES`. */
async function readJsonBody(request: Request): Promise<Record<string, unknown> | undefined> {
  let byteCount = 0;
  const sizeLimiter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      if ((byteCount += chunk.length) > MAX_BODY_BYTES) throw new RangeError();
      controller.enqueue(chunk);
    },
  });
  try {
    const text = await new Response(request.body?.pipeThrough(sizeLimiter, { preventCancel: true })).text();
    return text === "" ? undefined : JSON.parse(text);
  } catch {
    throw new RelayHttpError(400, `the body must be JSON of at most ${MAX_BODY_BYTES} bytes`);
  }
}
