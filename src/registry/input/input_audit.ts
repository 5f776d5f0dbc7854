import type { Run } from "../../model/run.ts";
import type { Store } from "../../store/store.ts";
import type { Principal } from "../access/principal.ts";

/** The `payload.type` of an audit event. No client may append an event that has it. */
export const AUDIT_EVENT_TYPE = "runwatch.input";

/** Further input within this time belongs to the same event. */
const EVENT_INTERVAL_MS = 60_000;

/** Records who typed into a run and when, with at most one event per interval, credential and attempt. */
export class InputAudit {
  readonly #store: Store;
  /** The monotonic time of the last event for each key, oldest first. */
  readonly #eventTimes = new Map<string, number>();

  constructor(store: Store) {
    this.#store = store;
  }

  /** Appends the event for an input of `principal` to `run`, unless a recent one covers it. */
  async recordInput(run: Run, { actor, quotaKey }: Principal): Promise<void> {
    const key = `${run.id} ${run.attempt} ${quotaKey}`, now = performance.now();
    for (const [key, time] of this.#eventTimes) {
      if (now - time < EVENT_INTERVAL_MS) break;
      this.#eventTimes.delete(key);
    }
    if (this.#eventTimes.has(key)) return;
    this.#eventTimes.set(key, now);
    try {
      await this.#store.appendEvents(run.id, [{ kind: "event", actor, payload: { type: AUDIT_EVENT_TYPE } }]);
    } catch (error) {
      this.#eventTimes.delete(key);
      throw error;
    }
  }
}
