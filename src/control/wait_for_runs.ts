import type { RunController, WaitOptions, WaitResult } from "./run_controller.ts";

/** Options of {@linkcode waitForFirstRun}. */
export interface WaitForFirstRunOptions extends WaitOptions {
  /** A run that ends does not end the wait while another may still meet a condition. */
  skipsEndedRuns?: boolean;
  /** Returns the options that differ between the runs. */
  getRunOptions?(run: RunController): Pick<WaitOptions, "afterOffset" | "knownQuestionSince">;
}

/** Waits on each of `runs`, which must not be empty, and resolves to the first result. */
export async function waitForFirstRun(
  runs: readonly RunController[],
  { skipsEndedRuns, getRunOptions, ...options }: WaitForFirstRunOptions,
): Promise<WaitResult> {
  const controller = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, controller.signal]) : controller.signal;
  const waits = runs.map((run) => run.waitUntil({ ...options, ...getRunOptions?.(run), signal }));
  try {
    return await Promise.race(waits.map(async (wait) => {
      const result = await wait;
      if (!skipsEndedRuns || result.condition !== "exit") return result;
      const results = await Promise.all(waits);
      return results.find(({ condition }) => condition !== "exit") ?? result;
    }));
  } finally {
    controller.abort();
    await Promise.allSettled(waits);
  }
}
