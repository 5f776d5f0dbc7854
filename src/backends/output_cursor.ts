import type { JobContext, OutputStreamName } from "../supervisor/job.ts";

/** The recorded output that an adopting supervisor reads again, because a secret may start in it. */
const MASKER_CONTEXT_BYTES = 64 << 10;

/** Records a stream from a source that can repeat or omit ranges of it, so that the log has each byte once. */
export class OutputCursor {
  /** The stream offset of the next byte to record. Offsets count unmasked bytes from the start of the attempt. */
  offset: number;
  readonly #context: JobContext;
  readonly #stream: OutputStreamName;
  /** The offset of the next byte for the masker. It is below `offset` only after an adoption. */
  #readOffset: number;

  constructor(context: JobContext, stream: OutputStreamName) {
    this.#context = context;
    this.#stream = stream;
    this.offset = context.recorder.getStreamOffset(stream);
    this.#readOffset = Math.max(0, this.offset - MASKER_CONTEXT_BYTES);
  }

  /** The offset from which the source should send. */
  get readOffset(): number {
    return this.#readOffset;
  }

  /** Records the new part of `bytes`, which start at `startOffset`. A returned promise signals back-pressure. */
  writeOutput(bytes: Uint8Array, startOffset = this.offset): Promise<void> | undefined {
    this.skipTo(startOffset);
    const recordedLength = this.offset - startOffset, endOffset = startOffset + bytes.length;
    const recordedBytes = bytes.subarray(Math.max(0, this.#readOffset - startOffset), recordedLength);
    if (recordedBytes.length > 0) this.#context.recorder.primeMasker(recordedBytes, this.#stream);
    this.#readOffset = Math.max(this.#readOffset, endOffset);
    if (endOffset <= this.offset) return undefined;
    this.offset = endOffset;
    return this.#context.recordOutput(bytes.subarray(recordedLength), this.#stream);
  }

  /** Records a gap up to `offset`, unless the bytes before it are recorded. */
  skipTo(offset: number): void {
    if (offset <= this.offset) return;
    this.#context.recorder.recordGap(offset - this.offset, this.#stream);
    this.offset = this.#readOffset = offset;
  }
}
