/** Bytes of a run's output, or the size of a gap: output that was not retained. */
export type OutputChunk = Uint8Array | { gap: number };

/** Returns the number of log offsets that `chunk` covers. */
export function getChunkLength(chunk: OutputChunk): number {
  return chunk instanceof Uint8Array ? chunk.length : chunk.gap;
}
