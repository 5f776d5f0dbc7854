import type { ControlReply } from "../model/wire.ts";
import { sleep } from "../os/timers.ts";
import { createSessionAdapter } from "./create_session_adapter.ts";
import type { RegistryClient } from "./registry_client.ts";
import type { RetryOptions } from "./retry.ts";
import type { SessionReference } from "./session_adapter.ts";

export interface ListenForStopOptions extends Pick<RetryOptions, "onRetry"> {
  /** Aborting it ends the loop and aborts the pending poll. */
  signal: AbortSignal;
  /** Called for each `stop` command. Polling continues, because the lease must last until the session is closed. */
  onStop(command: ControlReply["commands"][number]): void;
  /** The lease holder. If unset, the lease is not renewed. */
  holder?: string;
  /** Commands up to this `seq` are ignored, such as the `stop` of an earlier attempt. Default: 0. */
  after?: number;
  /** The duration of one long poll, which bounds how long the loop can delay process exit. Default: 2,000. */
  waitMs?: number;
}

/** The delay before the first poll, so that a shorter run sends none. */
const FIRST_POLL_DELAY_MS = 100;
/** The minimum interval between the starts of two polls. It is the polling interval if long polling is unsupported. */
const MIN_POLL_INTERVAL_MS = 400;
/** The minimum delay after a poll. The process can exit only during this delay, so it must not be 0. */
const MIN_POLL_DELAY_MS = 20;

/**
 * Renews the lease of `session` and polls for `stop` commands until `signal` aborts, retrying transient failures. The
 * timers between polls do not keep the process alive.
 *
 * @throws {RegistryError} For a non-transient failure: the token was revoked, or the session was deleted.
 */
export async function listenForStop(
  client: RegistryClient,
  session: SessionReference,
  { signal, onStop, onRetry, holder, after = 0, waitMs = 2000 }: ListenForStopOptions,
): Promise<void> {
  const adapter = createSessionAdapter(client, session);
  try {
    for (let delayMs = FIRST_POLL_DELAY_MS;;) {
      await sleep(delayMs, signal, { unref: true });
      if (signal.aborted) return;
      const startTime = performance.now();
      const reply = await adapter.pollCommands({ holder, after, waitMs }, { signal, onRetry, unref: true });
      after = reply?.cursor ?? after;
      for (const command of reply?.commands ?? []) if (command.command === "stop") onStop(command);
      delayMs = Math.max(MIN_POLL_DELAY_MS, MIN_POLL_INTERVAL_MS - (performance.now() - startTime));
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}
