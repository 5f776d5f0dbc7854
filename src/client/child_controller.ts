/**
 * Creates a controller that also aborts when `parent` does. Aborting the controller removes its listener from
 * `parent`, which may be long-lived.
 */
export function createChildController(parent?: AbortSignal): AbortController {
  const child = new AbortController();
  if (parent?.aborted) child.abort(parent.reason);
  else parent?.addEventListener("abort", () => child.abort(parent.reason), { signal: child.signal });
  return child;
}
