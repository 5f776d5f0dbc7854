import type { Terminal } from "@xterm/xterm";
import type { ScreenReply } from "../../model/text_wire.ts";
import { type TaskContext, ThrottledTask } from "../throttled_task.ts";

/** Output is retained so that it can follow a snapshot that was taken before it. */
const MAX_RETAINED_BYTES = 1 << 20;

/** With more unparsed output than this, the terminal skips to a new snapshot. */
const MAX_UNPARSED_BYTES = 2 << 20;

const SNAPSHOT_PAUSE_MS = 250;

/** RIS (full reset), which also clears the scrollback buffer. */
const RESET = "\x1bc";

interface OutputChunk {
  offset: number;
  bytes: Uint8Array;
}

/** Keeps a terminal equal to a run's screen: it draws the registry's snapshot, and continues it from the feed. */
export class ScreenFollower {
  readonly #terminal: Terminal;
  readonly #snapshotTask: ThrottledTask;
  readonly #recentChunks: OutputChunk[] = [];
  #retainedBytes = 0;
  #unparsedBytes = 0;
  /** The log offset of the next byte to write, or undefined while the terminal needs a snapshot. */
  #offset: number | undefined;
  #isActive = false;

  constructor(terminal: Terminal, getScreen: () => Promise<ScreenReply>, context: TaskContext) {
    this.#terminal = terminal;
    this.#snapshotTask = new ThrottledTask(
      async () => {
        if (!this.#isActive) return;
        const screen = await getScreen();
        if (!context.signal.aborted) await this.#drawSnapshot(screen);
      },
      SNAPSHOT_PAUSE_MS,
      context,
    );
  }

  /** An inactive follower sends no requests and parses no output. */
  setActive(isActive: boolean): void {
    if (isActive === this.#isActive) return;
    this.#isActive = isActive;
    this.reloadScreen();
  }

  /** Draws a new snapshot. Call it when output alone does not give the screen, as after a resize or a gap. */
  reloadScreen(): Promise<void> {
    this.#offset = undefined;
    return this.#snapshotTask.requestCall();
  }

  addOutput(chunk: OutputChunk): void {
    this.#recentChunks.push(chunk);
    this.#retainedBytes += chunk.bytes.length;
    while (this.#retainedBytes > MAX_RETAINED_BYTES) this.#retainedBytes -= this.#recentChunks.shift()!.bytes.length;
    this.#writeChunk(chunk);
  }

  #writeChunk({ offset, bytes }: OutputChunk): void {
    if (this.#offset === undefined || offset + bytes.length <= this.#offset) return;
    if (offset > this.#offset || this.#unparsedBytes > MAX_UNPARSED_BYTES) return void this.reloadScreen();
    const newBytes = bytes.subarray(this.#offset - offset);
    this.#offset += newBytes.length;
    this.#unparsedBytes += newBytes.length;
    this.#terminal.write(newBytes, () => this.#unparsedBytes -= newBytes.length);
  }

  #drawSnapshot({ size, serialized, offset }: ScreenReply): Promise<void> {
    const terminal = this.#terminal, { promise, resolve } = Promise.withResolvers<void>();
    // CAN ends an escape sequence that the earlier output left incomplete.
    terminal.write(`\x18${RESET}`, () => terminal.resize(size.cols, size.rows));
    terminal.write(serialized, resolve);
    this.#offset = this.#isActive ? offset : undefined;
    for (const chunk of this.#recentChunks) this.#writeChunk(chunk);
    return promise;
  }
}
