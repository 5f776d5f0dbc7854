import { concatBytes, EMPTY_BYTES, toBytes } from "../text/bytes.ts";
import { getCompleteCharactersLength } from "../text/escapes.ts";
import { Masker } from "../text/masking/masker.ts";
import type { Secrets } from "../text/masking/secrets.ts";

/**
 * Converts one output stream of a command, such as stderr, to masked bytes that end on a character boundary. Each
 * stream needs its own instance, so that a chunk from another stream cannot split a secret or a character.
 */
export class OutputSource {
  readonly #masker: Masker;
  /** The high surrogate at the end of the previous string chunk, or `""`. */
  #pendingSurrogate = "";
  /** The leading bytes of an incomplete UTF-8 sequence. */
  #pendingBytes = EMPTY_BYTES;

  /** With null for `secrets`, nothing is masked. */
  constructor(secrets: Secrets | null) {
    this.#masker = new Masker(secrets);
  }

  /** Whether {@linkcode flush} would return any bytes. */
  get hasBufferedData(): boolean {
    return this.#pendingSurrogate.length + this.#pendingBytes.length + this.#masker.held.length > 0;
  }

  /** Consumes `chunk` and returns the bytes that are ready to send. The result is valid until the next call. */
  push(chunk: string | Uint8Array): Uint8Array {
    if (typeof chunk === "string") {
      const text = this.#pendingSurrogate + chunk;
      this.#pendingSurrogate = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
      chunk = toBytes(text.slice(0, text.length - this.#pendingSurrogate.length));
    }
    return this.#takeCompleteCharacters(this.#masker.push(chunk));
  }

  /** Whether the masker holds a prefix that {@linkcode release} would return. */
  get canRelease(): boolean {
    return this.#masker.canRelease;
  }

  /** Returns the held bytes that are safe to send after a pause in the stream. */
  release(): Uint8Array {
    return this.#takeCompleteCharacters(this.#masker.release());
  }

  #takeCompleteCharacters(maskedBytes: Uint8Array): Uint8Array {
    const bytes = this.#pendingBytes.length === 0 ? maskedBytes : concatBytes([this.#pendingBytes, maskedBytes]);
    const completeLength = getCompleteCharactersLength(bytes);
    this.#pendingBytes = completeLength === bytes.length ? EMPTY_BYTES : bytes.slice(completeLength);
    return bytes.subarray(0, completeLength);
  }

  /** Ends the stream and returns the buffered bytes. */
  flush(): Uint8Array {
    const bytes = concatBytes([this.#pendingBytes, this.#masker.flush(), toBytes(this.#pendingSurrogate)]);
    this.#pendingBytes = EMPTY_BYTES;
    this.#pendingSurrogate = "";
    return bytes;
  }
}
