import { RunwatchError } from "../../model/errors.ts";
import type { RunReport } from "../../model/run_report.ts";
import type { RunDetail, Session } from "../../model/wire.ts";

/** A session with the `run` object that runwatch adds to the registry protocol. */
export type RunSession = Session & { run: RunDetail };

/**
 * Narrows a `session` that the registry at `baseUrl` returned.
 *
 * @throws {RunwatchError} `refused`, if it has no `run` object.
 */
export function toRunSession(session: Session, baseUrl: string): RunSession {
  if (session.run) return session as RunSession;
  throw new RunwatchError(
    "refused",
    `Cannot read runs from ${baseUrl}: it is not a runwatch registry, so it supports only log forwarding.`,
  );
}

/** Returns the fields of `session.run` that `status --json` prints. */
export function toSessionReport(session: RunSession): RunReport {
  const {
    terminal: _terminal,
    earlierSizes: _earlierSizes,
    logStart: _logStart,
    lastLine: _lastLine,
    acceptsInput: _acceptsInput,
    history: _history,
    ...report
  } = session.run;
  return report;
}

/** Returns the error for an `action`, such as "start a run", that the registry protocol does not offer. */
export function createUnsupportedError(action: string, baseUrl: string): RunwatchError {
  return new RunwatchError(
    "refused",
    `Cannot ${action} through the registry at ${baseUrl}: the operation requires the run's state directory; use runwatch on that machine.`,
  );
}
