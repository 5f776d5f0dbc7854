import type { ControlReply, HeartbeatRequest, PatchRequest, Session } from "../model/wire.ts";
import type { UploadItem } from "./event_drafts.ts";
import type { RetryOptions } from "./retry.ts";

/** The fields of a registry's session object that an adapter needs. `run` is set only by a runwatch registry. */
export type SessionReference = Pick<Session, "id" | "run"> & { events?: number };

/**
 * The operations of a session's producer, independent of the registry implementation (runwatch or Hanzo).
 *
 * Each method retries transient failures until `options.signal` aborts. It rejects with the first non-transient error
 * or with the signal's reason.
 */
export interface SessionAdapter {
  /**
   * Stores `items` in order, each exactly once. Calls are not queued: await each one before making the next. After a
   * rejection, a prefix of `items` may be stored, and a call with the same array resumes after it.
   */
  sendEvents(items: readonly UploadItem[], options?: RetryOptions): Promise<void>;
  /** Returns the control commands after `request.after`. Long-polls and renews the lease where that is supported. */
  pollCommands(
    request: HeartbeatRequest & { after: number; waitMs: number },
    options?: RetryOptions,
  ): Promise<Partial<ControlReply> | undefined>;
  /** Records the final status, and the other fields of `patch` where supported. `timeoutMs` applies to each attempt. */
  closeSession(patch: PatchRequest, options?: RetryOptions & { timeoutMs?: number }): Promise<void>;
}
