import { ignoreNotFound } from "../../store/state/state_directory.ts";
import { toBytes, toText } from "../../text/bytes.ts";
import { createSkipFilter, START_POSITION, type StreamPosition } from "../../text/stream_position.ts";
import type { OutputStreamName } from "../job.ts";

/**
 * Write-ahead record of a log write, because the supervisor may die before, during or after the write. The keys are
 * stored in the `bookmark` file.
 */
interface CheckpointRecord<Position> {
  attempt: number;
  stream: OutputStreamName;
  /** The log offsets before and after the write. */
  start: number;
  end: number;
  /** The position of `stream` before the write, and the positions of both streams after it. */
  before: Position;
  after: Record<OutputStreamName, Position>;
}

/** A position is an offset in the unmasked stream. Version 0.1.0 stored a `StreamPosition` in the masked stream. */
type StoredPosition = number | StreamPosition;

const RECORD_BYTES = 256;

/** A fixed-size JSON record in a file, which each save overwrites with one system call. */
export class RecordFile<Value extends { attempt: number }> implements Disposable {
  /** The record that an earlier supervisor of the same attempt saved. */
  readonly previous?: Value;
  readonly #file: Deno.FsFile;

  constructor(path: string, attempt: number) {
    const text = toText(ignoreNotFound(() => Deno.readFileSync(path)) ?? new Uint8Array());
    const value: Value | undefined = text.startsWith("{") ? JSON.parse(text) : undefined;
    if (value?.attempt === attempt) this.previous = value;
    this.#file = Deno.openSync(path, { write: true, create: true, mode: 0o600 });
  }

  /** Overwrites the record. It never throws, because a full disk must not fail the run. */
  saveValue(value: Value): void {
    try {
      this.#file.seekSync(0, Deno.SeekMode.Start);
      this.#file.writeSync(toBytes(JSON.stringify(value).padEnd(RECORD_BYTES)));
    } catch {
      // The previous record stays.
    }
  }

  [Symbol.dispose](): void {
    this.#file.close();
  }
}

/**
 * Tracks how much of each output stream is in the log, so that an adopting supervisor continues at the next byte. The
 * offsets count unmasked bytes: masked output depends on timing and on the secrets that a supervisor knows.
 */
export class ReplayCheckpoint implements Disposable {
  /** For each stream, the offset of its first byte that is not in the log. */
  readonly offsets = { stdout: 0, stderr: 0 };
  readonly #file: RecordFile<CheckpointRecord<StoredPosition>>;
  readonly #attempt: number;
  readonly #skipRecorded = { stdout: createSkipFilter(START_POSITION), stderr: createSkipFilter(START_POSITION) };
  /** The bytes of an interrupted write that reached the log. */
  readonly #partialWriteBytes = { stdout: 0, stderr: 0 };

  constructor(runDirectory: string, attempt: number, logBytes: number) {
    this.#attempt = attempt;
    this.#file = new RecordFile(`${runDirectory}/bookmark`, attempt);
    const record = this.#file.previous;
    if (!record) return;
    for (const stream of ["stdout", "stderr"] as const) {
      const wasInterrupted = stream === record.stream && logBytes < record.end;
      const position = wasInterrupted ? record.before : record.after[stream];
      if (wasInterrupted) this.#partialWriteBytes[stream] = Math.max(0, logBytes - record.start);
      if (typeof position === "number") this.offsets[stream] = position;
      else this.#skipRecorded[stream] = createSkipFilter(position);
    }
  }

  /**
   * Returns the suffix of the masked `bytes` that is not in the log, and records that writing it at log offset `start`
   * advances `stream` to `streamOffset`.
   */
  prepareWrite(bytes: Uint8Array, stream: OutputStreamName, start: number, streamOffset: number): Uint8Array {
    const remaining = this.#skipRecorded[stream](bytes);
    const recordedLength = Math.min(this.#partialWriteBytes[stream], remaining.length);
    this.#partialWriteBytes[stream] -= recordedLength;
    if (recordedLength < remaining.length) {
      this.#saveRecord(stream, start - recordedLength, remaining.length, streamOffset);
    } else if (bytes.length > 0) {
      this.offsets[stream] = streamOffset;
    }
    return remaining.subarray(recordedLength);
  }

  /** Records that a gap of `byteCount` bytes in `stream` will be written at log offset `start`. */
  prepareGap(byteCount: number, stream: OutputStreamName, start: number): void {
    this.#partialWriteBytes[stream] = 0;
    this.#saveRecord(stream, start, byteCount, this.offsets[stream] + byteCount);
  }

  [Symbol.dispose](): void {
    this.#file[Symbol.dispose]();
  }

  #saveRecord(stream: OutputStreamName, start: number, byteCount: number, streamOffset: number): void {
    const before = this.offsets[stream];
    this.offsets[stream] = streamOffset;
    this.#file.saveValue({
      attempt: this.#attempt,
      stream,
      start,
      end: start + byteCount,
      before,
      after: this.offsets,
    });
  }
}
