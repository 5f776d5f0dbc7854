import { concatBytes, EMPTY_BYTES, ESC, LINE_FEED, toBytes, toText } from "../bytes.ts";
import { CARRIAGE_RETURN, findEscapeEnd, getSequenceFinal, isStringIntroducer } from "./escape_bounds.ts";
import type { CompleteMatch } from "./match.ts";
import { LOOKBEHIND_BYTES } from "./match_token.ts";
import { PatternIndex } from "./pattern_index.ts";
import { SecretScanner } from "./secret_scanner.ts";
import { formatMask, type Secrets } from "./secrets.ts";

/** Output bytes, or the secret that a mask replaces. */
export type MaskedPart = Uint8Array | { secret: string };

/** The pause in a stream after which its owner calls `release`. A program's consecutive writes are closer than this. */
export const RELEASE_DELAY_MS = 100;

/** A larger buffer is not reused. */
const MAX_REUSED_BUFFER_BYTES = 1 << 20;

/**
 * Replaces known secrets and well-known token formats in a stream of bytes, independently of chunk boundaries.
 *
 * It holds back only bytes that could begin a secret. Secrets that overlap are each masked whole. The escapes within a
 * secret follow its mask. Each result is valid until the next call.
 */
export class Masker {
  readonly #secrets: Secrets | null;
  #buffer: Uint8Array = EMPTY_BYTES;
  /** The input that the next scan needs. The following indices are relative to it. */
  #retained: Uint8Array = EMPTY_BYTES;
  #rescanStart = 0;
  #emittedEnd = 0;
  #releasableEnd = 0;
  /** A match in the held bytes that later input may extend. */
  #openMatch?: CompleteMatch;

  /** With null for `secrets`, nothing is masked. */
  constructor(secrets: Secrets | null) {
    this.#secrets = secrets;
  }

  /** The bytes that wait for more input. */
  get held(): Uint8Array {
    return this.#retained.subarray(this.#emittedEnd);
  }

  /** Whether {@linkcode release} would return any bytes. */
  get canRelease(): boolean {
    return this.#releasableEnd > this.#emittedEnd;
  }

