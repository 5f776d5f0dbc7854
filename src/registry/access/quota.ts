import { HttpError } from "../http_error.ts";
import type { Principal } from "./principal.ts";

const MIB = 1024 * 1024;

/** The fraction of each limit that applies to a single-run credential, which untrusted clients may hold. */
const SINGLE_RUN_FRACTION = 1 / 8;

/** A per-credential limit on the concurrent usage of one resource. */
export class Quota {
  readonly #resourceName: string;
  readonly #limit: number;
  readonly #usageByKey = new Map<string, number>();

  constructor(resourceName: string, limit: number) {
    this.#resourceName = resourceName;
    this.#limit = limit;
  }

  /** @throws {HttpError} 429, if the usage of `principal` has reached its limit. */
  assertBelowLimit(principal: Principal): void {
    const limit = principal.session ? this.#limit * SINGLE_RUN_FRACTION : this.#limit;
    if ((this.#usageByKey.get(principal.quotaKey) ?? 0) >= limit) {
      throw new HttpError(429, `this credential has too many ${this.#resourceName}: the limit is ${limit}`);
    }
  }

  /** Adds `amount` to the usage of `principal`. A negative `amount` releases usage. */
  addUsage({ quotaKey }: Principal, amount: number): void {
    const usage = (this.#usageByKey.get(quotaKey) ?? 0) + amount;
    if (usage > 0) this.#usageByKey.set(quotaKey, usage);
    else this.#usageByKey.delete(quotaKey);
  }
}

/** The quotas that limit the memory and file descriptors used by one credential. */
export class Quotas {
  readonly requests: Quota = new Quota("concurrent requests", 8000);
  readonly bodyBytes: Quota = new Quota("bytes in concurrent request bodies", 64 * MIB);
  readonly textReads: Quota = new Quota("concurrent reads of lines, steps or screens", 256);
  readonly feeds: Quota = new Quota("open feeds", 8000);
  readonly unreadBytes: Quota = new Quota("unread bytes in its open feeds", 128 * MIB);
}
