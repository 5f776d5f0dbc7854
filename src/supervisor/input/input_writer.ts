import { RunwatchError } from "../../model/errors.ts";
import { DEFAULT_INPUT_TIMEOUT_MS, type TypedInput } from "../../model/typed_input.ts";
import { MAX_CANONICAL_LINE_BYTES, PtyInputQueue } from "../../os/pty_input.ts";
import { completesWithinTimeout, sleep } from "../../os/timers.ts";
import type { InputMode } from "../../terminal/key_encoding.ts";
import { concatBytes, toBytes } from "../../text/bytes.ts";
import { formatDuration } from "../../text/units.ts";
import { encodePlainInput, type InputStep, planTerminalInput } from "./input_steps.ts";

/** The command that an {@linkcode InputWriter} types into. */
export interface InputTarget {
  write(bytes: Uint8Array): Promise<void> | undefined;
  /** Returns the terminal's modes. Absent if the command reads a pipe. */
  getMode?(): InputMode;
  /** The path of the command's terminal, if that is on this machine. */
  terminalPath?: string;
}

/** One write to a local terminal. It fits in the kernel's queue, so a write never blocks or loses bytes. */
const CHUNK_BYTES = MAX_CANONICAL_LINE_BYTES >> 1;

/** One write to a pipe or a container. The stall timeout applies to each. */
const STREAM_CHUNK_BYTES = 256 << 10;

/** Short input that stays unread for this long is type-ahead: the sender is released, and the rest follows later. */
const TYPE_AHEAD_MS = 250;

/** Separates two steps where the program's reads cannot be observed. */
const REMOTE_STEP_PAUSE_MS = 30;

/** A program that is blocked in a read consumes its input within this time, which is less than a timer's resolution. */
const SPIN_MS = 1;

/** The longest wait for a program to return to raw mode between two steps. */
const RAW_MODE_TIMEOUT_MS = 200;

const MAX_POLL_INTERVAL_MS = 1000;

/** In canonical mode this hands the incomplete line to the program, and is not itself delivered. */
const END_OF_TRANSMISSION = Uint8Array.of(4);

function findLineEnd(bytes: Uint8Array, isLast = false): number {
  return bytes[isLast ? "findLastIndex" : "findIndex"]((byte) =>
    byte === 10 || byte === 13 || byte === 3 || byte === 4
  );
}

/** Types input into a command, one request at a time, without losing any of it to the terminal's limits. */
export class InputWriter {
  readonly #target: InputTarget;
  #lastDelivery: Promise<unknown> = Promise.resolve();
  /** Aborted when another request arrives, so that type-ahead cannot hold back an interrupt. */
  #superseded = new AbortController();
  /** The length of the incomplete line that this writer has left in the terminal. */
  #lineBytes = 0;

  constructor(target: InputTarget) {
    this.#target = target;
  }

