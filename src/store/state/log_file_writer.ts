import { writeAllSync } from "../../os/write_all.ts";
import { EMPTY_BYTES, LINE_FEED } from "../../text/bytes.ts";
import { READ_BUFFER_BYTES } from "./log_file_reader.ts";
import { createSegment, getActiveSegmentStart, getLogPath, listSegments } from "./log_segments.ts";

/** The default size limit of a log, overridden by `--max-log`. */
export const DEFAULT_MAX_LOG_BYTES = 2 ** 30;

/** Limits the copy made when a log first exceeds its size limit. The copy blocks the command, for 50 ms at this size. */
const MAX_COPY_BYTES = 64 << 20;

const APPEND_OPTIONS: Deno.OpenOptions = { append: true, create: true, mode: 0o600 };

/**
 * Appends to a run's log files. A log has one writer at a time.
 *
 * Above `maxLogBytes`, it retains the first 1/4 of that size and the two latest segments of 3/8 each. `write` never
 * throws: bytes that cannot be written become a gap, and writing resumes when disk space is available.
 */
export class LogFileWriter implements Disposable {
  readonly #runDirectory: string;
  readonly #maxLogBytes: number;
  readonly #maxSegmentBytes: number;
  /** The active segment, with its start offset and its length. */
  #file: Deno.FsFile;
  #segmentStart: number;
  #segmentLength: number;
  /** The number of bytes after the end of the active segment that were discarded. */
  #droppedBytes = 0;
  #isDirectorySynced = false;

  constructor(runDirectory: string, maxLogBytes: number) {
    this.#runDirectory = runDirectory;
    this.#maxLogBytes = maxLogBytes;
    this.#maxSegmentBytes = Math.ceil(maxLogBytes * 3 / 8);
    this.#file = Deno.openSync(getLogPath(runDirectory), APPEND_OPTIONS);
    this.#segmentStart = getActiveSegmentStart(listSegments(runDirectory));
    this.#segmentLength = this.#file.statSync().size;
  }

  /** The offset after the last byte written or discarded. */
  get offset(): number {
    return this.#segmentStart + this.#segmentLength + this.#droppedBytes;
  }

