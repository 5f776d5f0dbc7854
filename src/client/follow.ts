import { createRegistryFeed } from "./feed.ts";
import { readWithReconnect } from "./reconnect.ts";
import { RegistryClient, type RegistryOptions } from "./registry_client.ts";
import { RegistryError } from "./registry_error.ts";
import type { RelayAddress } from "./relay_client.ts";
import { createRelayFeed } from "./relay_feed.ts";
import { toUpdate, type Update } from "./update.ts";

/** Options of {@linkcode follow}: the address of a registry or a relay, the run, and the start position. */
export type FollowOptions = ({ [Name in keyof RegistryOptions]: RegistryOptions[Name] | undefined } | RelayAddress) & {
  /** The id of the run. Its descendants are followed too. */
  session: string;
  /** The `cursor` of an earlier update, or `"now"` to skip stored events. Default: the start of the run. */
  after?: string | number;
  /** If `after` is unset, start approximately this many bytes before the end of the output. */
  tail?: number;
  /** If `after` is unset, start at the output event that contains this log offset. A relay does not forward it. */
  from?: number;
  /** Aborting it ends the iteration without an error. */
  signal?: AbortSignal;
  /** Also yield a `connection` update whenever the feed connects or fails. Default: false. */
  connection?: boolean;
};

/**
 * Yields a run's output, steps and status changes, from its start until it has ended. After a transient failure it
 * reconnects from its cursor, so no update is lost or duplicated. A slow consumer applies back-pressure.
 *
 * @throws {RegistryError} For a non-transient failure, such as status 401, 403 or 404.
 *
 * @example
 * ```ts
 * import { follow } from "@runwatch/runwatch";
 *
 * async function printRun(token: string, session: string) {
 *   for await (const update of follow({ baseUrl: "http://127.0.0.1:7433/v1", token, session })) {
 *     if (update.type === "output") console.log(update.text);
 *     if (update.type === "status") console.log(`[${update.status}]`);
 *   }
 * }
 * ```
 */
export async function* follow(options: FollowOptions): AsyncGenerator<Update, void, undefined> {
  const { tail, from, signal } = options;
  const root = String(options.session ?? "").trim();
  // With an empty `root` a registry would send the feed of the whole org.
  if (root === "") throw new RegistryError("client", "Cannot follow a run: the session id is empty", { status: 404 });
  const openFeed = "relay" in options ? createRelayFeed(options) : createRegistryFeed(
    new RegistryClient({ ...options, baseUrl: options.baseUrl ?? "", token: options.token ?? "" }),
  );
  let cursor = options.after?.toString();
  const connectToFeed = (connectionSignal: AbortSignal) =>
    openFeed({ root, after: cursor, tail, from }, connectionSignal);
  /** Each connection resends the `session` frames. One that equals its session's previous frame is skipped. */
  const lastStatusData = new Map<string, string>();

  for await (const item of readWithReconnect(connectToFeed, signal)) {
    if (!Array.isArray(item)) {
      if (options.connection) yield { type: "connection", session: root, cursor, ...item };
      continue;
    }
    for (const frame of item) {
      if (signal?.aborted) return;
      cursor = frame.id || cursor;
      const update = toUpdate(frame, root, cursor);
      if (update?.type === "status") {
        if (lastStatusData.get(update.session) === frame.data) continue;
        lastStatusData.set(update.session, frame.data);
      } else if (update) lastStatusData.delete(update.session);
      if (update) yield update;
    }
  }
}
