/**
 * A position in a stream: the ASCII bytes before it, and the other bytes since the last of those. Unlike an offset, it
 * is also valid in a copy whose invalid UTF-8 was replaced, as in a container's log.
 */
export type StreamPosition = readonly [ascii: number, others: number];

/** The position before a stream's first byte. */
export const START_POSITION: StreamPosition = [0, 0];

/** Returns a filter for a stream that is replayed from its start. It drops the bytes before the given position. */
export function createSkipFilter([ascii, others]: StreamPosition): (bytes: Uint8Array) => Uint8Array {
  return (bytes) => {
    let index = 0;
    while (ascii > 0 && index < bytes.length) if (bytes[index++] < 128) ascii--;
    for (; others > 0 && index < bytes.length; others--) if (bytes[index] > 127) index++;
    return bytes.subarray(index);
  };
}
