import type { Run } from "../model/run.ts";
import { startTimer } from "../os/timers.ts";
import type { ChangeNotification } from "../store/store.ts";
import type { RegistryContext } from "./registry_context.ts";

/**
 * Calls `readResult` until it returns a value other than undefined, and returns that value. The calls occur
 * immediately, after each `changeType` notification for the run, and a final time when `timeoutMs` elapses or the
 * registry shuts down.
 */
export async function pollOnChange<T>(
  registry: RegistryContext,
  { id, rootId }: Run,
  changeType: ChangeNotification["changeType"],
  timeoutMs: number,
  readResult: () => Promise<T | undefined>,
): Promise<T | undefined> {
  let nextChange = Promise.withResolvers<void>(), isCancelled = registry.isDraining;
  using _subscription = await registry.store.watchScope({ run: id, rootId }, (notification) => {
    if (notification.id === id && notification.changeType === changeType) nextChange.resolve();
  });
  const cancelPoll = (): void => {
    isCancelled = true;
    nextChange.resolve();
  };
  using _timer = startTimer(timeoutMs, cancelPoll);
  registry.pollCancellers.add(cancelPoll);
  try {
    for (;; await nextChange.promise) {
      nextChange = Promise.withResolvers();
      const result = await readResult();
      if (result !== undefined || isCancelled) return result;
    }
  } finally {
    registry.pollCancellers.delete(cancelPoll);
  }
}
