/**
 * Limits the feeds that all tabs and windows of one origin hold open, because they share six HTTP/1.1 connections. The
 * most recently used visible tabs keep their feed open. Every other tab polls: it opens its feed briefly, at intervals.
 *
 * @module
 */
import { createChildController } from "../client/child_controller.ts";
import { sleep, startTimer, type Timer } from "../os/timers.ts";

/** With the notifications' feed, this leaves two connections for polls and requests. */
const MAX_PERSISTENT_FEEDS = 3;
/** How long a polling tab keeps its feed open. */
const POLL_DURATION_MS = 400;
const POLL_INTERVAL_MS = { visible: 1500, hidden: 3000 };
/** A tab repeats its claim at this interval, so that the claim of a crashed tab expires. */
const CLAIM_INTERVAL_MS = 2000, CLAIM_TTL_MS = 5000;

/** Permission to hold one feed open. */
export interface FeedSlot {
  /** Aborts when the feed must close. The caller then acquires another slot, and continues from its cursor. */
  signal: AbortSignal;
  /** Reports that the feed has opened, which starts the time limit of a polling tab. */
  markConnected(): void;
  /** Frees the slot and aborts `signal`. Idempotent. */
  release(): void;
}

/** Ranks this tab among the tabs that need a feed. Dispatches `change` when its rank may have changed. */
class FeedClaims extends EventTarget {
  readonly #channel = new BroadcastChannel("runwatch.feeds");
  readonly #tabId = Math.random();
  readonly #peerClaims = new Map<number, { usedAt: number; receivedAt: number }>();
  #usedAt = Date.now();
  #consumerCount = 0;
  /** The earliest time of this tab's next poll. */
  nextPollAt = 0;

  constructor() {
    super();
    this.#channel.onmessage = ({ data: { tabId, usedAt } }) => {
      if (usedAt) this.#peerClaims.set(tabId, { usedAt, receivedAt: Date.now() });
      else this.#peerClaims.delete(tabId);
      this.dispatchEvent(new Event("change"));
    };
    const markUsed = () => {
      this.#usedAt = Date.now();
      this.#broadcastClaim();
    };
    for (const type of ["focus", "pointerdown", "keydown", "visibilitychange"]) addEventListener(type, markUsed, true);
    setInterval(() => this.#consumerCount > 0 && this.#broadcastClaim(), CLAIM_INTERVAL_MS);
  }

  /** Whether this tab may keep its feed open. */
  get isPersistent(): boolean {
    const precedingClaims = [...this.#peerClaims].filter(([tabId, { usedAt, receivedAt }]) =>
      Date.now() - receivedAt < CLAIM_TTL_MS && (usedAt - this.#usedAt || tabId - this.#tabId) > 0
    );
    return !document.hidden && precedingClaims.length < MAX_PERSISTENT_FEEDS;
  }

  addConsumers(count: number): void {
    this.#consumerCount += count;
    this.#broadcastClaim();
  }

  #broadcastClaim(): void {
    const isClaiming = this.#consumerCount > 0 && !document.hidden;
    this.#channel.postMessage({ tabId: this.#tabId, usedAt: isClaiming ? this.#usedAt : undefined });
    this.dispatchEvent(new Event("change"));
  }
}

let tabClaims: FeedClaims | undefined;

/** Resolves when this tab may open a feed, or when `signal` aborts, which also releases the slot. */
export async function acquireFeedSlot(signal: AbortSignal): Promise<FeedSlot> {
  const claims = tabClaims ??= new FeedClaims();
  const controller = createChildController(signal);
  let isConnected = false, closeTimer: Timer | undefined;
  const updateCloseTimer = (): void => {
    if (claims.isPersistent || controller.signal.aborted) {
      closeTimer?.cancel();
      closeTimer = undefined;
    } else if (isConnected) {
      closeTimer ??= startTimer(POLL_DURATION_MS, () => {
        claims.nextPollAt = Date.now() + POLL_INTERVAL_MS[document.hidden ? "hidden" : "visible"];
        controller.abort();
      });
    }
  };
  if (!signal.aborted) {
    claims.addConsumers(1);
    controller.signal.addEventListener("abort", () => claims.addConsumers(-1));
    claims.addEventListener("change", updateCloseTimer, { signal: controller.signal });
  }
  if (!claims.isPersistent) {
    const wait = createChildController(signal);
    claims.addEventListener("change", () => claims.isPersistent && wait.abort(), { signal: wait.signal });
    await sleep(claims.nextPollAt - Date.now(), wait.signal);
    wait.abort();
  }
  return {
    signal: controller.signal,
    markConnected() {
      isConnected = true;
      updateCloseTimer();
    },
    release: () => controller.abort(),
  };
}
