import { toText } from "../../text/bytes.ts";
import { startTimer } from "../../os/timers.ts";
import type { TerminalSize } from "../../model/run.ts";
import { LogFileReader } from "../../store/state/log_file_reader.ts";
import { EmulatorClient } from "./emulator_client.ts";
import { formatCursorReply, getQueryReply, isCursorQuery } from "../../terminal/queries.ts";
import { EscapeScanner } from "../../terminal/escape_scanner.ts";
import { createBlankScreen, type ScreenState } from "../../terminal/screen_state.ts";
import { isScreenScrolledOut } from "../../terminal/scroll_checkpoint.ts";
import { saveScreenState } from "./screen_file.ts";

/** Log bytes between checkpoints, and so the most that a viewer normally replays. That takes about 40 ms. */
export const CHECKPOINT_INTERVAL_BYTES = 384 << 10;

/** Scrolling output is restored from a log suffix of this size, which fills the scrollback with typical lines. */
const SCROLL_WINDOW_BYTES = 96 << 10;

/** Minimum delay between checkpoints during continuous output. */
const CHECKPOINT_DELAY_MS = 200;

/** Queries beyond this backlog, as in binary output, get no reply. */
const MAX_PENDING_QUERIES = 64;

/**
 * Answers the terminal queries that no viewer answers, and maintains a screen checkpoint near the end of the log, so
 * that the cost of attaching is independent of the log size.
 */
export class ScreenCheckpointer implements Disposable {
  readonly emulator: EmulatorClient;
  size: TerminalSize;
  readonly #runDirectory: string;
  readonly #sendReply: (text: string) => void;
  readonly #scanner = new EscapeScanner();
  readonly #intervalBytes: number;
  #state: ScreenState;
  #offset: number;
  #isCheckpointScheduled = false;
  #replyQueue: Promise<void> = Promise.resolve();
  #pendingQueryCount = 0;

  /** `sendReply` writes a query reply to the command's input. */
  constructor(
    runDirectory: string,
    offset: number,
    size: TerminalSize,
    maxLogBytes: number,
    sendReply: (text: string) => void,
  ) {
    this.#runDirectory = runDirectory;
    this.#sendReply = sendReply;
    this.#offset = offset;
    this.size = size;
    this.#state = createBlankScreen(offset, size);
    this.emulator = new EmulatorClient(runDirectory);
    // A log with a small `maxLogBytes` is truncated early, and a checkpoint must cover bytes before they are deleted.
    this.#intervalBytes = Math.min(CHECKPOINT_INTERVAL_BYTES, Math.max(maxLogBytes / 4, 4096));
  }

  /** True while the command is owed the reply to a query. */
  get isReplyPending(): boolean {
    return this.#pendingQueryCount > 0;
  }

  /** The terminal's modes at the end of the log. */
  get modes(): EscapeScanner["modes"] {
    return this.#scanner.modes;
  }

  /** The latest checkpoint, with the current modes. */
  get state(): ScreenState {
    return { ...this.#state, modes: this.#scanner.modes.serializeModes() };
  }

  /** Scans `bytes`, which end at log `offset`. With `isAnsweredByViewer`, their queries get no reply from here. */
  scanOutput(bytes: Uint8Array, offset: number, isAnsweredByViewer: boolean): void {
    this.#offset = offset;
    this.#scanner.push(bytes, (query, remainingBytes) => {
      if (!isAnsweredByViewer && this.#pendingQueryCount < MAX_PENDING_QUERIES) {
        this.#answerQuery(query, offset - remainingBytes);
      }
      return false;
    });
    this.#scheduleCheckpoint();
  }

  /** Records a resize at the current log offset. */
  recordResize(size: TerminalSize): void {
    this.size = size;
    this.#scanner.modes.resetScrollRegion();
    // Coalesces resizes at one offset to the first and the last. The first can scroll rows off the screen.
    const { resizes } = this.#state;
    if (resizes.at(-2)?.offset === this.#offset) resizes.pop();
    resizes.push({ offset: this.#offset, size });
    saveScreenState(this.#runDirectory, this.state);
  }

  [Symbol.dispose](): void {
    if (this.#isCheckpointDue()) this.#saveCheckpoint(this.#createScrollCheckpoint() ?? this.#state);
    this.emulator[Symbol.dispose]();
  }

  #answerQuery(query: string, offset: number): void {
    const staticReply = getQueryReply(query, this.#scanner.modes, this.size);
    this.#pendingQueryCount++;
    this.#replyQueue = this.#replyQueue.then(async () => {
      const cursor = isCursorQuery(query) &&
        (await this.emulator.sendRequest("cursor", offset, () => this.state) ?? { row: 1, col: 1 });
      this.#sendReply(cursor ? formatCursorReply(query, cursor.row, cursor.col) : staticReply);
      this.#pendingQueryCount--;
    });
  }

  #isCheckpointDue(): boolean {
    return this.#offset - this.#state.offset > this.#intervalBytes;
  }

  #scheduleCheckpoint(): void {
    if (this.#isCheckpointScheduled || !this.#isCheckpointDue()) return;
    this.#isCheckpointScheduled = true;
    startTimer(CHECKPOINT_DELAY_MS, async () => {
      // A checkpoint must not advance past a pending cursor position query.
      await this.#replyQueue;
      const checkpoint = this.#createScrollCheckpoint() ??
        (await this.emulator.sendRequest("snapshot", this.#offset, () => this.state))?.screen;
      this.#isCheckpointScheduled = false;
      if (!checkpoint) return;
      this.#saveCheckpoint(checkpoint);
      this.#scheduleCheckpoint();
    });
  }

  #saveCheckpoint(checkpoint: ScreenState): void {
    this.#state = { ...checkpoint, resizes: this.#state.resizes.filter(({ offset }) => offset >= checkpoint.offset) };
    saveScreenState(this.#runDirectory, this.state);
  }

  /** Returns a checkpoint without using the emulator, if the log's suffix scrolls all earlier output off screen. */
  #createScrollCheckpoint(): ScreenState | undefined {
    const { modes } = this.#scanner;
    const offset = this.#offset - Math.min(SCROLL_WINDOW_BYTES, Math.floor(this.#intervalBytes));
    const readText = (): string => {
      using log = new LogFileReader(this.#runDirectory);
      let text = "";
      for (const chunk of log.readRange(offset, this.#offset)) if (chunk instanceof Uint8Array) text += toText(chunk);
      return text;
    };
    if (!isScreenScrolledOut(modes, this.size, readText)) return undefined;
    const size = this.#state.resizes.findLast((resize) => resize.offset < offset)?.size ?? this.#state.size;
    return { ...createBlankScreen(offset, size), paint: modes.serializeModes() };
  }
}
