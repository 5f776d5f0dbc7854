import { withTimeout } from "../../os/timers.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import { readCooperatively, type TextSource } from "./text_source.ts";

/** Follows a log with reads that can time out. */
export class OutputFollower implements AsyncDisposable {
  readonly #controller = new AbortController();
  readonly #chunks: AsyncGenerator<OutputChunk>;
  #pendingRead?: Promise<IteratorResult<OutputChunk>>;

  constructor(source: TextSource, from: number, callerSignal?: AbortSignal) {
    const signal = AbortSignal.any([this.#controller.signal, ...callerSignal ? [callerSignal] : []]);
    this.#chunks = readCooperatively(source, { from, follow: true, signal });
  }

  /** Returns the next chunk, which is valid until the next call, `end` after the attempt's last one, or `timeout`. */
  async readChunk(timeoutMs = Infinity): Promise<OutputChunk | "end" | "timeout"> {
    this.#pendingRead ??= this.#chunks.next();
    const result = await (timeoutMs === Infinity ? this.#pendingRead : withTimeout(timeoutMs, this.#pendingRead));
    if (!result) return "timeout";
    this.#pendingRead = undefined;
    return result.done ? "end" : result.value;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#controller.abort();
    await Promise.allSettled([this.#pendingRead, this.#chunks.return(undefined)]);
  }
}
