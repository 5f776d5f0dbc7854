import { PassThrough, type Writable } from "node:stream";
import { encodeFrame } from "../../client/sse.ts";
import { isLive } from "../../model/run.ts";
import { INPUT_PING_INTERVAL_MS, type TypedInput } from "../../model/typed_input.ts";
import type { InputAcknowledgement, InputFrame } from "../../model/wire.ts";
import { withTimeout } from "../../os/timers.ts";
import type { BusAddress } from "../../store/message_bus.ts";
import type { Store } from "../../store/store.ts";
import { isCredentialValid, type Principal } from "../access/principal.ts";
import { isOutputClosed } from "../http_reply.ts";

/** A supervisor's report on one input. */
export type InputReceipt = Pick<InputAcknowledgement, "offset" | "activitySince" | "error">;

/** A message for an {@linkcode InputChannel}. */
export type ChannelRequest = { input: TypedInput } | { n: number; receipt: InputReceipt };

/** The result of a {@linkcode ChannelRequest}. `unreachable` input was not typed, and `unanswered` input may have been. */
export type ChannelResult = InputReceipt & { failure?: "unreachable" | "unanswered" };

/** Exceeds the time for which a supervisor lets its command leave input unread. */
export const ACKNOWLEDGEMENT_TIMEOUT_MS = 15_000;

/** Bounds the memory of a connection whose supervisor does not read. */
const MAX_PENDING_INPUTS = 256;

/** One connection on which a forwarding supervisor receives input. Input is never repeated on a later connection. */
export class InputChannel implements Disposable {
  readonly address: BusAddress;
  /** Disposed of when the channel closes. */
  readonly cleanup: DisposableStack = new DisposableStack();
  readonly #store: Store;
  readonly #principal: Principal;
  readonly #pendingInputs = new Map<number, (result: ChannelResult) => void>();
  readonly #frames = new PassThrough();
  #lastNumber = 0;

  /** `principal` is the supervisor's. The channel closes once its credential is invalid. */
  constructor(store: Store, principal: Principal, runId: string) {
    this.#store = store;
    this.#principal = principal;
    this.address = { runId, channel: crypto.randomUUID() };
  }

  /** Writes the SSE body, of {@linkcode InputFrame}s, to `output`. The channel closes when `output` does. */
  writeTo(output: Writable): void {
    if (isOutputClosed(output)) this[Symbol.dispose]();
    else this.#frames.pipe(output).once("close", () => this[Symbol.dispose]());
  }

  /** Sends the first frame, and starts the pings. Call it once the run's record names this channel. */
  startPings(): void {
    if (this.cleanup.disposed) return;
    this.#sendFrame();
    // While the store is unavailable the channel stays open, as no input can be authorized either.
    this.cleanup.adopt(setInterval(() => this.#sendPing().catch(() => {}), INPUT_PING_INTERVAL_MS), clearInterval);
  }

  /** Sends an input and waits for its receipt, or passes a receipt to the request that waits for it. */
  async handleRequest(request: ChannelRequest): Promise<ChannelResult> {
    if ("receipt" in request) {
      this.#pendingInputs.get(request.n)?.(request.receipt);
      return {};
    }
    if (this.cleanup.disposed) return { failure: "unreachable" };
    if (this.#pendingInputs.size >= MAX_PENDING_INPUTS) {
      return { error: `Cannot send input: ${MAX_PENDING_INPUTS} earlier inputs are still pending.` };
    }
    const n = ++this.#lastNumber, { promise, resolve } = Promise.withResolvers<ChannelResult>();
    this.#pendingInputs.set(n, resolve);
    this.#sendFrame({ n, input: request.input });
    const result = await withTimeout(ACKNOWLEDGEMENT_TIMEOUT_MS, promise);
    this.#pendingInputs.delete(n);
    if (!result) this[Symbol.dispose]();
    return result ?? { failure: "unanswered" };
  }

  [Symbol.dispose](): void {
    this.#frames.end();
    for (const resolve of this.#pendingInputs.values()) resolve({ failure: "unanswered" });
    this.cleanup.dispose();
  }

  async #sendPing(): Promise<void> {
    this.#sendFrame();
    const { runId, channel } = this.address, store = this.#store;
    const [run, isValid] = await Promise.all([store.getRun(runId), isCredentialValid(store, this.#principal)]);
    // The input that ends a run is acknowledged after the end.
    const isNeeded = this.#pendingInputs.size > 0 || (run?.inputChannel === channel && isLive(run.state.status));
    if (!isValid || !isNeeded) this[Symbol.dispose]();
  }

  #sendFrame(delivery?: InputFrame["delivery"]): void {
    const frame: InputFrame = { channel: this.address.channel, clockMs: Math.round(performance.now()), delivery };
    if (this.#frames.writable) this.#frames.write(encodeFrame({ event: "input", data: JSON.stringify(frame) }));
  }
}
