import { openLocalClient } from "./run_client.ts";

const MAX_RECENT_RUNS = 200;

/** Returns the names, or else the short ids, of the live and recent runs that start with `prefix`. */
export function completeRunReference(prefix: string): string[] {
  using client = openLocalClient();
  const references = client.listRecentRuns(MAX_RECENT_RUNS).map(({ id, name }) =>
    name?.startsWith(prefix) ? name : prefix.length > 8 ? id : id.slice(0, 8)
  );
  return [...new Set(references)].filter((reference) => reference.startsWith(prefix) && !/\p{Cc}/u.test(reference));
}
