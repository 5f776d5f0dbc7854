import { checkResult, compileTrampolines, type FfiBuffer, getErrno, libc } from "./libc.ts";
import { C, IS_LINUX } from "./platform.ts";

/** Builds a `pollfd`. `events` occupies the low half of its second 32-bit word. */
function createPollSet(events: number, fd: number): Int32Array<ArrayBuffer> {
  return Int32Array.of(fd, events);
}

/** Reused by synchronous calls, because passing a new array to libc allocates native memory. */
const immediatePollSet = createPollSet(0, 0);

/** Returns the `revents` of `fd` for `events`, without waiting. */
function pollImmediately(events: number, fd: number): number {
  immediatePollSet[0] = fd;
  immediatePollSet[1] = events;
  return libc.poll(immediatePollSet, 1, 0) > 0 ? immediatePollSet[1] >> 16 : 0;
}

/** Returns whether a `read` of `fd` would return data. */
export function isReadable(fd: number): boolean {
  return (pollImmediately(C.POLLIN, fd) & C.POLLIN) !== 0;
}

/** Sets `FD_CLOEXEC` on `fd`, and returns `fd`. */
export function setCloseOnExec(fd: number): number {
  libc.fcntl(fd, C.F_SETFD, C.FD_CLOEXEC);
  return fd;
}

/** Sets `O_NONBLOCK` on `fd`, and returns `fd`. */
export function setNonBlocking(fd: number): number {
  libc.fcntl(fd, C.F_SETFL, C.O_NONBLOCK);
  return fd;
}

/** Opens a close-on-exec pipe. `bytes` requests a capacity, which the system may ignore. */
export function openPipe(bytes?: number): { reader: number; writer: number } {
  const fds = new Int32Array(2);
  checkResult(libc.pipe(fds));
  if (IS_LINUX && bytes) libc.fcntl(fds[0], C.F_SETPIPE_SZ, bytes);
  return { reader: setCloseOnExec(fds[0]), writer: setCloseOnExec(fds[1]) };
}

/** Queues writes to a non-blocking descriptor, in order. Data is discarded once the read end is closed. */
export class DescriptorWriter {
  readonly #fd: number;
  #backlog?: Promise<void>;

  constructor(fd: number) {
    this.#fd = fd;
  }

  /** Writes `bytes`, which may be reused after the call. Returns a promise only if some of them are queued. */
  write(bytes: Uint8Array): Promise<void> | undefined {
    const remaining = this.#backlog ? bytes : this.#writeAvailable(bytes);
    if (!this.#backlog && remaining.length === 0) return undefined;
    const backlog: Promise<void> = this.#writeBacklog(this.#backlog, remaining.slice()).then(() => {
      if (this.#backlog === backlog) this.#backlog = undefined;
    });
    return this.#backlog = backlog;
  }

