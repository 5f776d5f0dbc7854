import { getSessionName } from "../../model/run.ts";
import type { StartMessage } from "../../supervisor/ipc/protocol.ts";
import type { SupervisorHooks } from "../../supervisor/supervise.ts";

/** The separator line in start-command's log footer and text output. */
export const SEPARATOR_LINE: string = "=".repeat(50);

/** Formats `time`, in epoch milliseconds, as UTC `YYYY-MM-DD HH:MM:SS.mmm`. */
export function formatTimestamp(time: number): string {
  return new Date(time).toISOString().replace("T", " ").slice(0, -1);
}

/** Extends `hooks` for a run launched with start-command's syntax: sets the `START_*` variables and the log footer. */
export function addStartCommandHooks(hooks: SupervisorHooks, startMessage: StartMessage): SupervisorHooks {
  const variables = {
    START_EXECUTION_ID: startMessage.id,
    START_SESSION_NAME: startMessage.backend === "pty" ? "" : getSessionName(startMessage),
    // A container's environment is immutable, so a per-attempt variable would force a snapshot on every resume.
    ...startMessage.backend !== "docker" && { START_ATTEMPT: `${startMessage.attempt}` },
  };
  return {
    ...hooks,
    startJob: (context) => hooks.startJob({ ...context, commandEnv: { ...context.commandEnv, ...variables } }),
    formatTrailer: ({ endedAt, exitCode }) =>
      `\n${SEPARATOR_LINE}\nFinished: ${formatTimestamp(endedAt)}\nExit Code: ${exitCode ?? -1}\n`,
  };
}