  /**
   * Returns the prefix of {@linkcode held} that reveals too little of a secret to withhold after a pause of
   * {@linkcode RELEASE_DELAY_MS}. If the remainder of the secret follows, that is masked. The lines of a private key
   * so far are returned as a mask.
   */
  release(): Uint8Array {
    if (!this.canRelease) return EMPTY_BYTES;
    const parts: MaskedPart[] = [], match = this.#openMatch;
    const start = match ? this.#appendMatch(parts, this.#retained, this.#emittedEnd, match) : this.#emittedEnd;
    return joinParts([...parts, this.#retained.subarray(start, this.#emittedEnd = this.#releasableEnd)]);
  }

  /** Takes a chunk that another masker has already processed, so that a secret that starts in it is still recognized. */
  skip(chunk: Uint8Array): void {
    this.maskChunk(chunk, false);
    this.#emittedEnd = this.#retained.length;
  }

  /** Takes the next chunk and returns what is safe to store. */
  push(chunk: Uint8Array): Uint8Array {
    return joinParts(this.maskChunk(chunk, false));
  }

  /** Ends the stream and returns what was held back. */
  flush(): Uint8Array {
    return joinParts(this.maskChunk(EMPTY_BYTES, true));
  }

  /** Like {@linkcode push}, but leaves the masks unformatted. With `isFinal`, it also ends the stream. */
  maskChunk(chunk: Uint8Array, isFinal: boolean): MaskedPart[] {
    if (!this.#secrets || this.#retained.length + chunk.length === 0) return [chunk];
    const data = this.#appendToRetained(chunk);
    const input = { data, limit: data.length, isFinal };
    const scanner = new SecretScanner(PatternIndex.getOrCreate(this.#secrets), input, this.#rescanStart);
    const parts: MaskedPart[] = [];
    let emittedEnd = this.#emittedEnd, { releasableEnd, rescanStart } = scanner;
    for (const match of scanner.matches.sort((a, b) => a.start - b.start || b.end - a.end)) {
      if (match.end <= emittedEnd) continue;
      if (match.start >= scanner.holdStart) {
        releasableEnd = Math.min(releasableEnd, match.start);
        rescanStart = Math.min(rescanStart, match.scanStart);
        continue;
      }
      emittedEnd = this.#appendMatch(parts, data, emittedEnd, match);
    }
    let { openMatch } = scanner;
    if (openMatch && releasableEnd < openMatch.end) {
      [releasableEnd, openMatch] = [Math.min(releasableEnd, openMatch.start), undefined];
    }
    parts.push(data.subarray(emittedEnd, scanner.holdStart));
    const retainedStart = isFinal ? data.length : Math.max(0, rescanStart - LOOKBEHIND_BYTES);
    this.#retained = data.buffer === this.#buffer.buffer ? data.subarray(retainedStart) : data.slice(retainedStart);
    this.#rescanStart = Math.max(0, rescanStart - retainedStart);
    this.#emittedEnd = Math.max(emittedEnd, scanner.holdStart) - retainedStart;
    this.#releasableEnd = releasableEnd - retainedStart;
    this.#openMatch = openMatch &&
      { ...openMatch, start: openMatch.start - retainedStart, end: openMatch.end - retainedStart };
    return parts;
  }

  #appendToRetained(chunk: Uint8Array): Uint8Array {
    const length = this.#retained.length + chunk.length;
    const buffer = length <= this.#buffer.length ? this.#buffer : new Uint8Array(length + 256);
    if (length <= MAX_REUSED_BUFFER_BYTES) this.#buffer = buffer;
    buffer.set(this.#retained);
    buffer.set(chunk, this.#retained.length);
    return buffer.subarray(0, length);
  }

  /** Appends the bytes from `emittedEnd` to `match`, and its mask. Returns the new `emittedEnd`. */
  #appendMatch(parts: MaskedPart[], data: Uint8Array, emittedEnd: number, match: CompleteMatch): number {
    if (match.end <= emittedEnd) return emittedEnd;
    parts.push(data.subarray(emittedEnd, match.start), { secret: match.key });
    this.#appendEscapes(parts, data, Math.max(emittedEnd, match.start), match);
    return match.end;
  }

  /** Appends the escapes and line endings from `start` to the end of `match`, except movements over its characters. */
  #appendEscapes(parts: MaskedPart[], data: Uint8Array, start: number, { end, isMultiline }: CompleteMatch): void {
    for (let index = start; index < end; index++) {
      if (data[index] === LINE_FEED && !isMultiline) {
        parts.push(data.subarray(data[index - 1] === CARRIAGE_RETURN ? index - 1 : index, index + 1));
      }
      const escapeEnd = data[index] === ESC ? findEscapeEnd(data, index, data.length) : -1;
      if (escapeEnd < 0 || escapeEnd > end) continue;
      const escape = data.subarray(index, escapeEnd);
      if (isStringIntroducer(data[index + 1])) parts.push(...new Masker(this.#secrets).maskChunk(escape, true));
      else if (!/[CDG]/.test(getSequenceFinal(data, index, escapeEnd))) parts.push(escape);
      index = escapeEnd - 1;
    }
  }
}

function joinParts(parts: MaskedPart[]): Uint8Array {
  const chunks = parts.map((part) => part instanceof Uint8Array ? part : toBytes(formatMask(part.secret)));
  return chunks.length === 1 ? chunks[0] : concatBytes(chunks);
}

/** Masks a complete string, such as a title. `formatSecret` returns the replacement for the key of a secret. */
export function maskString(text: string, secrets: Secrets, formatSecret: (key: string) => string = formatMask): string {
  const parts = new Masker(secrets).maskChunk(toBytes(text), true);
  if (parts.length === 1) return text;
  return parts.map((part) => part instanceof Uint8Array ? toText(part) : formatSecret(part.secret)).join("");
}
