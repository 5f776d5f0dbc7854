import { RunwatchError } from "../model/errors.ts";
import type { Secrets } from "../text/masking/secrets.ts";
import {
  createInitialFields,
  isLive,
  OWNER_ORG,
  type Run,
  type SupervisedRun,
  type Supervision,
} from "../model/run.ts";
import { applyTransition } from "../model/transition.ts";
import { statLog } from "../store/state/log_segments.ts";
import { createUnknownRunError, type RunTable } from "../store/state/run_table.ts";
import { getProcessId } from "../os/process_table.ts";
import type { StartMessage } from "./ipc/protocol.ts";
import { formatStoredCommand, toStoredCommandSpec } from "./command_spec.ts";

/** Creates the error for starting an attempt while the run has a live one. */
export function createStillRunningError({ id, name }: Pick<Run, "id" | "name">): RunwatchError {
  return new RunwatchError(
    "refused",
    `Cannot start a new attempt: run ${name ?? id} is still running; attach to it, or stop it first.`,
  );
}

/** Throws if another live run of the owner has `name`. Other orgs choose their names independently. */
export function assertNameAvailable(runs: RunTable, { id, name }: Pick<Run, "id" | "name">): void {
  const namedRun = name === null ? undefined : runs.findByName(name, OWNER_ORG);
  if (!namedRun || namedRun.id === id || !isLive(namedRun.state.status)) return;
  throw new RunwatchError(
    "refused",
    `Cannot start the run: the name "${name}" is taken by the live run ${namedRun.id}; stop that run or choose another name.`,
  );
}

/**
 * Records this process as the supervisor of a new run, a new attempt or an orphaned attempt. The caller must hold the
 * run lock.
 *
 * @throws {RunwatchError} `refused`, if the name or id is in use, or a concurrent launch claimed the attempt first.
 */
export function claimRun(runs: RunTable, startMessage: StartMessage, secrets: Secrets): SupervisedRun {
  const { id, adopt, attempt, commandSpec } = startMessage;
  const storedSpec = toStoredCommandSpec(commandSpec, secrets);
  const supervisor = getProcessId(Deno.pid);
  const local: Supervision = {
    commandSpec: storedSpec,
    supervisor,
    process: null,
    foreground: !!startMessage.foreground,
    backendState: startMessage.backendState,
  };
  return runs.database.runTransaction(() => {
    const now = Date.now();
    assertNameAvailable(runs, startMessage);
    if (attempt === 1 && !adopt) {
      if (runs.get(id)) throw new RunwatchError("refused", `The id ${id} is already in use; choose another.`);
      const run = createFirstAttempt(startMessage, local, runs.get(startMessage.callerEnv.RUNWATCH_RUN_ID ?? ""), now);
      runs.insert(run);
      return run;
    }
    const run = runs.update(id, (current) => {
      if (
        !current.local || isLive(current.state.status) !== adopt ||
        current.attempt !== attempt - (adopt ? 0 : 1)
      ) {
        throw createStillRunningError(current);
      }
      if (adopt) {
        const { firstSupervisorStartTime = current.local.supervisor.startTime } = current.local;
        const fields = { supervisor, firstSupervisorStartTime, foreground: false };
        return { ...current, updatedAt: now, local: { ...current.local, ...fields } };
      }
      const resume = { command: formatStoredCommand(storedSpec), logStart: statLog(runs.getRunDirectory(id)).bytes };
      const backendState = { ...current.local.backendState, ...startMessage.backendState };
      return { ...applyTransition(current, { resume }, now), local: { ...local, backendState } };
    });
    if (!run?.local) throw createUnknownRunError(id);
    return run;
  });
}

function createFirstAttempt(
  { id, name, group, backend, commandSpec }: StartMessage,
  local: Supervision,
  parent: Run | undefined,
  now: number,
): SupervisedRun {
  return {
    id,
    org: OWNER_ORG,
    name,
    group,
    backend,
    parentId: parent?.local ? parent.id : null,
    rootId: parent?.local ? parent.rootId : id,
    state: { status: "running" },
    command: formatStoredCommand(local.commandSpec),
    cwd: commandSpec.cwd,
    terminal: commandSpec.terminal,
    ...createInitialFields(now),
    labels: { agent: "runwatch", host: Deno.hostname() },
    local,
  };
}