  /** Appends `bytes`, rotating the active segment when it is full. */
  write(bytes: Uint8Array): void {
    const endOffset = this.offset + bytes.length;
    try {
      while (this.offset < endOffset) {
        const remaining = bytes.subarray(bytes.length - (endOffset - this.offset));
        const length = this.#droppedBytes > 0 ? 0 : getFittingLength(remaining, this.#getCapacity());
        if (length > 0) {
          this.#segmentLength += this.#file.writeSync(remaining.subarray(0, length));
        } else {
          const initialLength = getFittingLength(remaining, this.#maxSegmentBytes) || this.#maxSegmentBytes;
          this.#rotateSegment(remaining.subarray(0, initialLength));
        }
      }
    } catch {
      this.#droppedBytes += endOffset - this.offset;
    }
  }

  /** Appends `bytes` to the active segment and syncs them. Returns false if they do not fit or cannot be written. */
  writeDurably(bytes: Uint8Array): boolean {
    const { offset } = this;
    if (this.#droppedBytes > 0 || bytes.length > this.#getCapacity()) return false;
    try {
      writeAllSync(this.#file, bytes);
      this.#file.syncDataSync();
      for (const path of this.#isDirectorySynced ? [] : [this.#runDirectory, `${this.#runDirectory}/..`]) {
        using directory = Deno.openSync(path);
        directory.syncSync();
      }
      this.#isDirectorySynced = true;
      this.#segmentLength += bytes.length;
      return true;
    } catch {
      this.truncate(offset);
      return false;
    }
  }

  /** Discards the bytes of the active segment from `offset` on. */
  truncate(offset: number): void {
    this.#segmentLength = Math.min(this.#segmentLength, Math.max(0, offset - this.#segmentStart));
    this.#file.truncateSync(this.#segmentLength);
  }

  /** Appends a gap of `byteCount` bytes. */
  writeGap(byteCount: number): void {
    this.#droppedBytes += byteCount;
    this.#publishGap();
  }

  /** Returns whether another writer has appended to the active segment since this writer's last write. */
  hasGrown(): boolean {
    return this.#file.seekSync(0, Deno.SeekMode.End) !== this.#segmentLength;
  }

  [Symbol.dispose](): void {
    this.#publishGap();
    this.#file.close();
  }

  #getCapacity(): number {
    return (this.#segmentStart === 0 ? this.#maxLogBytes : this.#maxSegmentBytes) - this.#segmentLength;
  }

  /** Makes a trailing gap visible to readers by rotating to an empty segment, which succeeds even on a full disk. */
  #publishGap(): void {
    try {
      if (this.#droppedBytes > 0) this.#rotateSegment(EMPTY_BYTES);
    } catch {
      // `#droppedBytes` is unchanged, so the next write retries the rotation.
    }
  }

  /** Starts a new active segment that contains `initialBytes`. If that write fails, the log is unchanged. */
  #rotateSegment(initialBytes: Uint8Array): void {
    const activePath = getLogPath(this.#runDirectory), temporaryPath = `${this.#runDirectory}/output.next`;
    const nextStart = this.offset;
    Deno.writeFileSync(temporaryPath, initialBytes, { mode: 0o600 });
    const file = Deno.openSync(temporaryPath, APPEND_OPTIONS);
    try {
      Deno.renameSync(activePath, createSegment(this.#runDirectory, this.#segmentStart, nextStart).path);
      Deno.renameSync(temporaryPath, activePath);
    } catch (error) {
      file.close();
      throw error;
    }
    this.#file.close();
    this.#file = file;
    this.#isDirectorySynced = false;
    this.#segmentStart = nextStart;
    this.#segmentLength = initialBytes.length;
    this.#droppedBytes = 0;
    this.#trimSegments();
  }

  /** Discards the middle of the log, so that its size is within `#maxLogBytes` when the active segment is full. */
  #trimSegments(): void {
    const segments = listSegments(this.#runDirectory)
      .map((segment) => ({ ...segment, size: Deno.statSync(segment.path).size }));
    const prefixBytes = Math.floor(this.#maxLogBytes / 4);
    let excessBytes = segments.reduce((sum, { size }) => sum + size, 0) - prefixBytes - this.#maxSegmentBytes;
    for (const { path, start, next, size } of segments) {
      const retainedBytes = Math.max(0, prefixBytes - start);
      if (excessBytes <= 0 || size <= retainedBytes) continue;
      const isLatest = next === this.#segmentStart;
      const copiedBytes = isLatest ? Math.min(size - retainedBytes, this.#maxSegmentBytes, MAX_COPY_BYTES) : 0;
      if (copiedBytes > 0) {
        const suffixSegment = createSegment(this.#runDirectory, start + size - copiedBytes, next);
        copyFileSuffix(path, size - copiedBytes, suffixSegment.path);
      }
      if (retainedBytes > 0) Deno.truncateSync(path, retainedBytes);
      else Deno.removeSync(path);
      excessBytes -= size - retainedBytes - copiedBytes;
    }
  }
}

/**
 * Returns `bytes.length` if it is within `capacity`, and otherwise the length of the complete lines that are, so that
 * the next segment starts at a line boundary.
 */
function getFittingLength(bytes: Uint8Array, capacity: number): number {
  if (capacity <= 0) return 0;
  return bytes.length <= capacity ? bytes.length : bytes.lastIndexOf(LINE_FEED, capacity - 1) + 1;
}

/** Appends the content of `sourcePath` from `position` on to `targetPath`. */
function copyFileSuffix(sourcePath: string, position: number, targetPath: string): void {
  using source = Deno.openSync(sourcePath);
  using target = Deno.openSync(targetPath, APPEND_OPTIONS);
  source.seekSync(position, Deno.SeekMode.Start);
  const buffer = new Uint8Array(READ_BUFFER_BYTES);
  for (let length; (length = source.readSync(buffer));) {
    writeAllSync(target, buffer.subarray(0, length));
  }
}
