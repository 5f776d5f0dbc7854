/** The category of a failure, which the command line maps to an exit code and the registry to an HTTP status. */
export type ErrorKind =
  /** The caller's input is malformed. */
  | "usage"
  | "not-found"
  /** The input is well-formed, but the run's state or the machine does not allow it. */
  | "refused"
  /** The store or a registry cannot be used right now. */
  | "unavailable"
  /** The command to run does not exist, or cannot be executed. */
  | "no-program"
  | "not-executable";

/** An expected failure. Its message is one sentence for the user: the cause, then the next step. */
export class RunwatchError extends Error {
  override name = "RunwatchError";
  readonly kind: ErrorKind;

  constructor(kind: ErrorKind, message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

/** Throws a {@linkcode RunwatchError} of kind `usage` with `message` if `condition` is falsy. */
export function assertUsage(condition: unknown, message: string): asserts condition {
  if (!condition) throw new RunwatchError("usage", message);
}

/** Returns the message of any thrown value. */
export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
