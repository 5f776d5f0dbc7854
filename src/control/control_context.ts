/** The caller's process state, which `control` takes as an argument and never reads from the host process. */
export interface ControlContext {
  /** Absolute path. Read on the first local operation, so it may be a getter that throws. */
  readonly stateDirectory: string;
  /** Inherited by started commands, and the source of the `RUNWATCH_*` registry settings and of secret values. */
  readonly environment: Record<string, string>;
  /** Absolute path. The default and the base of a run's `cwd`. Read only when a run is started. */
  readonly workingDirectory: string;
  /** Receives non-fatal problems. An operation that polls may report the same `message` repeatedly. */
  onWarning?(message: string): void;
}

/** Options of every operation that can wait. */
export interface AbortOptions {
  /** Rejects the operation with `signal.reason`. It does not undo a launch or a stop request that was already sent. */
  signal?: AbortSignal;
}
