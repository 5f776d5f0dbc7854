import type { RegistryClient } from "../../client/registry_client.ts";
import { getHttpStatus, isTransient } from "../../client/registry_error.ts";
import { getBackoffMs, retryRequest } from "../../client/retry.ts";
import { readFrames } from "../../client/sse.ts";
import { getErrorMessage, RunwatchError } from "../../model/errors.ts";
import { INPUT_PING_INTERVAL_MS } from "../../model/typed_input.ts";
import type { InputAcknowledgement, InputFrame } from "../../model/wire.ts";
import { sleep, startTimer } from "../../os/timers.ts";
import { type InputContext, typeInput } from "../input/input_service.ts";

/** Input that was in transit for longer is discarded, because its sender no longer expects it to be typed. */
const MAX_DELAY_MS = 5000;

/** A connection that has missed two pings is replaced. */
const IDLE_TIMEOUT_MS = 2.5 * INPUT_PING_INTERVAL_MS;

/** The delay after a refusal, which ends when the registry is upgraded or restarted with `--allow-input`. */
const REFUSAL_RETRY_DELAY_MS = 10_000;

/** The time for which an acknowledgement is retried. */
const ACKNOWLEDGEMENT_TIMEOUT_MS = 3000;

/** The session whose input is received, and the command that it is typed into. */
export interface InputReceiverOptions {
  client: RegistryClient;
  sessionId: string;
  holder: string;
  context: InputContext;
  hasEnded(): boolean;
}

/** Types the input that a registry has for a run with `--allow-input`. Disposal completes pending acknowledgements. */
export class InputReceiver implements AsyncDisposable {
  /** Resolves once the first attempt to connect has succeeded or failed. */
  readonly opened: Promise<void>;
  /** Set while the registry answers the connection request with an error. */
  warning?: string;
  readonly #options: InputReceiverOptions;
  readonly #abortController = new AbortController();
  readonly #opened = Promise.withResolvers<void>();
  readonly #pendingDeliveries = new Set<Promise<void>>();
  #failureCount = 0;

  constructor(options: InputReceiverOptions) {
    this.#options = options;
    this.opened = this.#opened.promise;
    this.#maintainConnection();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#pendingDeliveries);
    this.#abortController.abort();
  }

  async #maintainConnection(): Promise<void> {
    for (const { signal } = this.#abortController; !signal.aborted;) {
      const error = await this.#receiveFrames().catch((error) => error);
      const hasResponse = getHttpStatus(error) !== undefined, isRefused = hasResponse && !isTransient(error);
      if (hasResponse) this.warning = `The run gets no input from the registry: ${getErrorMessage(error)}.`;
      this.#opened.resolve();
      await sleep(isRefused ? REFUSAL_RETRY_DELAY_MS : getBackoffMs(++this.#failureCount), signal);
    }
  }

  /** Reads one connection until it ends, is idle or falls behind. */
  async #receiveFrames(): Promise<void> {
    const { client, sessionId, holder } = this.#options, connection = new AbortController();
    const closeConnection = (): void => connection.abort();
    using cleanup = new DisposableStack();
    let idleTimer = startTimer(IDLE_TIMEOUT_MS, closeConnection, { unref: true });
    cleanup.defer(() => (idleTimer.cancel(), closeConnection()));
    const signal = AbortSignal.any([this.#abortController.signal, connection.signal]);
    const response = await client.openInputStream(sessionId, holder, signal);
    // The smallest difference between the clocks, from the fastest frame. The wall clock also counts a suspension.
    let minClockOffsetMs = Infinity;
    for await (const frames of readFrames(response, client.baseUrl)) {
      idleTimer.cancel();
      idleTimer = startTimer(IDLE_TIMEOUT_MS, closeConnection, { unref: true });
      for (const { data } of frames) {
        const { channel, clockMs, delivery }: InputFrame = JSON.parse(data), clockOffsetMs = Date.now() - clockMs;
        minClockOffsetMs = Math.min(minClockOffsetMs, clockOffsetMs);
        if (clockOffsetMs - minClockOffsetMs > MAX_DELAY_MS) return;
        this.#failureCount = 0;
        this.warning = undefined;
        this.#opened.resolve();
        if (!delivery) continue;
        // The next input does not wait for this one's acknowledgement. `typeInput` keeps the order of its calls.
        const delivered = this.#deliverInput(channel, delivery).finally(() =>
          this.#pendingDeliveries.delete(delivered)
        );
        this.#pendingDeliveries.add(delivered);
      }
    }
  }

  async #deliverInput(channel: string, { n, input }: NonNullable<InputFrame["delivery"]>): Promise<void> {
    const { client, sessionId, holder, context, hasEnded } = this.#options;
    const body: InputAcknowledgement = { holder, channel, n };
    try {
      if (hasEnded()) throw new RunwatchError("refused", "Cannot send input: the run has ended.");
      body.offset = (await typeInput(context, input)).offset;
      body.activitySince = new Date(context.activityMonitor.activity.since).toISOString();
    } catch (error) {
      body.error = getErrorMessage(error);
    }
    const signal = AbortSignal.timeout(ACKNOWLEDGEMENT_TIMEOUT_MS);
    // Without an acknowledgement, the registry tells the sender that the input may have been typed.
    await retryRequest(() => client.acknowledgeInput(sessionId, body, { signal }), { signal }).catch(() => {});
  }
}
