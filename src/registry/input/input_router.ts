import { RunwatchError } from "../../model/errors.ts";
import { isLive, type Run } from "../../model/run.ts";
import type { TypedInput } from "../../model/typed_input.ts";
import { sleep } from "../../os/timers.ts";
import type { BusAddress, MessageBus } from "../../store/message_bus.ts";
import type { Store } from "../../store/store.ts";
import type { Principal } from "../access/principal.ts";
import { createSessionNotFoundError } from "../http_error.ts";
import { ACKNOWLEDGEMENT_TIMEOUT_MS, type ChannelRequest, type ChannelResult, InputChannel } from "./input_channel.ts";

/** How long input waits for a supervisor to reconnect, and the interval between attempts to reach it. */
const RECONNECT_TIMEOUT_MS = 3000, RECONNECT_POLL_INTERVAL_MS = 100;

/** The channel's own timeout precedes this one, unless its process has died. */
const BUS_TIMEOUT_MS = ACKNOWLEDGEMENT_TIMEOUT_MS + 1000;

/** Routes input to the registry process that a forwarded run is connected to. Disposal closes this process's channels. */
export class InputRouter implements Disposable {
  readonly #store: Store;
  readonly #bus: MessageBus;
  readonly #channels = new Map<string, InputChannel>();
  #isClosed = false;

  constructor(store: Store, bus: MessageBus) {
    this.#store = store;
    this.#bus = bus;
  }

  /** Opens a channel for the supervisor of `run`, which replaces any earlier one as the destination of its input. */
  async openChannel(run: Run, principal: Principal): Promise<InputChannel> {
    using cleanupOnError = new DisposableStack();
    const channel = cleanupOnError.use(new InputChannel(this.#store, principal, run.id)), { address } = channel;
    const handleRequest = async (json: string): Promise<string> =>
      JSON.stringify(await channel.handleRequest(JSON.parse(json)));
    channel.cleanup.use(await this.#bus.listen(address, handleRequest));
    const updatedRun = await this.#store.updateRun(run.id, (run) => ({ ...run, inputChannel: address.channel }));
    if (!updatedRun) throw createSessionNotFoundError();
    if (this.#isClosed) throw new RunwatchError("unavailable", "the registry is shutting down");
    if (run.inputChannel) this.#channels.get(run.inputChannel)?.[Symbol.dispose]();
    this.#channels.set(address.channel, channel);
    channel.cleanup.defer(() => this.#channels.delete(address.channel));
    channel.startPings();
    cleanupOnError.move();
    return channel;
  }

  /** Sends `input` to the supervisor of `run`. It is sent again only while it is known to have reached no channel. */
  async sendInput({ id, attempt, inputChannel }: Run, input: TypedInput): Promise<ChannelResult> {
    for (const deadline = performance.now() + RECONNECT_TIMEOUT_MS;;) {
      const result = await this.sendRequest({ runId: id, channel: inputChannel! }, { input });
      if (result.failure !== "unreachable" || performance.now() > deadline || this.#isClosed) return result;
      await sleep(RECONNECT_POLL_INTERVAL_MS);
      const run = await this.#store.getRun(id);
      if (run?.attempt !== attempt || !isLive(run.state.status)) return result;
      inputChannel = run.inputChannel;
    }
  }

  /** Passes `request` to the channel at `address`, in this process or in another. */
  async sendRequest(address: BusAddress, request: ChannelRequest): Promise<ChannelResult> {
    const channel = this.#channels.get(address.channel);
    if (channel) return await channel.handleRequest(request);
    const result = await this.#bus.sendRequest(address, JSON.stringify(request), BUS_TIMEOUT_MS);
    return "reply" in result ? JSON.parse(result.reply) : result;
  }

  [Symbol.dispose](): void {
    this.#isClosed = true;
    for (const channel of this.#channels.values()) channel[Symbol.dispose]();
  }
}
