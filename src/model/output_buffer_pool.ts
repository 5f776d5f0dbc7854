/**
 * Reuses the large buffers of bulk uploads. A new buffer costs a page fault for every 4 KiB, which exceeds the cost of
 * copying its content. The garbage collector may free an idle buffer.
 *
 * @module
 */
import { LIMITS } from "./wire.ts";

const MIN_POOLED_BYTES = LIMITS.output / 4;

const pooledBuffers = new WeakSet<ArrayBufferLike>();
const idleBuffers: WeakRef<ArrayBufferLike>[] = [];

/** Returns `size` bytes of arbitrary content, which the caller must overwrite. */
export function acquireOutputBuffer(size: number): Uint8Array {
  if (size < MIN_POOLED_BYTES || size > LIMITS.output) return new Uint8Array(size);
  let buffer: ArrayBufferLike | undefined;
  while (!buffer && idleBuffers.length > 0) buffer = idleBuffers.pop()!.deref();
  pooledBuffers.add(buffer ??= new ArrayBuffer(LIMITS.output));
  return new Uint8Array(buffer, 0, size);
}

/** Makes the buffer of `bytes` available again, if it is from the pool. No view of it may be used afterwards. */
export function releaseOutputBuffer({ buffer }: Uint8Array): void {
  if (pooledBuffers.delete(buffer)) idleBuffers.push(new WeakRef(buffer));
}
