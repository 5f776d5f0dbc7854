import { RegistryClient, type RegistryOptions } from "../client/registry_client.ts";
import { RegistryError } from "../client/registry_error.ts";
import { completesWithinTimeout, sleep } from "../os/timers.ts";

const MAX_CONSECUTIVE_FAILURES = 3;
const HEALTH_CHECK_INTERVAL_MS = 1000;
/** After this long without a caller, health checks stop and the circuit closes, so the next call sends a request. */
const IDLE_TIMEOUT_MS = 300_000;

/** The failure state of one registry. A healthy registry has none. */
interface CircuitState {
  failureCount: number;
  /** Set while the circuit is open. */
  outageCause?: string;
  /** The most recent caller. The health check uses its token and `timeoutMs`. */
  lastCaller: CircuitBreaker;
  lastCalledAt: number;
}

/** Circuit states by base URL. */
const circuitStates = new Map<string, CircuitState>();
/** For each pending `waitWhileAvailable` call, the function that ends it, mapped to the registry's base URL. */
const outageListeners = new Map<() => void, string>();

/**
 * Tracks a registry's health, in state that is shared by all instances with the same base URL. The circuit opens after
 * a timeout or three consecutive network errors or 5xx responses, and closes after one response within `timeoutMs`.
 */
export class CircuitBreaker {
  /** A client whose results update the circuit state. It sends requests even while the circuit is open. */
  readonly monitoredClient: RegistryClient;
  /** A client that bypasses the circuit state, for health checks and long polls. */
  readonly unmonitoredClient: RegistryClient;
  readonly #baseUrl: string;
  readonly #timeoutMs: number;
  /** The pending requests of `monitoredClient`, oldest first. */
  readonly #pendingRequests = new Set<{ startTime: number }>();

  constructor(registry: RegistryOptions, timeoutMs: number) {
    this.monitoredClient = new RegistryClient(registry, (sendRequest) => this.#monitorRequest(sendRequest));
    this.unmonitoredClient = new RegistryClient(registry);
    this.#baseUrl = this.monitoredClient.baseUrl;
    this.#timeoutMs = timeoutMs;
  }

  /** Returns the failure that opened the circuit, or undefined if the circuit is closed. */
  getOutageCause(): string | undefined {
    return circuitStates.has(this.#baseUrl) ? this.#touchState().outageCause : undefined;
  }

  /**
   * Returns whether `operation` settles within `timeoutMs`. If it does not, and one request has been pending for more
   * than half of that time, the circuit opens. A large upload or a series of 429 responses therefore leaves it closed.
   */
  async completesWithinTimeout(operation: Promise<unknown>): Promise<boolean> {
    if (await completesWithinTimeout(operation, this.#timeoutMs)) return true;
    const [oldestRequest] = this.#pendingRequests;
    if (oldestRequest && performance.now() - oldestRequest.startTime > this.#timeoutMs / 2) {
      this.#openCircuit(`${this.#baseUrl} timed out`);
    }
    return false;
  }

  /** Waits until `operation` settles, `timeoutMs` elapses, or the circuit is open. */
  async waitWhileAvailable(operation: Promise<unknown>): Promise<void> {
    if (this.getOutageCause()) return;
    const outage = Promise.withResolvers<void>();
    outageListeners.set(outage.resolve, this.#baseUrl);
    await this.completesWithinTimeout(Promise.race([operation, outage.promise]));
    outageListeners.delete(outage.resolve);
  }

  async #monitorRequest<T>(sendRequest: () => Promise<T>): Promise<T> {
    const request = { startTime: performance.now() };
    this.#pendingRequests.add(request);
    const recordResponse = (): void => {
      if (performance.now() - request.startTime < this.#timeoutMs) circuitStates.delete(this.#baseUrl);
    };
    try {
      const reply = await sendRequest();
      recordResponse();
      return reply;
    } catch (error) {
      if (!(error instanceof RegistryError)) throw error;
      if (error.kind !== "client") {
        if (++this.#touchState().failureCount >= MAX_CONSECUTIVE_FAILURES) this.#openCircuit(error.message);
      } else if (error.status) recordResponse();
      throw error;
    } finally {
      this.#pendingRequests.delete(request);
    }
  }

  /** Returns the registry's state, creating it if necessary, and records this instance as its last caller. */
  #touchState(): CircuitState {
    const caller = { lastCaller: this, lastCalledAt: performance.now() };
    const state = Object.assign(circuitStates.get(this.#baseUrl) ?? { failureCount: 0 }, caller);
    circuitStates.set(this.#baseUrl, state);
    return state;
  }

  #openCircuit(cause: string): void {
    const state = this.#touchState();
    if (state.outageCause) return;
    state.outageCause = cause;
    for (const [listener, baseUrl] of outageListeners) if (baseUrl === this.#baseUrl) listener();
    this.#pollUntilHealthy(state);
  }

  async #pollUntilHealthy(state: CircuitState): Promise<void> {
    for (;;) {
      await sleep(HEALTH_CHECK_INTERVAL_MS, undefined, { unref: true });
      if (circuitStates.get(this.#baseUrl) !== state) return;
      if (performance.now() - state.lastCalledAt > IDLE_TIMEOUT_MS || await state.lastCaller.#checkHealth()) break;
    }
    circuitStates.delete(this.#baseUrl);
  }

  #checkHealth(): Promise<boolean> {
    return this.unmonitoredClient.listSessions({ limit: 1 }, { timeoutMs: this.#timeoutMs })
      .then(() => true, (error: RegistryError) => error.kind === "client");
  }
}
