import { RunwatchError } from "../model/errors.ts";
import type { AbortOptions } from "./control_context.ts";
import type { RunClient } from "./run_client.ts";
import type { RunController } from "./run_controller.ts";

/** The runs that `references` name, and those in `group`. */
export interface RunSelection {
  references?: readonly string[];
  group?: string;
}

/** The methods of a {@linkcode RunClient} that select runs. */
export type RunSelector = Pick<RunClient, "getRun" | "listRuns">;

function resolveReference(
  client: RunSelector,
  reference: string,
  signal?: AbortSignal,
): Promise<RunController | RunwatchError> {
  return client.getRun(reference, { signal }).catch((error) => {
    if (error instanceof RunwatchError) return error;
    throw error;
  });
}

/**
 * Yields distinct runs: the references of `selection` in order, then its group's runs, oldest first. An empty selection
 * yields every run. A run that cannot be resolved yields its error, unless it was deleted after it was listed.
 *
 * @throws {RunwatchError} `not-found` for a group that has no runs.
 */
export async function* iterateSelection(
  client: RunSelector,
  { references = [], group }: RunSelection,
  { signal }: AbortOptions = {},
): AsyncGenerator<RunController | RunwatchError> {
  const listedRuns = group === undefined && references.length > 0
    ? []
    : (await client.listRuns({ group, includeLogStats: false, signal })).runs;
  if (group !== undefined && listedRuns.length === 0) {
    throw new RunwatchError("not-found", `No run is in the group "${group}"; see "runwatch list --all".`);
  }
  const referencedRuns = new Map<string, RunController | RunwatchError>();
  for (const reference of references) {
    const run = await resolveReference(client, reference, signal);
    referencedRuns.getOrInsert(run instanceof RunwatchError ? `unresolved ${reference}` : run.report.id, run);
  }
  yield* referencedRuns.values();
  for (const { id } of listedRuns.toReversed()) {
    if (referencedRuns.has(id)) continue;
    const run = await resolveReference(client, id, signal);
    if (!(run instanceof RunwatchError && run.kind === "not-found")) yield run;
  }
}

/**
 * Collects the results of {@linkcode iterateSelection}.
 *
 * @throws {RunwatchError} `usage` for an empty selection, and `not-found` for a group that has no runs.
 */
export async function resolveSelection(
  client: RunClient,
  selection: RunSelection,
  options?: AbortOptions,
): Promise<(RunController | RunwatchError)[]> {
  if (!selection.references?.length && selection.group === undefined) {
    throw new RunwatchError("usage", "No run was given; pass a run's name or id, or --group.");
  }
  const runs = await Array.fromAsync(iterateSelection(client, selection, options));
  if (runs.length > 0) return runs;
  throw new RunwatchError("not-found", `Every run in the group "${selection.group}" has been deleted.`);
}

/** Like {@linkcode resolveSelection}, but throws the first error. */
export async function selectRuns(
  client: RunClient,
  selection: RunSelection,
  options?: AbortOptions,
): Promise<RunController[]> {
  return (await resolveSelection(client, selection, options)).map((run) => {
    if (run instanceof RunwatchError) throw run;
    return run;
  });
}
