import { createStoredSource, type TextSource } from "../../control/text/text_source.ts";
import type { Run } from "../../model/run.ts";
import type { ByteRange, Store } from "../../store/store.ts";

/** A run's log as of one request. */
export interface StoredLog extends TextSource {
  /** The ranges that the store has deleted. */
  discardedRanges: ByteRange[];
}

/** Returns the current log of `run`. */
export async function openStoredLog(store: Store, run: Run): Promise<StoredLog> {
  const [{ log }, discardedRanges] = await Promise.all([store.getRunStats(run), store.listDiscardedRanges(run.id)]);
  return { ...createStoredSource(store, run, log.bytes), discardedRanges };
}

/** Returns the properties besides the bytes that affect rendering, each with the log offset from which it applies. */
function listRenderingInputs({ layout, discardedRanges }: StoredLog): Map<string, number> {
  const { terminal, earlierSizes, attempts } = layout;
  const inputs = [
    ...[...earlierSizes, terminal].map((size, index) => ({
      offset: earlierSizes[index - 1]?.endOffset ?? 0,
      value: `size ${size?.cols}x${size?.rows}`,
    })),
    ...attempts.map(({ attempt, logStart }) => ({ offset: logStart, value: `attempt ${attempt}` })),
    ...discardedRanges.map(({ start, end }) => ({ offset: start, value: `gap ${end}` })),
  ];
  return new Map(inputs.map(({ offset, value }) => [`${offset} ${value}`, offset]));
}

/** Returns the first log offset that renders differently in `current` than in `previous`, or infinity. */
export function findFirstChange(previous: StoredLog, current: StoredLog): number {
  const previousInputs = listRenderingInputs(previous);
  return listRenderingInputs(current).entries()
    .reduce((first, [key, offset]) => previousInputs.has(key) ? first : Math.min(first, offset), Infinity);
}
