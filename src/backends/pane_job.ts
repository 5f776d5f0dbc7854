import type { Job, JobContext } from "../supervisor/job.ts";
import pty from "./pty/pty_backend.ts";

/** The variables that tmux and screen set for the process of a pane. */
const PANE_VARIABLES = [
  "TMUX",
  "TMUX_PANE",
  "STY",
  "WINDOW",
  "TERM",
  "TERMCAP",
  "TERM_PROGRAM",
  "TERM_PROGRAM_VERSION",
];

/**
 * Starts the command from a supervisor that runs in a multiplexer pane. A detached command gets the caller's
 * environment with the supervisor's `PANE_VARIABLES`. `closePane` is called on release, to free the session's name.
 */
export async function startPaneJob(context: JobContext, closePane: () => Promise<unknown>): Promise<Job> {
  const callerEnv = { ...context.callerEnv };
  for (const name of context.foreground ? [] : PANE_VARIABLES) {
    const value = Deno.env.get(name);
    if (value === undefined) delete callerEnv[name];
    else callerEnv[name] = value;
  }
  return { ...await pty.startJob({ ...context, callerEnv }), release: async () => void await closePane() };
}
