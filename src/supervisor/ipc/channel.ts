import { EMPTY_BYTES, toBytes, toText } from "../../text/bytes.ts";
import { RunwatchError } from "../../model/errors.ts";
import type { DataFrame, FrameType, IpcMessage } from "./protocol.ts";

/** Frame header: type, 0 for a JSON message (uint8); body length (uint32); log offset (float64). */
const HEADER_BYTES = 13;

/** Scratch space for the header that is being encoded or decoded. */
const headerBytes = new Uint8Array(HEADER_BYTES), header = new DataView(headerBytes.buffer);

/** Frame size limit. The largest valid frame contains an argv and an environment. */
const MAX_FRAME_BYTES = 32 << 20;

/** One read receives any frames up to this total size. */
const SMALL_FRAME_BYTES = 4096;

/** A framed connection over a Unix socket. An I/O error in either direction is reported as end of stream. */
export class IpcChannel implements Disposable {
  /** Bytes queued and not yet written to the socket. */
  queuedBytes = 0;
  readonly #connection: Deno.Conn;
  #flushed: Promise<void> = Promise.resolve();
  #buffer = new Uint8Array(SMALL_FRAME_BYTES);
  #unreadBytes = this.#buffer.subarray(0, 0);
  /** Holds a frame as small as a key or its echo, if no other is queued. */
  readonly #idleFrame = new Uint8Array(256);
  /** The buffer of the latest large frame that was written. Allocating one costs several times as much as filling it. */
  #spareBuffer?: WeakRef<ArrayBuffer>;
  #isClosed = false;

  constructor(connection: Deno.Conn) {
    this.#connection = connection;
  }

  /** Sends `message`. Resolves when it and all earlier frames are written, or the peer has disconnected. */
  send(message: IpcMessage): Promise<void> {
    return this.#enqueueFrame(0, toBytes(JSON.stringify(message)), 0);
  }

  /** Sends a copy of `bytes` in a data frame. Resolves like {@linkcode send}. */
  sendData(stream: FrameType, bytes: Uint8Array = EMPTY_BYTES, offset = 0): Promise<void> {
    return this.#enqueueFrame(stream, bytes, offset);
  }

  /** Returns the next frame, or undefined at end of stream. Its `bytes` are valid until the next call. */
  async receive(): Promise<IpcMessage | DataFrame | undefined> {
    try {
      if (this.#unreadBytes.length < HEADER_BYTES && !await this.#fillBuffer(HEADER_BYTES)) return undefined;
      headerBytes.set(this.#unreadBytes.subarray(0, HEADER_BYTES));
      const stream = header.getUint8(0), end = HEADER_BYTES + header.getUint32(1), offset = header.getFloat64(5);
      if (end > MAX_FRAME_BYTES || (this.#unreadBytes.length < end && !await this.#fillBuffer(end))) return undefined;
      const bytes = this.#unreadBytes.subarray(HEADER_BYTES, end);
      this.#unreadBytes = this.#unreadBytes.subarray(end);
      return stream === 0 ? JSON.parse(toText(bytes)) : { op: "data", stream: stream as FrameType, offset, bytes };
    } catch {
      return undefined;
    }
  }

  /**
   * Returns the next message if its `op` is the expected one, and otherwise undefined.
   *
   * @throws {RunwatchError} The peer's error, if the message is `failed`.
   */
  async receiveMessage<Op extends IpcMessage["op"]>(op: Op): Promise<Extract<IpcMessage, { op: Op }> | undefined> {
    const message = await this.receive();
    if (message?.op === "failed") throw new RunwatchError(message.kind, message.message);
    return message?.op === op ? message as Extract<IpcMessage, { op: Op }> : undefined;
  }

  [Symbol.dispose](): void {
    if (!this.#isClosed) this.#connection.close();
    this.#isClosed = true;
  }

  async #fillBuffer(length: number): Promise<boolean> {
    let filledLength = this.#unreadBytes.length;
    if (this.#buffer.length < length) this.#buffer = new Uint8Array(Math.max(length, this.#buffer.length * 2));
    if (filledLength > 0) this.#buffer.set(this.#unreadBytes);
    while (filledLength < length) {
      // Reads stop at the end of a large frame, which keeps the copy for the next frame small.
      const readLength = await this.#connection.read(
        this.#buffer.subarray(filledLength, Math.max(length, SMALL_FRAME_BYTES)),
      );
      if (readLength === null) return false;
      filledLength += readLength;
    }
    this.#unreadBytes = this.#buffer.subarray(0, filledLength);
    return true;
  }

  #enqueueFrame(stream: number, bytes: Uint8Array, offset: number): Promise<void> {
    const frame = this.#allocateFrame(HEADER_BYTES + bytes.length);
    header.setUint8(0, stream);
    header.setUint32(1, bytes.length);
    header.setFloat64(5, offset);
    frame.set(headerBytes);
    frame.set(bytes, HEADER_BYTES);
    const isIdle = this.queuedBytes === 0;
    this.queuedBytes += frame.length;
    return this.#flushed = isIdle ? this.#writeFrame(frame) : this.#flushed.then(() => this.#writeFrame(frame));
  }

  #allocateFrame(length: number): Uint8Array<ArrayBuffer> {
    if (length <= this.#idleFrame.length && this.queuedBytes === 0) return this.#idleFrame.subarray(0, length);
    const spareBuffer = length > SMALL_FRAME_BYTES ? this.#spareBuffer?.deref() : undefined;
    if (!spareBuffer || spareBuffer.byteLength < length) return new Uint8Array(new ArrayBuffer(length));
    this.#spareBuffer = undefined;
    return new Uint8Array(spareBuffer, 0, length);
  }

  async #writeFrame(frame: Uint8Array<ArrayBuffer>): Promise<void> {
    try {
      for (let offset = 0; offset < frame.length;) offset += await this.#connection.write(frame.subarray(offset));
    } catch {
      // `receive` reports the disconnect.
    }
    this.queuedBytes -= frame.length;
    if (frame.length <= SMALL_FRAME_BYTES) return;
    // Frees the previous buffer immediately, so that a burst does not accumulate them until a garbage collection.
    this.#spareBuffer?.deref()?.transfer(0);
    this.#spareBuffer = new WeakRef(frame.buffer);
  }
}