  async #writeBacklog(previousWrite: Promise<void> | undefined, bytes: Uint8Array): Promise<void> {
    await previousWrite;
    while ((bytes = this.#writeAvailable(bytes)).length > 0) {
      await libc.pollAsync(createPollSet(C.POLLOUT, this.#fd), 1, -1);
    }
  }

  #writeAvailable(bytes: Uint8Array): Uint8Array {
    const written = libc.write(this.#fd, bytes as FfiBuffer, bytes.length);
    return bytes.subarray(written >= 0 ? written : getErrno() === C.EAGAIN ? 0 : bytes.length);
  }
}

/** A descriptor that polls as writable accepts this many bytes without blocking. */
const ATOMIC_WRITE_BYTES = 512;

const SEEK_CUR = 1;

/** Returns whether a write to `fd` can wait for a reader, unlike one to a regular file or `/dev/null`. */
export function canWriteBlock(fd: number): boolean {
  return libc.lseek(fd, 0n, SEEK_CUR) < 0 || libc.isatty(fd) === 1;
}

/**
 * Writes to a descriptor that other processes share, such as stdout, without blocking this thread or setting
 * `O_NONBLOCK`. Resolves to 0, or to the `errno` of a failed write. Without `canBlock`, no other thread is needed.
 */
export async function writeToSharedDescriptor(fd: number, bytes: Uint8Array, canBlock = true): Promise<number> {
  const maxImmediateBytes = canBlock ? ATOMIC_WRITE_BYTES : Infinity;
  while (bytes.length > 0) {
    const isImmediate = bytes.length <= maxImmediateBytes && pollImmediately(C.POLLOUT, fd) !== 0;
    let written = isImmediate ? -1 : await libc.writeAsync(fd, bytes as FfiBuffer, bytes.length);
    if (written < 0) {
      // `errno` is thread-local, so a write that failed on another thread is retried on this one.
      if (!isImmediate) await libc.pollAsync(createPollSet(C.POLLOUT, fd), 1, -1);
      written = libc.write(fd, bytes as FfiBuffer, Math.min(bytes.length, maxImmediateBytes));
      if (written < 0 && getErrno() !== C.EAGAIN && getErrno() !== C.EINTR) return getErrno();
    }
    bytes = bytes.subarray(Math.max(0, written));
  }
  return 0;
}

/** Receives `bytes`, valid only during the call. A returned promise pauses reading until it settles. */
export type ChunkConsumer = (bytes: Uint8Array) => Promise<void> | undefined;

/** After a read of this size more data is likely, so a short synchronous poll is cheaper than an asynchronous one. */
const BURST_BYTES = 1024;

/** Maximum time that a burst blocks the event loop, which bounds the latency added to viewers and requests. */
const TIME_SLICE_MS = 4;

/** After this much output, more is likely to repay the compilation. */
const TRAMPOLINE_THRESHOLD_BYTES = 2 << 20;

/** Reads a non-blocking descriptor. While there is no data it blocks in `poll` and uses no timer. */
export class DescriptorReader {
  /** Resolves at end of file, or after {@linkcode drain} has been called. */
  readonly endOfFile: Promise<void>;
  /** The number of bytes read. */
  byteCount = 0;
  /** True while the consumer applies back-pressure. */
  isPaused = false;
  readonly #fd: number;
  readonly #consumeChunk: ChunkConsumer;
  readonly #buffer: FfiBuffer;
  readonly #pollSet: Int32Array<ArrayBuffer>;
  #backpressure?: Promise<void>;
  #isEndOfFile = false;
  #isStopped = false;

  constructor(fd: number, bufferBytes: number, consumeChunk: ChunkConsumer) {
    this.#fd = fd;
    this.#consumeChunk = consumeChunk;
    this.#buffer = new Uint8Array(bufferBytes);
    this.#pollSet = createPollSet(C.POLLIN, fd);
    this.endOfFile = this.#readLoop();
  }

  /**
   * Reads the remaining data and stops. Other processes may keep the descriptor open and continue writing, so this
   * reads at most `bytes` and waits at most `graceMs`. Resolves to whether it reached end of file.
   */
  async drain(bytes: number, graceMs: number): Promise<boolean> {
    this.#isStopped = true;
    await this.#backpressure;
    const deadline = performance.now() + graceMs;
    while (!this.#isEndOfFile && bytes > 0) {
      const length = this.#readChunk();
      await this.#backpressure;
      bytes -= length;
      const remainingMs = Math.ceil(deadline - performance.now());
      if (length > 0 || this.#isEndOfFile) continue;
      if (remainingMs <= 0) break;
      await libc.pollAsync(this.#pollSet, 1, remainingMs);
    }
    return this.#isEndOfFile;
  }

  async #readLoop(): Promise<void> {
    const pollSet = createPollSet(C.POLLIN, this.#fd);
    while (!this.#isEndOfFile && !this.#isStopped) {
      await libc.pollAsync(pollSet, 1, -1);
      const sliceDeadline = performance.now() + TIME_SLICE_MS;
      for (let isBurst = true; isBurst && !this.#isStopped && performance.now() < sliceDeadline;) {
        isBurst = this.#readChunk() >= BURST_BYTES;
        if (!this.#backpressure) continue;
        this.isPaused = true;
        await this.#backpressure;
        this.isPaused = false;
      }
    }
  }

  /** Passes up to one buffer of data to the consumer, and returns its length. */
  #readChunk(): number {
    const buffer = this.#buffer;
    let filledLength = 0;
    for (let sliceDeadline = 0; filledLength < buffer.length;) {
      const length = libc.read(
        this.#fd,
        filledLength ? buffer.subarray(filledLength) : buffer,
        buffer.length - filledLength,
      );
      if (length > 0) {
        filledLength += length;
        if (filledLength < BURST_BYTES) break;
        continue;
      }
      this.#isEndOfFile = length === 0 || getErrno() !== C.EAGAIN;
      sliceDeadline ||= performance.now() + TIME_SLICE_MS;
      if (
        this.#isEndOfFile || filledLength === 0 || performance.now() > sliceDeadline ||
        libc.poll(this.#pollSet, 1, 1) <= 0
      ) {
        break;
      }
    }
    this.#backpressure = filledLength > 0 ? this.#consumeChunk(buffer.subarray(0, filledLength)) : undefined;
    this.byteCount += filledLength;
    if (this.byteCount > TRAMPOLINE_THRESHOLD_BYTES) compileTrampolines();
    return filledLength;
  }
}
