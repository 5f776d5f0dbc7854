import { OWNER_ORG, type Run } from "../../model/run.ts";
import type { EventDraft } from "../../model/wire.ts";
import { RUN_OVERHEAD_BYTES, type Store } from "../../store/store.ts";
import { formatSize } from "../../text/units.ts";
import { HttpError } from "../http_error.ts";

/** The storage limits of a registry, in bytes. */
export interface StorageLimitOptions {
  maxRunBytes: number;
  /** Does not apply to `OWNER_ORG`. */
  maxOrgBytes: number;
}

/** A node admits this fraction of the remaining bytes between two measurements, so several nodes can share a limit. */
const ALLOWANCE_FRACTION = 1 / 16;

/** The least allowance, as a fraction of the limit. It bounds the rate of measurements close to the limit. */
const MIN_ALLOWANCE_FRACTION = 1 / 1000;

/** Closing events of up to `MAX_CLOSING_BYTES` per append may exceed a limit by `CLOSING_MARGIN_BYTES`. */
const MAX_CLOSING_BYTES = 4096, CLOSING_MARGIN_BYTES = 128 << 20;

/** At the limit, a measurement is reused for this multiple of its duration, which bounds the cost of refusals. */
const REUSE_FACTOR = 10;

const EVENT_OVERHEAD_BYTES = 64;
const MAX_CACHED_BUDGETS = 50_000;

/** The cached usage of one run or org. */
class StorageBudget {
  readonly #limitBytes: number;
  readonly #measureBytes: () => Promise<number>;
  #usedBytes = 0;
  /** The bytes that may be admitted before the next measurement. */
  #allowanceBytes = 0;
  #reusableUntil = 0;
  #pendingMeasurement?: Promise<void>;

  constructor(limitBytes: number, measureBytes: () => Promise<number>) {
    this.#limitBytes = limitBytes;
    this.#measureBytes = measureBytes;
  }

  /** Deducts `byteCount` from the allowance, if any is left. */
  takeAllowance(byteCount: number): boolean {
    if (this.#allowanceBytes <= 0) return false;
    this.#allowanceBytes -= byteCount;
    return true;
  }

  /** Measures the usage until there is an allowance, and returns false if it is `marginBytes` or more over the limit. */
  async renewAllowance(byteCount: number, marginBytes: number): Promise<boolean> {
    do {
      if (performance.now() >= this.#reusableUntil) {
        await (this.#pendingMeasurement ??= this.#measureUsage().finally(() => this.#pendingMeasurement = undefined));
      }
      if (this.#usedBytes >= this.#limitBytes) return this.#usedBytes < this.#limitBytes + marginBytes;
    } while (!this.takeAllowance(byteCount));
    return true;
  }

  async #measureUsage(): Promise<void> {
    const startTime = performance.now();
    this.#usedBytes = await this.#measureBytes();
    const remainingBytes = this.#limitBytes - this.#usedBytes, now = performance.now();
    if (remainingBytes <= 0) this.#reusableUntil = now + (now - startTime) * REUSE_FACTOR;
    else {this.#allowanceBytes = Math.max(
        remainingBytes * ALLOWANCE_FRACTION,
        this.#limitBytes * MIN_ALLOWANCE_FRACTION,
      );}
  }
}

/**
 * Refuses writes to a run or an org that has reached its storage limit. The store measures usage, and estimates of
 * the admitted writes only schedule the next measurement, so most appends cost no read.
 */
export class StorageLimits {
  readonly #store: Store;
  readonly #options: StorageLimitOptions;
  readonly #runBudgets = new Map<string, StorageBudget>();
  readonly #orgBudgets = new Map<string, StorageBudget>();

  constructor(store: Store, options: StorageLimitOptions) {
    this.#store = store;
    this.#options = options;
  }

