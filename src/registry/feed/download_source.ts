import { EMPTY_BYTES } from "../../text/bytes.ts";
import type { ResponseSource } from "./response_stream.ts";

/** Returns a source that requests each of `chunks` when it is read. */
export function createDownloadSource(
  chunks: AsyncGenerator<Uint8Array, void>,
  logError: (error: unknown) => void,
): ResponseSource {
  let result: { bytes: Uint8Array | undefined } | { error: unknown } | undefined;
  return {
    read(onReadable): Uint8Array | undefined {
      const lastResult = result;
      result = undefined;
      if (lastResult && "error" in lastResult) throw lastResult.error;
      if (lastResult && lastResult.bytes?.length !== 0) return lastResult.bytes;
      chunks.next().then(({ value }) => result = { bytes: value ?? undefined }, (error) => result = { error })
        .then(onReadable);
      return EMPTY_BYTES;
    },
    close: () => void chunks.return().catch(logError),
  };
}