  /**
   * Resolves once `input` is written or has become type-ahead. `delivered` resolves when its last byte is written.
   * `onStart` is called when the request's turn comes, and may throw to refuse it.
   *
   * @throws {RunwatchError} `refused`, if the command does not read the input, or could not receive it whole.
   */
  async write(input: TypedInput, onStart: () => void): Promise<{ delivered: Promise<void> }> {
    this.#superseded.abort();
    const { signal } = this.#superseded = new AbortController(), typeAhead = Promise.withResolvers<void>();
    const delivered = this.#lastDelivery.then(() => {
      onStart();
      return this.#deliverInput(input, signal, typeAhead.resolve);
    });
    this.#lastDelivery = delivered.catch(() => {});
    await Promise.race([delivered, typeAhead.promise]);
    return { delivered };
  }

  async #deliverInput(input: TypedInput, superseded: AbortSignal, onTypeAhead: () => void): Promise<void> {
    const { getMode, terminalPath } = this.#target, { stallTimeoutMs = DEFAULT_INPUT_TIMEOUT_MS } = input;
    if (!getMode) return await this.#writeStream(toBytes(encodePlainInput(input, "\n")), stallTimeoutMs);
    const steps = planTerminalInput(input);
    if (!terminalPath) return await this.#writeRemoteSteps(steps, getMode, stallTimeoutMs);
    using queue = new PtyInputQueue(terminalPath);
    let wasRaw = false;
    for (const [index, step] of steps.entries()) {
      if (index > 0 && (wasRaw || !queue.isCanonical)) {
        if (!await waitUntilRead(queue, TYPE_AHEAD_MS)) {
          onTypeAhead();
          await waitUntilRead(queue, Infinity, superseded);
        }
        const pauseMs = steps[index - 1].getPauseMs?.(getMode());
        if (pauseMs) await sleep(pauseMs);
        await waitForRawMode(queue);
      }
      wasRaw = !queue.isCanonical;
      await this.#writeChunks(toBytes(step.encodeInput(getMode())), queue, stallTimeoutMs);
    }
  }

  async #writeChunks(bytes: Uint8Array, queue: PtyInputQueue, stallTimeoutMs: number): Promise<void> {
    for (let offset = 0; offset < bytes.length; offset += CHUNK_BYTES) {
      const chunk = bytes.subarray(offset, offset + CHUNK_BYTES), firstLineEnd = findLineEnd(chunk);
      const lineBytes = this.#lineBytes + (firstLineEnd < 0 ? chunk.length : firstLineEnd);
      const splitsLine = queue.isCanonical && lineBytes >= MAX_CANONICAL_LINE_BYTES - 1;
      if (splitsLine) {
        await this.#target.write(END_OF_TRANSMISSION);
        this.#lineBytes = 0;
      }
      const isWritten = (offset === 0 && !splitsLine || await waitUntilRead(queue, stallTimeoutMs)) &&
        await completesWithinTimeout(Promise.resolve(this.#target.write(chunk)), stallTimeoutMs);
      if (!isWritten) {
        queue.discardInput();
        this.#lineBytes = 0;
        throw createStallError(stallTimeoutMs, `the unread part of the ${bytes.length} bytes was discarded`);
      }
      this.#lineBytes = !queue.isCanonical
        ? 0
        : firstLineEnd < 0
        ? this.#lineBytes + chunk.length
        : chunk.length - 1 - findLineEnd(chunk, true);
    }
  }

  async #writeRemoteSteps(steps: InputStep[], getMode: () => InputMode, stallTimeoutMs: number): Promise<void> {
    // A program that has enabled bracketed paste edits its own lines. Otherwise the terminal may be in canonical mode.
    let lineBytes = this.#lineBytes;
    for (
      const byte of getMode().bracketedPaste ? [] : concatBytes(steps.map((step) => toBytes(step.encodeInput({}))))
    ) {
      lineBytes = findLineEnd(Uint8Array.of(byte)) < 0 ? lineBytes + 1 : 0;
      if (lineBytes <= MAX_CANONICAL_LINE_BYTES) continue;
      throw new RunwatchError(
        "refused",
        `Cannot send input: a container's terminal cuts a line at ${MAX_CANONICAL_LINE_BYTES} bytes; send shorter lines.`,
      );
    }
    this.#lineBytes = lineBytes;
    for (const [index, step] of steps.entries()) {
      if (index > 0) await sleep(Math.max(REMOTE_STEP_PAUSE_MS, steps[index - 1].getPauseMs?.(getMode()) ?? 0));
      await this.#writeStream(toBytes(step.encodeInput(getMode())), stallTimeoutMs);
    }
  }

  async #writeStream(bytes: Uint8Array, stallTimeoutMs: number): Promise<void> {
    for (let offset = 0; offset < bytes.length; offset += STREAM_CHUNK_BYTES) {
      const written = this.#target.write(bytes.subarray(offset, offset + STREAM_CHUNK_BYTES));
      if (!written || await completesWithinTimeout(written, stallTimeoutMs)) continue;
      const queuedBytes = Math.min(bytes.length, offset + STREAM_CHUNK_BYTES);
      throw createStallError(stallTimeoutMs, `the first ${queuedBytes} of ${bytes.length} bytes stay queued for it`);
    }
  }
}

/** Resolves to whether the program reads its pending input before `timeoutMs` elapses or `signal` aborts. */
async function waitUntilRead(queue: PtyInputQueue, timeoutMs: number, signal?: AbortSignal): Promise<boolean> {
  for (const startTime = performance.now(); queue.hasUnreadInput;) {
    const elapsedMs = performance.now() - startTime;
    if (elapsedMs >= timeoutMs || signal?.aborted) return false;
    if (elapsedMs > SPIN_MS) await sleep(Math.min(elapsedMs / 4, MAX_POLL_INTERVAL_MS, timeoutMs - elapsedMs), signal);
  }
  return true;
}

/** Some programs, such as irb, are in raw mode only during each read. Input between two would be echoed and translated. */
async function waitForRawMode(queue: PtyInputQueue): Promise<void> {
  for (const deadline = performance.now() + RAW_MODE_TIMEOUT_MS; queue.isCanonical && performance.now() < deadline;) {
    await sleep(1);
  }
}

function createStallError(timeoutMs: number, consequence: string): RunwatchError {
  return new RunwatchError(
    "refused",
    `Cannot send input: the command has not read its input for ${
      formatDuration(timeoutMs)
    }, so the write timed out; ${consequence}.`,
  );
}
