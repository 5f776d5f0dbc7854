import { startTimer, type Timer } from "../../os/timers.ts";
import { Masker, RELEASE_DELAY_MS } from "../../text/masking/masker.ts";
import type { Secrets } from "../../text/masking/secrets.ts";
import { isAdoptable, type SupervisedRun } from "../../model/run.ts";
import { LogFileWriter } from "../../store/state/log_file_writer.ts";
import { toBytes } from "../../text/bytes.ts";
import type { OutputStreamName, StreamRecorder } from "../job.ts";
import { ReplayCheckpoint } from "./replay_checkpoint.ts";
import { TimeIndexWriter } from "../../store/state/time_index.ts";

/** Receives newly logged `bytes`, valid only during the call, and their start `offset`. */
export type LogListener = (bytes: Uint8Array, offset: number) => void;

/** Replaces the recorder of a supervisor that lacks a secret. The output stays on the backend. */
export const DISCARDING_RECORDER: StreamRecorder = {
  getStreamOffset: () => 0,
  primeMasker: () => {},
  recordGap: () => {},
  recordNotice: () => {},
};

/** Masks a command's output and appends it to the run's log. */
export class Recorder implements StreamRecorder {
  /** The log size when this supervisor opened it. */
  readonly startOffset: number;
  readonly #log: LogFileWriter;
  readonly #timeIndex: TimeIndexWriter;
  readonly #maskers: Record<"stdout" | "stderr", Masker>;
  readonly #listeners: LogListener[] = [];
  /** Present if another supervisor may adopt the command. */
  readonly #replayCheckpoint?: ReplayCheckpoint;
  /** The unmasked bytes of each stream that the maskers have received, including those of earlier supervisors. */
  readonly #receivedCounts = { stdout: 0, stderr: 0 };
  /** Pending only while a masker holds bytes that it can release. */
  #releaseTimer?: Timer;
  #lastRecordTime = 0;

  constructor(runDirectory: string, run: SupervisedRun, secrets: Secrets) {
    this.#log = new LogFileWriter(runDirectory, run.local.commandSpec.maxLogBytes);
    const maskedSecrets = run.local.commandSpec.noMask ? null : secrets;
    this.#maskers = { stdout: new Masker(maskedSecrets), stderr: new Masker(maskedSecrets) };
    this.#timeIndex = new TimeIndexWriter(runDirectory);
    this.startOffset = this.#log.offset;
    if (isAdoptable(run)) {
      this.#replayCheckpoint = new ReplayCheckpoint(runDirectory, run.attempt, this.startOffset);
      Object.assign(this.#receivedCounts, this.#replayCheckpoint.offsets);
    }
  }

  /** The offset after the last byte logged. */
  get offset(): number {
    return this.#log.offset;
  }

  /** The stdout suffix that the masker is buffering because it matches the prefix of a secret. */
  get pendingBytes(): Uint8Array {
    return this.#maskers.stdout.held;
  }

  /** Calls `listener` for every later write to the log. */
  addListener(listener: LogListener): void {
    this.#listeners.push(listener);
  }

  /** Masks `bytes` and appends them to the log. */
  recordOutput(bytes: Uint8Array, stream: "stdout" | "stderr"): void {
    // Preserves the order of the two streams.
    this.#releasePrefix(stream === "stdout" ? "stderr" : "stdout");
    this.#receivedCounts[stream] += bytes.length;
    this.#appendToLog(this.#maskers[stream].push(bytes), stream);
    if (!this.#maskers[stream].canRelease) return;
    this.#lastRecordTime = performance.now();
    this.#releaseTimer ??= startTimer(RELEASE_DELAY_MS, () => this.#releaseAfterPause());
  }

  getStreamOffset(stream: OutputStreamName): number {
    return this.#receivedCounts[stream] - this.#maskers[stream].held.length;
  }

  primeMasker(bytes: Uint8Array, stream: OutputStreamName): void {
    this.#maskers[stream].skip(bytes);
  }

  recordGap(byteCount: number, stream: OutputStreamName): void {
    this.#appendToLog(this.#maskers[stream].flush(), stream);
    this.#receivedCounts[stream] += byteCount;
    this.#replayCheckpoint?.prepareGap(byteCount, stream, this.offset);
    this.#log.writeGap(byteCount);
  }

  recordNotice(message: string): void {
    for (const stream of ["stdout", "stderr"] as const) this.#releasePrefix(stream);
    this.#appendToLog(toBytes(`\r\n[runwatch: ${message}]\r\n`));
  }

  /** Flushes the maskers, appends `trailer`, and closes the log. */
  close(trailer?: Uint8Array): void {
    this.#releaseTimer?.cancel();
    for (const stream of ["stdout", "stderr"] as const) this.#appendToLog(this.#maskers[stream].flush(), stream);
    this.#replayCheckpoint?.[Symbol.dispose]();
    if (trailer) this.#appendToLog(trailer);
    this.#log[Symbol.dispose]();
    this.#timeIndex[Symbol.dispose]();
  }

  #releaseAfterPause(): void {
    const remainingMs = this.#lastRecordTime + RELEASE_DELAY_MS - performance.now();
    this.#releaseTimer = remainingMs > 0 ? startTimer(remainingMs, () => this.#releaseAfterPause()) : undefined;
    if (!this.#releaseTimer) { for (const stream of ["stdout", "stderr"] as const) this.#releasePrefix(stream); }
  }

  #releasePrefix(stream: "stdout" | "stderr"): void {
    if (this.#maskers[stream].canRelease) this.#appendToLog(this.#maskers[stream].release(), stream);
  }

  #appendToLog(bytes: Uint8Array, stream?: "stdout" | "stderr"): void {
    const { offset } = this.#log;
    const newBytes =
      (stream && this.#replayCheckpoint?.prepareWrite(bytes, stream, offset, this.getStreamOffset(stream))) ?? bytes;
    if (newBytes.length === 0) return;
    this.#timeIndex.recordWrite(offset);
    this.#log.write(newBytes);
    for (const listener of this.#listeners) listener(newBytes, offset);
  }
}
