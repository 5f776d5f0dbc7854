/**
 * Maps a run to and from its stored form, which both stores use. The keys here are format 1 and never change;
 * supervisors of an earlier release read and write them too.
 *
 * @module
 */
import { fromStoredBackendState, type StoredBackendState, toStoredBackendState } from "./backend_state_serializer.ts";
import type { ApiRun, ProcessId, Run, StoredCommandSpec, SupervisedRun, Supervision } from "./run.ts";

interface StoredProcessId {
  pid: number;
  birth: string;
}

interface StoredSupervision {
  recipe: Omit<StoredCommandSpec, "argv" | "forwarding"> & {
    words: StoredCommandSpec["argv"];
    narration?: StoredCommandSpec["forwarding"];
  };
  supervisor: StoredProcessId;
  process: StoredProcessId | null;
  foreground: boolean;
  session: StoredBackendState;
}

/** A run with its stored keys. */
export type StoredRun = ApiRun | Omit<SupervisedRun, "local"> & { local: StoredSupervision };

function toStoredProcessId({ pid, startTime }: ProcessId): StoredProcessId {
  return { pid, birth: startTime };
}

function fromStoredProcessId({ pid, birth }: StoredProcessId): ProcessId {
  return { pid, startTime: birth };
}

/** Returns the stored form of `run`. */
export function toStoredRun(run: Run): StoredRun {
  if (!run.local) return run;
  const { commandSpec: { argv, forwarding, ...commandSpec }, supervisor, process, backendState, ...rest } = run.local;
  const local: StoredSupervision = {
    ...rest,
    recipe: { ...commandSpec, words: argv, narration: forwarding },
    supervisor: toStoredProcessId(supervisor),
    process: process && toStoredProcessId(process),
    session: toStoredBackendState(run.backend, backendState),
  };
  return { ...run, local };
}

/** Inverts {@linkcode toStoredRun}. */
export function fromStoredRun(stored: StoredRun): Run {
  if (!stored.local) return stored;
  const { recipe: { words, narration, ...commandSpec }, supervisor, process, session, ...rest } = stored.local;
  const local: Supervision = {
    ...rest,
    commandSpec: { ...commandSpec, argv: words, ...narration && { forwarding: narration } },
    supervisor: fromStoredProcessId(supervisor),
    process: process && fromStoredProcessId(process),
    backendState: fromStoredBackendState(stored.backend, session),
  };
  return { ...stored, local };
}

/** Returns the stored form of `run` as JSON text. */
export function serializeRun(run: Run): string {
  return JSON.stringify(toStoredRun(run));
}

/** Parses the result of {@linkcode serializeRun}. */
export function deserializeRun(json: string): Run {
  return fromStoredRun(JSON.parse(json));
}
