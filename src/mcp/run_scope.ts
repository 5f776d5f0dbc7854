import { createHash } from "node:crypto";
import type { LocalRunClient } from "../control/local/local_run_client.ts";
import type { LocalRunController } from "../control/local/local_run_controller.ts";
import { findRun } from "../control/resolve_run.ts";
import { RunwatchError } from "../model/errors.ts";
import { isLive, OWNER_ORG } from "../model/run.ts";

/** The length limit of a group's name. */
const MAX_GROUP_LENGTH = 128;

/** Returns the group of the runs started from `workingDirectory`: that path, with a hash for the start of a long one. */
export function getDirectoryGroup(workingDirectory: string): string {
  if (workingDirectory.length <= MAX_GROUP_LENGTH) return workingDirectory;
  const hash = createHash("sha256").update(workingDirectory).digest("hex").slice(0, 12);
  return `${hash}:${workingDirectory.slice(hash.length + 1 - MAX_GROUP_LENGTH)}`.toWellFormed();
}

/** Resolves references among the runs that a server may reach. */
export class RunScope {
  readonly #client: LocalRunClient;
  /** Undefined if every run is in scope. */
  readonly group?: string;

  constructor(client: LocalRunClient, group: string | undefined) {
    [this.#client, this.group] = [client, group];
  }

  /** Returns the run in scope that `reference` names, or undefined. */
  async findRun(reference: string): Promise<LocalRunController | undefined> {
    const client = this.#client, { group } = this;
    const candidate = await client.getRun(reference).catch((error) => {
      // An id prefix that is ambiguous among all runs may be unique in the group.
      if (error.kind === "not-found" || (error.kind === "refused" && group !== undefined)) return undefined;
      throw error;
    });
    if (group === undefined || (candidate?.run.group === group && candidate.run.org === OWNER_ORG)) return candidate;
    // A run outside the group may have the same name or id prefix as one inside it.
    const { runs } = await client.listRunRecords({ group });
    const run = await findRun({
      get: (id) => runs.find((run) => run.id === id),
      findByName: (name) => {
        const namedRuns = runs.filter((run) => run.name === name);
        return namedRuns.find(({ state }) => isLive(state.status)) ?? namedRuns[0];
      },
      listByIdPrefix: (prefix, limit) => runs.filter(({ id }) => id.startsWith(prefix)).slice(0, limit),
    }, reference);
    return run && client.createController(run);
  }

  /**
   * Like {@linkcode findRun}, for a run that must exist.
   *
   * @throws {RunwatchError} `not-found`, also for a run that exists outside the scope.
   */
  async getRun(reference: string): Promise<LocalRunController> {
    const run = await this.findRun(reference);
    if (run) return run;
    const scope = this.group === undefined ? "" : ` in the group "${this.group}"`;
    throw new RunwatchError("not-found", `No run${scope} matches "${reference}"; call list_runs.`);
  }
}
