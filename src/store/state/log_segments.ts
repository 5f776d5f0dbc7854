/**
 * The on-disk layout of a log. An offset counts every byte that the command wrote, including discarded bytes.
 *
 * `output.log` is the active segment. It contains the latest output, and all output until the size limit or a full disk
 * causes a rotation. A rotated segment is named `output.START-NEXT`: it contains bytes from offset START, and the
 * segment written after it started at NEXT. The active segment therefore starts at the highest NEXT. An offset range
 * that no file contains is a gap.
 *
 * @module
 */
import type { LogStats } from "../../model/run_report.ts";
import { ignoreNotFound } from "./state_directory.ts";

/** A rotated segment of a log. */
export interface LogSegment {
  path: string;
  /** The offset of its first byte. */
  start: number;
  /** The offset at which the following segment started. */
  next: number;
}

/** Returns the path of the active segment in `runDirectory`. */
export function getLogPath(runDirectory: string): string {
  return `${runDirectory}/output.log`;
}

/** Returns the descriptor of the rotated segment with offsets `start` and `next`. It does no I/O. */
export function createSegment(runDirectory: string, start: number, next: number): LogSegment {
  return { path: `${runDirectory}/output.${start}-${next}`, start, next };
}

/** Lists the rotated segments in `runDirectory`, oldest first. */
export function listSegments(runDirectory: string): LogSegment[] {
  return (ignoreNotFound(() => [...Deno.readDirSync(runDirectory)]) ?? [])
    .flatMap(({ name }) => {
      const match = /^output\.(\d+)-(\d+)$/.exec(name);
      return match ? [createSegment(runDirectory, Number(match[1]), Number(match[2]))] : [];
    })
    .sort((a, b) => a.start - b.start || a.next - b.next);
}

/** Returns the start offset of the active segment, given the rotated `segments`. */
export function getActiveSegmentStart(segments: readonly LogSegment[]): number {
  return Math.max(0, ...segments.map(({ next }) => next));
}

/**
 * Calls `inspectFile` with the active segment's path. Returns its result as `active` (undefined if the file is
 * missing), with the rotated segments that existed at that time. It retries if a rotation may have intervened.
 */
export function inspectActiveSegment<T>(
  runDirectory: string,
  inspectFile: (path: string) => T,
): { segments: LogSegment[]; active: T | undefined } {
  for (let previousSegments: LogSegment[] = [];;) {
    const active = ignoreNotFound(() => inspectFile(getLogPath(runDirectory)));
    const segments = listSegments(runDirectory);
    if (getActiveSegmentStart(segments) === getActiveSegmentStart(previousSegments)) return { segments, active };
    previousSegments = segments;
  }
}

/** Returns the path, end offset and modification time of the log in `runDirectory`. */
export function statLog(runDirectory: string): LogStats {
  const { segments, active } = inspectActiveSegment(runDirectory, Deno.statSync);
  const bytes = getActiveSegmentStart(segments) + (active?.size ?? 0);
  return { path: getLogPath(runDirectory), bytes, lastOutputAt: bytes > 0 ? active?.mtime?.getTime() ?? null : null };
}

/** The log offsets in [`start`, `end`). */
export interface OffsetRange {
  start: number;
  end: number;
}

/** Lists the ranges of the log in `runDirectory` that are still on disk, in ascending order. */
export function listRetainedRanges(runDirectory: string): OffsetRange[] {
  const { segments, active } = inspectActiveSegment(runDirectory, Deno.statSync);
  const files = [
    ...segments.map(({ path, start }) => ({ start, size: ignoreNotFound(() => Deno.statSync(path).size) ?? 0 })),
    { start: getActiveSegmentStart(segments), size: active?.size ?? 0 },
  ];
  const ranges: OffsetRange[] = [];
  for (const { start, size } of files) {
    const lastRange = ranges.at(-1);
    if (lastRange && start <= lastRange.end) lastRange.end = Math.max(lastRange.end, start + size);
    else if (size > 0) ranges.push({ start, end: start + size });
  }
  return ranges;
}
