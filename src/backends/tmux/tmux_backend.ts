import { RunwatchError } from "../../model/errors.ts";
import { getSessionName, type SupervisedRun } from "../../model/run.ts";
import { getProcessId, isProcessAlive } from "../../os/process_table.ts";
import { getRuntimeArgvPrefix } from "../../os/runtime_environment.ts";
import { runSubprocess, type SubprocessResult } from "../../os/subprocess.ts";
import { getVariableName } from "../../text/masking/secrets.ts";
import { findSecrets } from "../../supervisor/command_spec.ts";
import { SHARED_SERVER_VARIABLE } from "../../supervisor/process_tree.ts";
import { DEFAULT_TERMINAL_SIZE } from "../../terminal/screen_state.ts";
import { createLogFollowPlan } from "../attach_plan.ts";
import type { Backend } from "../backend.ts";
import { createInvalidNameError, createNameConflictError } from "../name_errors.ts";
import { startPaneJob } from "../pane_job.ts";
import pty from "../pty/pty_backend.ts";

/** Characters that tmux rewrites or expands in a session name, or parses as an id prefix or a command separator. */
const INVALID_NAME_PATTERN = /[.:#$\\\p{C}]|^[%@]|;$/u;

/** Resizes the window for interactive clients only. By default, tmux also shrinks it for a read-only client. */
const RESIZE_HOOK = "if-shell -F '#{?client_readonly,0,1}' 'resize-window -A'";

const MAX_SPAWN_ATTEMPTS = 5;

/** Returns the argv that runs the tmux command `args` on the server that hosts the session of `run`. */
function buildServerArgv(run: SupervisedRun<"tmux">, args: string[]): string[] {
  return ["tmux", "-S", run.local.backendState.socketPath!, ...args];
}

/**
 * Lists the panes of the supervisor's session, which at launch are its own and those that hooks have added. Returns the
 * function that kills them. A session that is kept alive by a later pane, which is the user's, is renamed instead.
 */
async function prepareSessionClose(
  run: SupervisedRun<"tmux">,
  env: Record<string, string>,
): Promise<() => Promise<void>> {
  const runTmux = (...args: string[]): Promise<SubprocessResult> =>
    runSubprocess(buildServerArgv(run, ["-u", ...args]), "tmux", { env });
  const paneId = Deno.env.get("TMUX_PANE")!;
  const { stdout } = await runTmux("list-panes", "-s", "-t", paneId, "-F", "#{pane_id} #{pane_pid}");
  const addedPanes = [...stdout.matchAll(/^(%\d+) (\d+)$/gm)].filter(([, id]) => id !== paneId);
  return async () => {
    // Compare each pane's pid, because a restarted server reuses pane ids.
    const buildKillArgs = (
      id: string,
      pid: string | number,
    ): string[] => ["if-shell", "-F", "-t", id, `#{==:#{pane_pid},${pid}}`, `kill-pane -t ${id}`];
    for (const [, id, pid] of addedPanes) await runTmux(...buildKillArgs(id, pid));
    const format = "#{pane_pid} #{session_windows} #{window_panes} #{session_name}";
    const { stdout } = await runTmux(
      "display-message",
      "-p",
      "-t",
      paneId,
      format,
      ";",
      ...buildKillArgs(paneId, Deno.pid),
    );
    const [, pid, counts, name] = /^(\d+) (\d+ \d+) (.*)$/m.exec(stdout) ?? [];
    if (Number(pid) !== Deno.pid || counts === "1 1" || name !== getSessionName(run)) return;
    await runTmux("rename-session", "-t", `=${name}`, `ended-${run.id.slice(0, 8)}-${run.attempt}`);
  };
}

/** Runs the supervisor in a session of the user's tmux server. */
const tmux: Backend<"tmux"> = {
  runsInPane: true,
  killOrphanProcesses: pty.killOrphanProcesses,

  validateRequest({ name }): void {
    if (name === null || !INVALID_NAME_PATTERN.test(name)) return;
    throw createInvalidNameError("tmux", name, "without . : # $ \\ % @ or ;");
  },

  async spawnSupervisor(supervisorArgv, { RUNWATCH_RUN_ID: _parentRunId, ...env }, request) {
    // If this command starts the server, every later session inherits `env`.
    for (const secretName of Object.keys(findSecrets(request.commandSpec, request.callerEnv))) {
      delete env[getVariableName(secretName)];
    }
    const name = getSessionName(request), target = `=${name}:`;
    const { cols, rows } = request.commandSpec.terminal ?? DEFAULT_TERMINAL_SIZE;
    const resizeEvents = ["client-attached", "client-resized", "client-session-changed"];
    const commands = [
      ["new-session", "-d", "-s", name, "-x", `${cols}`, "-y", `${rows}`, "-P", "-F", "#{pane_pid} #{socket_path}"]
        .concat("-n", "runwatch", "--", ...getRuntimeArgvPrefix(env), ...supervisorArgv),
      ["set-option", "-t", target, "destroy-unattached", "off"],
      // Otherwise the server, and with it the run, would exit whenever no client is attached.
      ["set-option", "-s", "exit-unattached", "off"],
      ["resize-window", "-t", target, "-x", `${cols}`, "-y", `${rows}`],
      ...resizeEvents.map((event) => ["set-hook", "-t", target, event, RESIZE_HOOK]),
    ];
    const argv = ["tmux", "-u", ...commands.flatMap((command, index) => index > 0 ? [";", ...command] : command)];
    for (let attemptCount = 1;; attemptCount++) {
      const { stdout, errorMessage } = await runSubprocess(argv, "tmux", {
        env: { ...env, [SHARED_SERVER_VARIABLE]: "1" },
        cwd: request.commandSpec.cwd,
        closeInheritedDescriptors: !request.foreground,
      });
      const [, panePid, socketPath] = /^(\d+) (\/.*)$/m.exec(stdout) ?? [];
      if (socketPath) {
        const supervisor = getProcessId(Number(panePid));
        return { backendState: { socketPath }, isRunning: () => isProcessAlive(supervisor) };
      }
      // The server was exiting because its last session had just closed.
      if (/server exited|lost server/.test(errorMessage) && attemptCount < MAX_SPAWN_ATTEMPTS) continue;
      throw errorMessage.startsWith("duplicate session")
        ? createNameConflictError(name, "a live tmux session")
        : new RunwatchError("refused", `Cannot start the tmux session "${name}": ${errorMessage}.`);
    }
  },

  async startJob(context) {
    return startPaneJob(context, await prepareSessionClose(context.run, context.callerEnv));
  },

  async probeSession(run, env) {
    const argv = buildServerArgv(run, ["list-panes", "-s", "-t", `=${getSessionName(run)}:`, "-F", "#{pane_pid}"]);
    const { ok, stdout, errorMessage } = await runSubprocess(argv, "tmux", { env });
    // A session that does not contain the run's supervisor is a different session with the same name.
    if (ok) return { state: stdout.split("\n").includes(`${run.local.supervisor.pid}`) ? "running" : "missing" };
    return /can't find|no server|No such file|no current/.test(errorMessage)
      ? { state: "missing" }
      : { state: "unknown", detail: errorMessage };
  },

  createAttachPlan(run, { readOnly, terminal }) {
    if (readOnly && !terminal) return createLogFollowPlan(run);
    const name = getSessionName(run);
    return {
      via: "program",
      method: readOnly ? "TMUX_ATTACH_READONLY" : "TMUX_ATTACH",
      message: `Attaching to detached tmux session: ${name}${readOnly ? " (read-only)" : ""}`,
      argv: buildServerArgv(run, ["attach-session", ...readOnly ? ["-r"] : [], "-t", `=${name}`]),
      // tmux rejects a nested attach while `TMUX` is set.
      env: { TMUX: null },
      stdin: true,
      keys: "Ctrl-B d",
    };
  },
};

export default tmux;
