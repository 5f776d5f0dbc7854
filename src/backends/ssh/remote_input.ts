import { sleep } from "../../os/timers.ts";
import { concatBytes } from "../../text/bytes.ts";
import type { RemoteAttempt } from "./remote_attempt.ts";

/** Queue size above which writers should wait. It is large because each batch opens a connection. */
const MAX_QUEUED_BYTES = 8 << 20;

const RETRY_DELAY_MS = 1000;

/** The stdin of a remote command. Each batch has a unique id, so a retry after a disconnect is idempotent. */
export class RemoteInput {
  readonly #remote: RemoteAttempt;
  #queue: Uint8Array[] = [];
  #queuedBytes = 0;
  #isClosing = false;
  #hasCommandExited = false;
  #lastBatch: Promise<void> = Promise.resolve();
  /** The batch that will send `#queue`. Undefined once it has started. */
  #pendingBatch?: Promise<void>;

  /** Retries stop when `commandExited` resolves. */
  constructor(remote: RemoteAttempt, commandExited: Promise<unknown>) {
    this.#remote = remote;
    commandExited.then(() => this.#hasCommandExited = true);
  }

  /** Whether the queue exceeds `MAX_QUEUED_BYTES`, so that a writer should await `writeInput`. */
  get isFull(): boolean {
    return this.#queuedBytes > MAX_QUEUED_BYTES;
  }

  /** Resolves when `bytes` are written to the command's stdin, or the command has exited. */
  writeInput(bytes: Uint8Array): Promise<void> {
    this.#queue.push(bytes.slice());
    this.#queuedBytes += bytes.length;
    return this.#scheduleBatch();
  }

  /** Closes the command's stdin after the queued bytes. */
  closeInput(): void {
    this.#isClosing = true;
    this.#scheduleBatch();
  }

  #scheduleBatch(): Promise<void> {
    return this.#pendingBatch ??= this.#lastBatch = this.#lastBatch.then(async () => {
      const stdin = concatBytes(this.#queue);
      [this.#queue, this.#queuedBytes, this.#pendingBatch] = [[], 0, undefined];
      const body = `write_input ${crypto.randomUUID()} ${stdin.length} ${this.#isClosing ? "last" : "more"}`;
      while (!this.#hasCommandExited && !(await this.#remote.executeScript(body, { stdin })).reply) {
        await sleep(RETRY_DELAY_MS);
      }
    });
  }
}
