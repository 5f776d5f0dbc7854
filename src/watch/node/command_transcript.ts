import { EMPTY_BYTES, toBytes } from "../../text/bytes.ts";
import { Masker, maskString } from "../../text/masking/masker.ts";
import type { Secrets } from "../../text/masking/secrets.ts";
import { LineRenderer } from "../../text/rendering/line_renderer.ts";
import { TruncatingBuffer } from "../../text/truncating_buffer.ts";

/** Output is rendered in blocks of up to this size, because each call of the renderer rebuilds a screen of rows. */
const BLOCK_BYTES = 1024 * 1024;

/** A command's output as masked plain text of at most `maxBytes`, collected in bounded memory. */
export class CommandTranscript {
  readonly #secrets: Secrets | null;
  readonly #maxBytes: number;
  readonly #masker: Masker;
  readonly #renderer = new LineRenderer();
  readonly #buffer: TruncatingBuffer;
  #block = EMPTY_BYTES;
  #blockLength = 0;

  /** With null for `secrets`, nothing is masked. */
  constructor(secrets: Secrets | null, maxBytes: number) {
    this.#secrets = secrets;
    this.#maxBytes = maxBytes;
    this.#masker = new Masker(secrets);
    this.#buffer = new TruncatingBuffer(maxBytes);
  }

  append(chunk: Uint8Array): void {
    if (this.#blockLength + chunk.length > this.#block.length) {
      this.#renderBlock();
      const size = Math.max(chunk.length, Math.min(BLOCK_BYTES, 4 * this.#block.length));
      if (size > this.#block.length) this.#block = new Uint8Array(size);
    }
    this.#block.set(chunk, this.#blockLength);
    this.#blockLength += chunk.length;
  }

  /** Ends the output and returns its start and end. */
  end(): { output: string; omittedBytes: number } {
    this.#renderBlock();
    this.#buffer.append(this.#renderer.push(this.#masker.flush()).bytes);
    this.#buffer.append(this.#renderer.end().bytes);
    const { text, omittedBytes } = this.#buffer.toResult();
    // Cursor movements can assemble a secret that the stream does not contain, and its mask may be longer.
    const maskedText = new TruncatingBuffer(this.#maxBytes);
    maskedText.append(toBytes(this.#secrets ? maskString(text, this.#secrets) : text));
    const result = maskedText.toResult();
    return { output: result.text, omittedBytes: omittedBytes + result.omittedBytes };
  }

  #renderBlock(): void {
    this.#buffer.append(this.#renderer.push(this.#masker.push(this.#block.subarray(0, this.#blockLength))).bytes);
    this.#blockLength = 0;
  }
}
