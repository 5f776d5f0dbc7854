import { getErrorMessage, RunwatchError } from "../../model/errors.ts";

/**
 * Returns the absolute path of the state directory that `env` selects: `RUNWATCH_HOME`, `$XDG_STATE_HOME/runwatch` or
 * `$HOME/.local/state/runwatch`. `getWorkingDirectory` is called only for a relative path, because it throws in a
 * process whose working directory has been deleted.
 *
 * @throws {RunwatchError} `refused` if none of the three variables is set.
 */
export function resolveStateDirectory(
  env: Readonly<Record<string, string | undefined>>,
  getWorkingDirectory: () => string,
): string {
  const homeDirectory = env.HOME;
  const stateHome = env.XDG_STATE_HOME || (homeDirectory && `${homeDirectory}/.local/state`);
  const path = env.RUNWATCH_HOME || (stateHome && `${stateHome}/runwatch`);
  if (!path) {
    throw new RunwatchError("refused", "Cannot locate the state directory: HOME is not set. Set RUNWATCH_HOME.");
  }
  // A service unit or a quoted shell assignment passes `~` unexpanded.
  const expandedPath = homeDirectory ? path.replace(/^~(?=\/|$)/, () => homeDirectory) : path;
  const absolutePath = expandedPath.startsWith("/") ? expandedPath : `${getWorkingDirectory()}/${expandedPath}`;
  return absolutePath.replace(/(?<=.)\/+$/, "");
}

/** Returns the directory that contains the log, lock file and sockets of run `id`. */
export function getRunDirectory(stateDirectory: string, id: string): string {
  return `${stateDirectory}/runs/${id}`;
}

/** Removes the directory of run `id` with its contents, if it exists. */
export function removeRunDirectory(stateDirectory: string, id: string): void {
  try {
    ignoreNotFound(() => Deno.removeSync(getRunDirectory(stateDirectory, id), { recursive: true }));
  } catch (cause) {
    throw createUnwritableError(stateDirectory, cause);
  }
}

/** Creates the directory `path` and its missing parents with mode 0700. */
export function createPrivateDirectory(path: string): void {
  try {
    Deno.mkdirSync(path, { recursive: true, mode: 0o700 });
  } catch (cause) {
    throw createUnwritableError(path, cause);
  }
}

/** Returns the error for a write to `path`, in the state directory, that failed with `cause`. */
export function createUnwritableError(path: string, cause: unknown): RunwatchError {
  const reason = getErrorMessage(cause).replace(/ \(os error.*/s, "");
  return new RunwatchError(
    "unavailable",
    `Cannot write to the state directory ${path} (${reason}); fix that or set RUNWATCH_HOME to another directory.`,
    { cause },
  );
}

/** Returns the result of `operation`, or undefined if it throws `Deno.errors.NotFound`. */
export function ignoreNotFound<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}
