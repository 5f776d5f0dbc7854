/**
 * A sync marker is a line that an adopting supervisor writes to a container's output. It identifies the same byte in
 * the engine's log and in an attached stream, and its line feed makes the engine log a partial line such as a prompt.
 * It is an APC sequence, which terminals do not display, and it is never recorded.
 *
 * @module
 */
import { concatBytes, EMPTY_BYTES, toBytes, toText } from "../../text/bytes.ts";

const NONCE_LENGTH = 8;
const TERMINATOR = "\x1b\\";
const ESCAPE = 27, CARRIAGE_RETURN = 13;

function getMarkerPrefix(runId: string): string {
  return `\x1b_runwatch:${runId}:`;
}

/** Returns a new marker for run `runId`, without its line feed, and the nonce that identifies it. */
export function createSyncMarker(runId: string): { text: string; nonce: string } {
  const nonce = crypto.randomUUID().slice(0, NONCE_LENGTH);
  return { text: getMarkerPrefix(runId) + nonce + TERMINATOR, nonce };
}

/** Splits a stream at the markers of one run. */
export class SyncMarkerParser {
  readonly #prefix: Uint8Array;
  #pendingBytes: Uint8Array = EMPTY_BYTES;

  constructor(runId: string) {
    this.#prefix = toBytes(getMarkerPrefix(runId));
  }

  /** Returns the output in `chunk`, with each marker replaced by its nonce. A possible start of a marker is held. */
  push(chunk: Uint8Array): (Uint8Array | string)[] {
    const data = this.#pendingBytes.length > 0 ? concatBytes([this.flush(), chunk]) : chunk;
    const parts: (Uint8Array | string)[] = [], prefix = this.#prefix;
    let start = 0;
    for (let index = data.indexOf(ESCAPE); index >= 0; index = data.indexOf(ESCAPE, Math.max(index + 1, start))) {
      let matchLength = 1;
      while (matchLength < prefix.length && data[index + matchLength] === prefix[matchLength]) matchLength++;
      if (matchLength < prefix.length && index + matchLength < data.length) continue;
      const nonceStart = index + prefix.length, textEnd = nonceStart + NONCE_LENGTH + TERMINATOR.length;
      // A terminal translates the line feed to CRLF.
      const end = textEnd + (data[textEnd] === CARRIAGE_RETURN ? 2 : 1);
      parts.push(data.subarray(start, index));
      if (end > data.length) {
        this.#pendingBytes = data.slice(index);
        return parts;
      }
      parts.push(toText(data.subarray(nonceStart, nonceStart + NONCE_LENGTH)));
      start = end;
    }
    return [...parts, data.subarray(start)];
  }

  /** Returns the held bytes. */
  flush(): Uint8Array {
    const bytes = this.#pendingBytes;
    this.#pendingBytes = EMPTY_BYTES;
    return bytes;
  }
}
