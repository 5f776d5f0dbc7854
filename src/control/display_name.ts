import type { Run } from "../model/run.ts";

/** Returns the reference by which messages identify a run: its name, or else the first 8 characters of its id. */
export function getDisplayName({ id, name }: Pick<Run, "id" | "name">): string {
  return name ?? id.slice(0, 8);
}