  /**
   * Must precede each append of `drafts` to `run`. A stop command, an exit step and a gap are admitted a little beyond
   * the limits, so that a run can still end with its result.
   *
   * @throws {HttpError} 413, if `run` or its org has reached its limit.
   */
  admitEvents(run: Run, drafts: readonly EventDraft[]): Promise<void> {
    let byteCount = 0;
    for (const draft of drafts) byteCount += estimateEventBytes(draft);
    return this.admitBytes(run, byteCount, byteCount <= MAX_CLOSING_BYTES && drafts.every(isClosingEvent));
  }

  /** Like {@linkcode admitEvents}, for an append of about `byteCount` bytes. */
  async admitBytes({ id, org }: Run, byteCount: number, isClosing = false): Promise<void> {
    const { maxRunBytes } = this.#options;
    const budget = getBudget(this.#runBudgets, id, maxRunBytes, () => this.#store.measureRunBytes(id));
    if (
      !budget.takeAllowance(byteCount) && !await budget.renewAllowance(byteCount, getMargin(maxRunBytes, isClosing))
    ) {
      throw new HttpError(
        413,
        `the session has reached its storage limit of ${formatSize(maxRunBytes)}; ` +
          "use a new session, or start the registry with a higher --max-log",
      );
    }
    if (org !== OWNER_ORG) await this.#admitOrgBytes(org, byteCount, isClosing);
  }

  /**
   * Must precede each write that adds `fields` to a run record of `org`, as a new run or a new attempt.
   *
   * @throws {HttpError} 413, if `org` has reached its limit.
   */
  async admitRecord(org: string, fields: object): Promise<void> {
    if (org !== OWNER_ORG) await this.#admitOrgBytes(org, RUN_OVERHEAD_BYTES + JSON.stringify(fields).length, false);
  }

  /** Discards the cached usage of `run` and its org, after its deletion. */
  invalidateUsage({ id, org }: Run): void {
    this.#runBudgets.delete(id);
    this.#orgBudgets.delete(org);
  }

  async #admitOrgBytes(org: string, byteCount: number, isClosing: boolean): Promise<void> {
    const { maxOrgBytes } = this.#options;
    const budget = getBudget(this.#orgBudgets, org, maxOrgBytes, () => this.#store.measureOrgBytes(org));
    if (budget.takeAllowance(byteCount) || await budget.renewAllowance(byteCount, getMargin(maxOrgBytes, isClosing))) {
      return;
    }
    throw new HttpError(
      413,
      `the org "${org}" has reached its storage limit of ${formatSize(maxOrgBytes)}; ` +
        "delete some of its sessions, or start the registry with a higher --max-org-storage",
    );
  }
}

function getBudget(
  budgets: Map<string, StorageBudget>,
  key: string,
  limitBytes: number,
  measureBytes: () => Promise<number>,
): StorageBudget {
  return budgets.getOrInsertComputed(key, () => {
    if (budgets.size >= MAX_CACHED_BUDGETS) budgets.delete(budgets.keys().next().value!);
    return new StorageBudget(limitBytes, measureBytes);
  });
}

/** The margin exceeds what the last admitted requests can add: one body of 1 MiB each, stored twice. */
function getMargin(limitBytes: number, isClosing: boolean): number {
  return isClosing ? Math.min(CLOSING_MARGIN_BYTES, (4 << 20) + limitBytes / 8) : 0;
}

/** Plain output, the common case, is not serialized. Escaping can make its stored form up to 6 times the estimate. */
function estimateEventBytes({ payload, actor = "" }: EventDraft): number {
  const { message, raw } = (payload ?? {}) as { message?: unknown; raw?: unknown };
  const rawLength = typeof raw === "string" ? raw.length : 0;
  const isPlainOutput = typeof message === "string" && Object.keys(payload!).length === (rawLength ? 2 : 1);
  const payloadLength = isPlainOutput ? message.length + rawLength : JSON.stringify(payload)?.length ?? 0;
  return EVENT_OVERHEAD_BYTES + actor.length + payloadLength;
}

function isClosingEvent({ kind, payload }: EventDraft): boolean {
  const { command, step, gap } = (payload ?? {}) as Record<string, unknown>;
  return kind === "control" ? command === "stop" : kind === "tool-call" ? step === "exit" : kind === "log" && !!gap;
}
