import { getHttpStatus, RegistryError } from "../../client/registry_error.ts";
import { getErrorMessage } from "../../model/errors.ts";
import { type InputRequest, LIMITS } from "../../model/wire.ts";
import { toBytes } from "../../text/bytes.ts";

const CTRL_C = "\x03";

/** Input within this time of the previous one continues it, and can itself have replaced the question. */
const CONTINUATION_MS = 2000;

/** After a failure, keystrokes are dropped until a pause of this length, since they continue the input that failed. */
const FAILURE_PAUSE_MS = 1000;

interface QueuedInput {
  request: InputRequest;
  result: PromiseWithResolvers<boolean>;
}

function describeFailure(error: unknown): string {
  const reason = error instanceof RegistryError && error.reason || getErrorMessage(error);
  return (getHttpStatus(error) ?? 500) < 500
    ? `Your input was not typed: ${reason}`
    : `Your input may not have been typed: ${reason}`;
}

/** Sends input to a run in order and at most once: one request at a time, without retries. */
export class InputQueue {
  /** The `since` of the question that the user sees, if the run is waiting. */
  questionSince: string | undefined;
  readonly #sendInput: (request: InputRequest) => Promise<unknown>;
  readonly #onFailure: (message: string) => void;
  /** The first entry is being sent. */
  #queue: QueuedInput[] = [];
  #lastInputTime = -Infinity;
  #lastDropTime = -Infinity;

  constructor(sendInput: (request: InputRequest) => Promise<unknown>, onFailure: (message: string) => void) {
    this.#sendInput = sendInput;
    this.#onFailure = onFailure;
  }

  /** Sends `text` and Enter as the answer to the question with `questionSince`. Returns whether it was typed. */
  sendLine(text: string, questionSince: string | undefined): Promise<boolean> {
    return this.#enqueueRequest({ text, appendEnter: true, questionSince });
  }

  /** Sends a key such as `Up`. Ctrl-C answers no question, so it is sent whatever the run is doing. */
  sendKey(key: string): void {
    this.#enqueueRequest({ keys: [key], questionSince: key === "ctrl-c" ? undefined : this.#getAnsweredQuestion() });
  }

  /** Sends the characters that a terminal has encoded. Those typed during a request share the next one. */
  sendCharacters(text: string): void {
    if (text !== CTRL_C && performance.now() - this.#lastDropTime < FAILURE_PAUSE_MS) {
      return void (this.#lastDropTime = performance.now());
    }
    const request = this.#queue.length > 1 ? this.#queue.at(-1)!.request : undefined;
    if (request?.appendEnter === false && toBytes(request.text + text).length <= LIMITS.input) request.text += text;
    else {
      const questionSince = text === CTRL_C ? undefined : this.#getAnsweredQuestion();
      this.#enqueueRequest({ text, appendEnter: false, questionSince });
    }
  }

  #getAnsweredQuestion(): string | undefined {
    const isContinuation = this.#queue.length > 0 || performance.now() - this.#lastInputTime < CONTINUATION_MS;
    return isContinuation ? undefined : this.questionSince;
  }

  #enqueueRequest(request: InputRequest): Promise<boolean> {
    const result = Promise.withResolvers<boolean>();
    if (this.#queue.push({ request, result }) === 1) this.#drainQueue();
    return result.promise;
  }

  async #drainQueue(): Promise<void> {
    try {
      while (this.#queue.length > 0) {
        await this.#sendInput(this.#queue[0].request);
        this.#lastInputTime = performance.now();
        this.#queue.shift()!.result.resolve(true);
      }
    } catch (error) {
      // The rest of the input would mean something else without its start.
      for (const { result } of this.#queue.splice(0)) result.resolve(false);
      [this.#lastInputTime, this.#lastDropTime] = [-Infinity, performance.now()];
      this.#onFailure(describeFailure(error));
    }
  }
}
