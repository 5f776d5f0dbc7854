import { LogFileReader } from "../state/log_file_reader.ts";
import type { OffsetRange } from "../state/log_segments.ts";
import { TimeIndexReader } from "../state/time_index.ts";
import { findChunkBoundary } from "./log_chunks.ts";

/** A range of output, and when its start was written, if that was recorded. */
export interface TimedRange extends OffsetRange {
  time?: number;
}

/**
 * Splits a range of the log in `runDirectory` at its time marks, never inside a character or an escape sequence. With
 * more than about `maxCount` marks, it uses an evenly spaced subset.
 */
export function splitAtTimeMarks(runDirectory: string, { start, end }: OffsetRange, maxCount = Infinity): TimedRange[] {
  using times = new TimeIndexReader(runDirectory);
  using log = new LogFileReader(runDirectory);
  const firstIndex = times.findIndex(start), lastIndex = times.findIndex(end - 1);
  const stride = Math.max(1, Math.ceil((lastIndex - firstIndex) / maxCount));
  const ranges: TimedRange[] = [{
    start,
    end,
    time: firstIndex < 0 ? undefined : times.readMarks(firstIndex, 1)[0][1],
  }];
  for (let index = firstIndex + 1; index <= lastIndex && maxCount > 0; index += stride) {
    const [[offset, time]] = times.readMarks(index, 1), lastRange = ranges.at(-1)!;
    const boundary = findChunkBoundary(log, lastRange.start, offset);
    if (boundary === lastRange.start) lastRange.time = time;
    else ranges.push({ start: lastRange.end = boundary, end, time });
  }
  return ranges;
}
