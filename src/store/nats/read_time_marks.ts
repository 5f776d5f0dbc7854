import { MAX_PAGE_MARKS, type TimeMark, type TimeMarkPage } from "../../model/time_marks.ts";
import type { Store } from "../store.ts";

/** Implements `Store.readTimeMarks` from the events of run `id`. It reads about one page of them. */
export async function readEventTimeMarks(store: Store, id: string, offset: number): Promise<TimeMarkPage> {
  const marks: TimeMark[] = [];
  for (let seq = await store.findSeqBeforeOffset(id, offset);;) {
    const { events, hasMore } = await store.readEvents(id, seq, MAX_PAGE_MARKS);
    for (const event of events) if (event.offset !== undefined) marks.push([event.offset, event.at]);
    if (!hasMore) return { marks };
    if (marks.length > 1 && marks.at(-1)![0] > offset) return { next: marks.pop()![0], marks };
    seq = events.at(-1)!.seq;
  }
}
