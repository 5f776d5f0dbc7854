/**
 * Returns memory to the system after a burst of work. V8 collects only under allocation pressure and malloc retains
 * freed pages, so an idle supervisor would otherwise keep its peak memory.
 *
 * @module
 */
import { startTimer } from "../os/timers.ts";
import { libc } from "../os/libc.ts";

/** A collection takes about 5 ms, so it runs after this much garbage, and at most once per `GC_DELAY_MS`. */
const GC_THRESHOLD_BYTES = 1 << 20, GC_DELAY_MS = 3000;

/** Estimated fixed allocation per operation. */
const OVERHEAD_BYTES = 4096;

/** Defined by `--expose-gc`, which supervisors are started with. */
const { gc } = globalThis as { gc?(options: object): void };

/** Start-up leaves over a megabyte of garbage, so the first call schedules a collection. */
let garbageBytes = GC_THRESHOLD_BYTES - 1;

/** Empties V8's young generation, so that the next work is not interrupted by its collection. */
export function collectYoungGeneration(): void {
  gc?.({ type: "minor", execution: "sync" });
}

/** Counts `bytes` of garbage, and schedules a collection when the total reaches `GC_THRESHOLD_BYTES`. */
export function scheduleGarbageCollection(bytes: number): void {
  if (garbageBytes >= GC_THRESHOLD_BYTES || (garbageBytes += bytes + OVERHEAD_BYTES) < GC_THRESHOLD_BYTES) return;
  startTimer(GC_DELAY_MS, () => {
    garbageBytes = 0;
    gc?.({ type: "major", execution: "sync", flavor: "last-resort" });
    libc.malloc_trim?.(0n);
  });
}
