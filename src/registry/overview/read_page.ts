import type { Run } from "../../model/run.ts";
import type { RunFilter, Store } from "../../store/store.ts";

/** A position in the overview: the index of a section, and a run's sort key in that section. */
export interface Anchor extends Pick<Run, "createdAt" | "id"> {
  sectionIndex: number;
}

export interface SectionPage {
  runs: Run[];
  /** The index of the first run in the concatenated sections. */
  offset: number;
  total: number;
  /** The position just before the first run: that of its predecessor. Undefined if `offset` is 0. */
  anchor?: Anchor;
}

function matchesNothing({ statuses, ids }: RunFilter): boolean {
  return statuses?.length === 0 || ids?.length === 0;
}

/** Counts the runs that match `filter`, without a query if no run can. */
export async function countSection(store: Store, filter: RunFilter): Promise<number> {
  return matchesNothing(filter) ? 0 : await store.countRuns(filter);
}

/**
 * Reads `limit` runs of the concatenated `sections`, starting `offset` runs after `anchor` or after their start. A start
 * before the first run selects the first page, and one after the last run selects the last.
 */
export async function readSectionPage(
  store: Store,
  sections: RunFilter[],
  { anchor, offset, limit }: { anchor?: Anchor; offset: number; limit: number },
): Promise<SectionPage> {
  // A section that fits in one page needs one query, which halves the cost of a search with few matches.
  const firstPages = await Promise.all(
    sections.map((section) => matchesNothing(section) ? [] : store.listRuns({ ...section, limit })),
  );
  const sizes = await Promise.all(
    firstPages.map(({ length }, index) => length < limit ? length : store.countRuns(sections[index])),
  );
  const sumSizes = (end: number): number => sizes.slice(0, end).reduce((sum, size) => sum + size, 0);
  const total = sumSizes(sizes.length);
  if (anchor && sections[anchor.sectionIndex]) {
    const laterCount = await countSection(store, { ...sections[anchor.sectionIndex], after: anchor });
    offset += sumSizes(anchor.sectionIndex + 1) - laterCount;
  }
  offset = Math.max(0, offset < total ? offset : total - limit);

  const readStart = Math.max(0, offset - 1), readEnd = offset + limit;
  const rows: { run: Run; sectionIndex: number }[] = [];
  for (const [sectionIndex, section] of sections.entries()) {
    const sectionStart = sumSizes(sectionIndex);
    const start = Math.max(0, readStart - sectionStart), end = Math.min(sizes[sectionIndex], readEnd - sectionStart);
    if (start >= end) continue;
    const runs = end <= limit
      ? firstPages[sectionIndex].slice(start, end)
      : await store.listRuns({ ...section, offset: start, limit: end - start });
    rows.push(...runs.map((run) => ({ run, sectionIndex })));
  }
  const predecessor = offset > 0 ? rows.shift() : undefined;
  return {
    // A run that changes its section between two queries is returned by both.
    runs: [...new Map(rows.map(({ run }) => [run.id, run])).values()],
    offset,
    total,
    anchor: predecessor &&
      { sectionIndex: predecessor.sectionIndex, createdAt: predecessor.run.createdAt, id: predecessor.run.id },
  };
}
