import { getErrorMessage } from "../model/errors.ts";

/** The destination of failure messages, such as `console`, winston or pino. `warn` is preferred over `debug`. */
export interface Logger {
  /** Receives one line that states the failed action and the cause. */
  warn?(message: string): unknown;
  /** Used if `warn` is undefined. */
  debug?(message: string): unknown;
}

/** Logs `message` followed by the message of `cause`. Never throws. */
export type ErrorLogger = (message: string, cause: unknown) => void;

/** Creates an {@linkcode ErrorLogger} that writes to `logger`, or does nothing if `logger` is undefined. */
export function createErrorLogger(logger: Logger | undefined): ErrorLogger {
  return async (message, cause) => {
    try {
      await (logger?.warn ?? logger?.debug)?.call(logger, `runwatch: ${message}: ${getErrorMessage(cause)}`);
    } catch {
      // A failing logger must not affect the run, and there is no other destination for its error.
    }
  };
}
