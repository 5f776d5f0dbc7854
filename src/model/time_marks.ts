/** The output from `offset` up to the next mark was written at `time`, in milliseconds since the epoch. */
export type TimeMark = [offset: number, time: number];

/** The marks of a log from the one that covers a requested offset on. */
export interface TimeMarkPage {
  /** Ordered by offset. Output before the first mark has no recorded time. */
  marks: TimeMark[];
  /** The offset of the mark after these, if there was one at the time of the read. */
  next?: number;
}

/** The most marks in a {@linkcode TimeMarkPage}. */
export const MAX_PAGE_MARKS = 1000;

/** Returns the first page of `marks`, of which the caller has read up to one more than {@linkcode MAX_PAGE_MARKS}. */
export function toTimeMarkPage(marks: TimeMark[]): TimeMarkPage {
  return { marks: marks.slice(0, MAX_PAGE_MARKS), next: marks[MAX_PAGE_MARKS]?.[0] };
}

/** Returns the index of the last of `count` ascending offsets that is at most `offset`, or -1. */
export function findMarkIndex(count: number, getOffset: (index: number) => number, offset: number): number {
  let low = -1;
  for (let high = count - 1; low < high;) {
    const middle = Math.ceil((low + high) / 2);
    if (getOffset(middle) <= offset) low = middle;
    else high = middle - 1;
  }
  return low;
}
