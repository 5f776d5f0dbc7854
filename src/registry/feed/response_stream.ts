import type { Writable } from "node:stream";
import type { Principal } from "../access/principal.ts";
import type { Quotas } from "../access/quota.ts";
import { HttpError } from "../http_error.ts";
import { isOutputClosed } from "../http_reply.ts";

/** The producer of a streaming response body. */
export interface ResponseSource {
  /**
   * Returns the next bytes, or undefined at the end of the body. An empty array means that the caller must wait for
   * one later call of `onReadable`. Promises would slow the delivery of an event to many subscribers.
   */
  read(onReadable: () => void): Uint8Array | undefined;
  /** Defined for feeds, and undefined for downloads. */
  enqueuePing?(): void;
  /** Releases the source's resources. */
  close(): void;
}

/** The state that the streams of one registry share. */
export interface ResponseStreamContext {
  /** A stream is a member from its construction until it ends or is aborted. */
  openStreams: Set<ResponseStream>;
  quotas: Quotas;
  logError(error: unknown): void;
}

/** Copies a source to a response with back-pressure, and charges the quotas of `principal` meanwhile. */
export class ResponseStream {
  readonly principal: Principal;
  readonly source: ResponseSource;
  readonly #context: ResponseStreamContext;
  #output?: Writable;
  #unreadByteCount = 0;
  #isOpen = true;

  constructor(principal: Principal, source: ResponseSource, context: ResponseStreamContext) {
    this.principal = principal;
    this.source = source;
    this.#context = context;
    context.openStreams.add(this);
    context.quotas.feeds.addUsage(principal, 1);
  }

  /** Writes `initialBytes` and then the source to `output`. */
  writeTo(output: Writable, initialBytes?: Uint8Array): void {
    this.#output = output;
    if (!this.#isOpen) return this.#interruptOutput();
    if (isOutputClosed(output)) return void this.#release();
    output.on("close", () => this.#release());
    if (initialBytes) output.write(initialBytes);
    this.#copyBytes();
  }

  /** Ends the response before its source has ended. */
  abort(): void {
    if (this.#release()) this.#interruptOutput();
  }

  /** Copies bytes until the source has none or the output is full, either of which calls this function again. */
  readonly #copyBytes = (): void => {
    const output = this.#output!;
    try {
      if (this.#unreadByteCount > 0) this.#setUnreadByteCount(0);
      while (this.#isOpen) {
        const bytes = this.source.read(this.#copyBytes);
        if (!bytes) break;
        if (bytes.length === 0) return;
        if (output.write(bytes)) continue;
        this.#setUnreadByteCount(bytes.length);
        return void output.once("drain", this.#copyBytes);
      }
      if (this.#release()) output.end();
    } catch (error) {
      if (!HttpError.fromError(error)) this.#context.logError(error);
      this.abort();
    }
  };

  /** A feed ends normally, so its client reconnects. A download fails, so its client detects the truncation. */
  #interruptOutput(): void {
    if (this.source.enqueuePing) this.#output?.end();
    else this.#output?.destroy(new Error("The download was aborted before its last byte."));
  }

  /** Returns false if the stream was already released. */
  #release(): boolean {
    if (!this.#isOpen) return false;
    this.#isOpen = false;
    this.#context.openStreams.delete(this);
    this.#setUnreadByteCount(0);
    this.#context.quotas.feeds.addUsage(this.principal, -1);
    this.source.close();
    return true;
  }

  #setUnreadByteCount(byteCount: number): void {
    this.#context.quotas.unreadBytes.addUsage(this.principal, byteCount - this.#unreadByteCount);
    this.#unreadByteCount = byteCount;
  }
}
