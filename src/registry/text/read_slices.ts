import { setImmediate } from "node:timers/promises";
import type { TextSource } from "../../control/text/text_source.ts";
import { concatBytes } from "../../text/bytes.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";

/** The output that is processed without yielding: about 1 ms of plain lines, and tens of ms of dense redraws. */
const SLICE_BYTES = 256 << 10;

let lastTurn: Promise<unknown> = Promise.resolve();

/** Resolves in an event loop iteration of its own, so that any number of readers delay other work by one slice. */
function waitForTurn(): Promise<unknown> {
  return lastTurn = lastTurn.then(() => setImmediate());
}

/** Yields the output in [`from`, `to`) in slices of `SLICE_BYTES`, or shorter ones before a gap and at the end. */
export async function* readSlices(
  source: TextSource,
  { from, to, signal }: { from: number; to?: number; signal?: AbortSignal },
): AsyncGenerator<OutputChunk> {
  for await (const slice of splitIntoSlices(source.readOutput({ from, to }))) {
    await waitForTurn();
    signal?.throwIfAborted();
    yield slice;
  }
}

async function* splitIntoSlices(chunks: ReturnType<TextSource["readOutput"]>): AsyncGenerator<OutputChunk> {
  let parts: Uint8Array[] = [], length = 0;
  const takeSlice = (): Uint8Array => {
    const slice = parts.length === 1 ? parts[0] : concatBytes(parts);
    [parts, length] = [[], 0];
    return slice;
  };
  for await (const chunk of chunks) {
    if (!(chunk instanceof Uint8Array)) {
      if (length > 0) yield takeSlice();
      yield chunk;
      continue;
    }
    for (let index = 0; index < chunk.length;) {
      const part = chunk.subarray(index, index += SLICE_BYTES - length);
      parts.push(part);
      if ((length += part.length) === SLICE_BYTES) yield takeSlice();
    }
  }
  if (length > 0) yield takeSlice();
}
