/**
 * A container with no command wrapper ends with its command, and the engine does not report which other processes it
 * killed. Samples of its process list show whether one of them may have been a filter with unwritten output.
 *
 * @module
 */
import { sleep } from "../../os/timers.ts";
import type { BackendJobContext } from "../backend.ts";
import { BACKEND_TIMEOUT_MS } from "../timeouts.ts";
import { type ContainerEngine, type ContainerInfo, hasInitProcess } from "./container_engine.ts";

/** The notice for a log that ends while `mayHaveFilter` is set. */
export const KILLED_FILTER_NOTICE =
  "output may be missing here: the container's other processes ended with the command";

/** Bounds of the interval between samples, which doubles. */
const MIN_INTERVAL_MS = 100, MAX_INTERVAL_MS = 5000;

/** Keeps `mayHaveFilter` in the backend state up to date until `signal` aborts. */
export async function sampleProcesses(
  engine: ContainerEngine,
  context: BackendJobContext<"docker">,
  container: ContainerInfo,
  signal: AbortSignal,
): Promise<void> {
  const minProcessCount = hasInitProcess(container) ? 2 : 1;
  for (let intervalMs = MIN_INTERVAL_MS;; intervalMs = Math.min(intervalMs * 2, MAX_INTERVAL_MS)) {
    await sleep(intervalMs, signal);
    if (signal.aborted) return;
    const { ok, stdout } = await engine.runCommand(["top", container.Id], BACKEND_TIMEOUT_MS);
    const processCount = stdout.trim().split("\n").slice(1).filter((line) => !line.includes("<defunct>")).length;
    // With fewer processes, the command has already exited.
    if (!ok || signal.aborted || processCount < minProcessCount) continue;
    const mayHaveFilter = processCount > minProcessCount;
    if (mayHaveFilter !== context.getBackendState().mayHaveFilter) await context.saveBackendState({ mayHaveFilter });
  }
}
