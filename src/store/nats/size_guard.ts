import { coalesceCalls } from "./coalesce_calls.ts";
import { createUnavailableError, FAILURE_CAUSES } from "./errors.ts";

/** The fraction of the limit that is kept free. */
const MARGIN_FRACTION = 1 / 16;

/** The fraction of the margin that a node publishes between two measurements, which lets many nodes share it. */
const ALLOWANCE_FRACTION = 1 / 64;

/** The allowance on a stream without a limit, after which one that has been added is noticed. */
const UNLIMITED_ALLOWANCE_BYTES = 64 << 20;

/** A message of up to this size, such as a tombstone, may use half of the margin. */
const SMALL_MESSAGE_BYTES = 1024;

/** The limit that applies to a stream, and the usage that counts toward it, in bytes of one replica. */
export interface Capacity {
  limitBytes: number;
  usedBytes: number;
}

/**
 * Keeps a stream below its storage limit, at which nats-server 2.9.10 loses data. At `max_bytes` it discards the oldest
 * messages even under `discard: new`. At an account's limit each replica decides alone whether to keep a message.
 */
export class SizeGuard {
  readonly #fetchCapacity: () => Promise<Capacity | undefined>;
  #allowanceBytes = 0;
  /** The size of the admitted publishes that are not acknowledged yet. */
  #pendingBytes = 0;

  constructor(fetchCapacity: () => Promise<Capacity | undefined>) {
    this.#fetchCapacity = coalesceCalls(fetchCapacity);
  }

  /** Calls `publish`, which stores about `byteCount` bytes, or rejects as a full stream does. */
  async guardPublish<T>(byteCount: number, publish: () => Promise<T>): Promise<T> {
    if (byteCount <= this.#allowanceBytes) this.#allowanceBytes -= byteCount;
    else {
      const pendingBytesBefore = this.#pendingBytes;
      this.#renewAllowance(await this.#fetchCapacity(), pendingBytesBefore, byteCount);
    }
    this.#pendingBytes += byteCount;
    try {
      return await publish();
    } finally {
      this.#pendingBytes -= byteCount;
    }
  }

  #renewAllowance(capacity: Capacity | undefined, pendingBytesBefore: number, byteCount: number): void {
    if (!capacity) return void (this.#allowanceBytes = UNLIMITED_ALLOWANCE_BYTES);
    const marginBytes = capacity.limitBytes * MARGIN_FRACTION;
    // The callers that shared the request resume in order, and each counts the ones before it.
    const usedBytes = capacity.usedBytes + Math.max(pendingBytesBefore, this.#pendingBytes) + byteCount;
    const freeBytes = capacity.limitBytes - marginBytes - usedBytes;
    if (freeBytes < (byteCount > SMALL_MESSAGE_BYTES ? 0 : -marginBytes / 2)) {
      throw createUnavailableError(FAILURE_CAUSES.full);
    }
    this.#allowanceBytes = Math.min(freeBytes, marginBytes * ALLOWANCE_FRACTION);
  }
}
