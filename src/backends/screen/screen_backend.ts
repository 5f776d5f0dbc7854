import { RunwatchError } from "../../model/errors.ts";
import { getSessionName } from "../../model/run.ts";
import { getRuntimeArgvPrefix } from "../../os/runtime_environment.ts";
import { runSubprocess } from "../../os/subprocess.ts";
import { sleep } from "../../os/timers.ts";
import { DEFAULT_TERMINAL_SIZE } from "../../terminal/screen_state.ts";
import { createLogFollowPlan } from "../attach_plan.ts";
import type { Backend } from "../backend.ts";
import { createInvalidNameError, createNameConflictError } from "../name_errors.ts";
import { startPaneJob } from "../pane_job.ts";
import pty from "../pty/pty_backend.ts";

/** A session name becomes part of a socket path and of the whitespace-separated output of `screen -ls`. */
const VALID_NAME_PATTERN = /^(?!-)[^/\s\p{C}]{1,64}$/u;

/** Polling for the effect of `screen -X`, whose client exits before the server has executed the command. */
const MAX_POLL_COUNT = 100, POLL_INTERVAL_MS = 20;

/**
 * screen has no option for the size of a detached window. This script takes the rows and the columns, and sets them
 * with `stty` as well, because screen processes the control sequence asynchronously.
 */
const RESIZE_SCRIPT = String.raw`printf '\033[8;%s;%st' "$0" "$1"; stty rows "$0" cols "$1"; shift; exec "$@"`;

/** The number of liveness polls without the session after which a launch fails. */
const MAX_MISSING_COUNT = 10;

interface ScreenSession {
  /** In the form `pid.name`. */
  id: string;
  name: string;
  isAttached: boolean;
}

/** Lists the live sessions in the socket directory that `env` selects. */
async function listSessions(env: Record<string, string>): Promise<ScreenSession[]> {
  const { stdout } = await runSubprocess(["screen", "-ls"], "screen", { env });
  return [...stdout.matchAll(/^\t(\d+\.(\S+))\t.*\((?:Multi, )?(attached|detached)\)/gim)]
    .map(([, id, name, state]) => ({ id, name, isAttached: state.toLowerCase() === "attached" }));
}

/**
 * Kills the supervisor's window. The session is renamed first, because other windows, such as those that a .screenrc
 * opens, keep it alive and would block reuse of the run's name.
 */
async function closeSupervisorWindow(runId: string): Promise<void> {
  const env = Deno.env.toObject();
  const commands = [`sessionname ended-${runId.slice(0, 8)}`, "kill"];
  await runSubprocess(["screen", "-S", env.STY, "-p", env.WINDOW, "-X", "eval", ...commands], "screen", { env });
  for (let pollCount = 0; pollCount < MAX_POLL_COUNT; pollCount++) {
    if (!(await listSessions(env)).some(({ id }) => id === env.STY)) return;
    await sleep(POLL_INTERVAL_MS);
  }
}

/** Runs the supervisor in a screen session. */
const screen: Backend<"screen"> = {
  runsInPane: true,
  killOrphanProcesses: pty.killOrphanProcesses,

  async validateRequest(request): Promise<void> {
    const name = getSessionName(request);
    if (!VALID_NAME_PATTERN.test(name)) {
      throw createInvalidNameError("screen", name, "of at most 64 characters, without spaces, / or a leading -");
    }
    // screen itself allows duplicate session names.
    if ((await listSessions(request.callerEnv)).some((session) => session.name === name)) {
      throw createNameConflictError(name, "a live screen session");
    }
  },

  async spawnSupervisor(supervisorArgv, env, request) {
    const name = getSessionName(request);
    const { cols, rows } = request.commandSpec.terminal ?? DEFAULT_TERMINAL_SIZE;
    const prefix = ["sh", "-c", RESIZE_SCRIPT, `${rows}`, `${cols}`, ...getRuntimeArgvPrefix(env)];
    const argv = ["screen", "-U", "-t", "runwatch", "-dmS", name, ...prefix, ...supervisorArgv];
    const { ok, errorMessage } = await runSubprocess(argv, "screen", {
      env,
      cwd: request.commandSpec.cwd,
      closeInheritedDescriptors: !request.foreground,
    });
    if (!ok) throw new RunwatchError("refused", `Cannot start the screen session "${name}": ${errorMessage}.`);
    // The server creates its socket after the client has exited, so only repeated absence means that it has ended.
    let missingCount = 0;
    const isRunning = async (): Promise<boolean> =>
      (await listSessions(env)).some((session) => session.name === name) || ++missingCount < MAX_MISSING_COUNT;
    return { backendState: { socketDirectory: env.SCREENDIR || null }, isRunning };
  },

  startJob(context) {
    context.saveBackendState({ sessionId: Deno.env.get("STY") });
    return startPaneJob(context, () => closeSupervisorWindow(context.run.id));
  },

  async probeSession(run, { SCREENDIR: _callerSocketDirectory, ...env }) {
    const { socketDirectory, sessionId } = run.local.backendState;
    const sessions = await listSessions(socketDirectory ? { ...env, SCREENDIR: socketDirectory } : env);
    const session = sessions.find(({ id }) => id === sessionId);
    return session ? { state: "running", detail: session.isAttached ? "attached" : "detached" } : { state: "missing" };
  },

  createAttachPlan(run, { readOnly }, { detail }) {
    if (readOnly) return createLogFollowPlan(run);
    const { socketDirectory = null, sessionId } = run.local.backendState;
    return {
      via: "program",
      method: "SCREEN_ATTACH",
      message: `Attaching to detached screen session: ${getSessionName(run)}`,
      argv: ["screen", detail === "attached" ? "-x" : "-r", sessionId!],
      env: { STY: null, SCREENDIR: socketDirectory },
      stdin: true,
      keys: "Ctrl-A d",
    };
  },
};

export default screen;
