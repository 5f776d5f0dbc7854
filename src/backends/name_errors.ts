import { RunwatchError } from "../model/errors.ts";

/** Returns the error for a `name` that `backend` does not accept. `rule` describes the valid names. */
export function createInvalidNameError(backend: string, name: string, rule: string): RunwatchError {
  return new RunwatchError("refused", `Cannot use the name "${name}" on ${backend}; choose one ${rule}.`);
}

/** Returns the error for a `name` that is in use by `owner`, a session or container. */
export function createNameConflictError(name: string, owner: string): RunwatchError {
  return new RunwatchError("refused", `The name "${name}" is taken by ${owner}; remove it or choose another name.`);
}
