import { sleep } from "../os/timers.ts";

/** Where a view's background work ends, and where it reports its errors. */
export interface TaskContext {
  signal: AbortSignal;
  onError(error: unknown): void;
}

/** Runs an operation on request, one call at a time. The requests that arrive during a call share the next one. */
export class ThrottledTask {
  readonly #operation: () => Promise<void>;
  readonly #minPauseMs: number;
  readonly #context: TaskContext;
  #pendingCall: Promise<void> | undefined;
  #pause: Promise<void> = Promise.resolve();

  /** If `minPauseMs` is not 0, each call is followed by a pause of that long, or as long as the call took, up to 1 s. */
  constructor(operation: () => Promise<void>, minPauseMs: number, context: TaskContext) {
    this.#operation = operation;
    this.#minPauseMs = minPauseMs;
    this.#context = context;
  }

  /** Resolves after a call that starts later than this request. It never rejects. */
  requestCall(): Promise<void> {
    if (this.#pendingCall) return this.#pendingCall;
    const { signal, onError } = this.#context;
    let startTime = 0;
    const call = this.#pendingCall = this.#pause.then(() => {
      this.#pendingCall = undefined;
      startTime = performance.now();
      if (!signal.aborted) return this.#operation();
    }).catch((error) => signal.aborted ? undefined : onError(error));
    this.#pause = this.#minPauseMs === 0
      ? call
      : call.then(() => sleep(Math.max(this.#minPauseMs, Math.min(performance.now() - startTime, 1000)), signal));
    return call;
  }
}
