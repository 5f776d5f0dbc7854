/**
 * A container's processes are killed when the child of its init exits, including a filter such as `>(tee f)` that has
 * unread output. If the image has a shell, that child is therefore a script that outlives the command. The command runs
 * under a second init, so its process group, signals and exit code are the same as without the script.
 *
 * The script also sets the terminal's size, which docker before 23.0 sets only after the command has started.
 *
 * @module
 */
import type { TerminalSize } from "../../model/run.ts";
import { OPEN_OUTPUT_NOTICE } from "../../supervisor/job.ts";
import { quoteShellArgument } from "../../text/shell.ts";
import type { ContainerInfo, EngineVersion } from "./container_engine.ts";

/** The shell's `$0`. It is followed by the number of arguments that are the image's entry point. */
export const WRAPPER_NAME = "runwatch-wrapper";

/** The Linux signals that the script survives: all but SIGKILL, SIGCHLD, SIGSTOP and the two that libc reserves. */
const TRAPPED_SIGNALS = Array.from({ length: 64 }, (_, index) => index + 1)
  .filter((signal) => ![9, 17, 19, 32, 33].includes(signal));

/**
 * Returns the script that runs the command under `envCommand`, which may be empty, and `initCommand`. The outer init
 * signals this script's process group, in which the inner init forwards to the command.
 */
function buildRunScript(initCommand: string, envCommand: string): string {
  return `[ -x ${initCommand.split(" ")[0]} ] || exec ${envCommand} "$@"
trap : ${TRAPPED_SIGNALS.join(" ")} 2>/dev/null
_runwatch_signals=0
trap '_runwatch_signals=$((_runwatch_signals + 1))' HUP INT TERM
${envCommand} ${initCommand} -- "$@"
exit_code=$?`;
}

/**
 * Waits for the processes that have the output open, by the rules of `os/output_filters.ts` and
 * `os/trailing_output.ts`, in polls of 0.1 s: 20 for a daemon, 50 for an idle filter and 600 for any filter. After a
 * stop signal it waits only for filters, including those that ignore SIGINT, such as `tee -i`. Another stop signal ends
 * the wait.
 *
 * `$2`, `$4`, `$12` to `$15` and `$31` are the parent, the session, the CPU times and the ignored signals. The flags of
 * an anonymous pipe have at most 5 digits, unlike those of a FIFO.
 */
const WAIT_SCRIPT = `trap '' TTOU PIPE
exec 8>&1 9>&2 2>/dev/null
is_output() { [ $1 -ef /proc/$$/fd/8 ] || [ $1 -ef /proc/$$/fd/9 ]; }
is_filter() {
  [ -p $process/fd/0 ] && ! [ $process/fd/0 -ef /proc/$$/fd/0 ] && [ /proc/$4 != $process ] || return
  { read -r flags; read -r name flags; } <$process/fdinfo/0
  [ $((\${31} & 2)) = 0 ] || [ \${#flags} -gt 5 ] || [ $signal_count != 0 ] || return
  for descriptor in /proc/[0-9]*/fd/[12]; do ! [ $descriptor -ef $process/fd/0 ] || return; done
}
signal_count=$_runwatch_signals poll=0 deadline=20 previous_usage=
[ $signal_count = 0 ] || deadline=0
while :; do
  is_open= usage=
  for process in /proc/[0-9]*; do
    read -r stat <$process/stat && set -- \${stat##*) } && [ $2 != 0 ] || continue
    case $process in /proc/$$ | /proc/$PPID) continue ;; esac
    if is_output $process/fd/1 || is_output $process/fd/2; then is_open=1; fi
    if is_filter "$@"; then
      is_open=1 io=
      read -r io <$process/io
      usage="$usage $process $io \${12} \${13} \${14} \${15}"
    fi
  done
  [ -n "$is_open" ] || exit $exit_code
  [ -z "$usage" ] || [ "$usage" = "$previous_usage" ] || deadline=$((poll + 50))
  [ $deadline != 0 ] || exit $exit_code
  previous_usage=$usage poll=$((poll + 1))
  [ $poll -le $deadline ] && [ $poll -le 600 ] && [ $signal_count = $_runwatch_signals ] && sleep 0.1 || break
done
printf '\\n[runwatch: %s]\\n' '${OPEN_OUTPUT_NOTICE}' >&9
exit $exit_code`;

/** The variables that a shell exports by itself. */
const SHELL_VARIABLES = ["PWD", "SHLVL"];

/** podman's init is at a path that depends on its version. */
const PODMAN_INIT_PATH = "/proc/1/exe";

/** A container's command and environment, as they are without the wrapper. */
export interface WrappedCommand {
  entrypoint: string[];
  argv: string[];
  /** Entries of the form `NAME=VALUE`. */
  env: string[];
}

/** Returns the variables of `env` that a shell may drop, because their names are not identifiers, each with an alias. */
export function listAliasedVariables(env: string[]): { name: string; value: string; alias: string }[] {
  return env.filter((entry) => entry.includes("=") && !/^[A-Za-z_]\w*=/.test(entry)).toSorted().map((entry, index) => {
    const [name, value] = entry.split(/=(.*)/s);
    return { name, value, alias: `_RUNWATCH_VALUE_${index}` };
  });
}

/** Returns the command prefix that restores the aliased variables of `env`. */
function buildEnvCommand(env: string[]): string {
  const variables = listAliasedVariables(env);
  const assignments = variables.map(({ name, alias }) => `${quoteShellArgument(name)}="$${alias}"`);
  return variables.length > 0
    ? ["env", ...variables.map(({ alias }) => `-u ${alias}`), "--", ...assignments].join(" ")
    : "";
}

/** Returns the index in the container's `Cmd` of the wrapper's `$0`, or -1 if it has no wrapper. */
export function findWrapperIndex({ Config: { Cmd } }: ContainerInfo): number {
  const index = (Cmd?.indexOf("-c") ?? -1) + 2;
  return index > 1 && Cmd![index]?.startsWith(`${WRAPPER_NAME}:`) ? index : -1;
}

/** Returns the container's command, without the wrapper's arguments. */
export function getContainerArgv(container: ContainerInfo): string[] {
  const argv = container.Config.Cmd ?? [], index = findWrapperIndex(container);
  return index < 0 ? argv : argv.slice(index + 1 + Number(argv[index].split(":")[1]));
}

/** Returns the entry point and the arguments that run `command` through `shellArgv`, on a terminal of `size`. */
export function buildWrapperArgv(
  { isPodman, isBeforeDocker23 }: EngineVersion,
  shellArgv: string[],
  { entrypoint, argv, env }: WrappedCommand,
  size: TerminalSize | null,
): string[] {
  const script = [
    ...size && isBeforeDocker23 ? [`stty rows ${size.rows} cols ${size.cols} 2>/dev/null`] : [],
    ...SHELL_VARIABLES.filter((name) => !env.some((entry) => entry.startsWith(`${name}=`)))
      .map((name) => `unset ${name}`),
    buildRunScript(isPodman ? `${PODMAN_INIT_PATH} -g` : "/sbin/docker-init -s", buildEnvCommand(env)),
    WAIT_SCRIPT,
  ].join("\n");
  return [
    // podman's first init signals only its child, so a further one signals the script's process group.
    ...isPodman ? [PODMAN_INIT_PATH, "-g", "--"] : [],
    ...[...shellArgv, "-c", script, `${WRAPPER_NAME}:${entrypoint.length}`, ...entrypoint, ...argv],
  ];
}
