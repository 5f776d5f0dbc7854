import { RunwatchError } from "../../model/errors.ts";
import { openPty } from "../../os/pty.ts";
import { runSubprocess } from "../../os/subprocess.ts";
import type { JobContext } from "../../supervisor/job.ts";
import type { ContainerEngine, ContainerInfo } from "./container_engine.ts";
import { buildLogDriverArgs } from "./engine_log.ts";

/** The container label that holds the run id. */
export const RUN_ID_LABEL = "runwatch.run";

/** A `--docker-arg` with which the engine removes the container at its exit. */
const AUTO_REMOVE_PATTERN = /^--rm(=(?!(0|f|false)$).*)?$/i;

/** A longer value is passed in the client's environment, because `--env-file` limits the line length. */
const MAX_ENV_FILE_VALUE_LENGTH = 10_000;

/**
 * Makes docker's init signal its child's process group, and print only fatal errors. It would otherwise write a warning
 * to the command's output if a signal, such as the SIGWINCH of the first resize, arrives before that group exists.
 */
const INIT_ENV = { TINI_KILL_PROCESS_GROUP: "1", TINI_VERBOSITY: "0" };

function toOptionArgs(flag: string, value: string | number | undefined): string[] {
  return value === undefined ? [] : [flag, `${value}`];
}

/** The settings of a new container that are not in the command spec. */
export interface ContainerTemplate {
  name: string;
  image: string;
  argv: string[];
  entrypoint?: string;
  /** Variables in addition to the command's own. */
  env?: Record<string, string>;
  volumesFrom?: string;
}

/** Creates the container `name`. `engine.version` must be set. */
export async function createContainer(
  engine: ContainerEngine,
  { run, commandSpec, callerEnv, commandEnv, foreground }: JobContext,
  { name, image, argv, entrypoint, env: wrapperEnv, volumesFrom }: ContainerTemplate,
): Promise<void> {
  const { options, terminal, remoteCwd, cwd, maxLogBytes } = commandSpec, { volumes = [], dockerArgs = [] } = options;
  if (dockerArgs.some((arg) => AUTO_REMOVE_PATTERN.test(arg))) {
    throw new RunwatchError("refused", "Cannot use --docker-arg --rm: the engine would discard the exit code.");
  }
  // Values never appear in arguments. They go in an env file on stdin or, if a line cannot hold them, in `env`.
  const variables = Object.entries({ ...INIT_ENV, ...commandEnv, ...wrapperEnv });
  const inherited = variables.filter(([, value]) => /[\r\n]/.test(value) || value.length > MAX_ENV_FILE_VALUE_LENGTH);
  const envFile = variables.map((entry) => `${inherited.includes(entry) ? entry[0] : entry.join("=")}\n`).join("");
  const args = [
    // Without `--init` the command is PID 1, which ignores every signal that it has no handler for.
    ...["create", "--name", name, "--init", "--label", `${RUN_ID_LABEL}=${run.id}`],
    ...dockerArgs.some((arg) => arg.startsWith("--log-driver")) ? [] : buildLogDriverArgs(engine.version!, maxLogBytes),
    ...terminal ? ["--interactive", "--tty"] : foreground ? ["--interactive"] : [],
    ...toOptionArgs("--workdir", remoteCwd),
    ...toOptionArgs("--network", options.network),
    ...toOptionArgs("--memory", options.memoryBytes),
    ...volumes.flatMap((volume) => [
      "--volume",
      volume.replace(/^~(?=[/:])/, () => callerEnv.HOME).replace(/^(?=\.\.?[/:])/, () => `${cwd}/`),
    ]),
    ...[...dockerArgs, "--env-file", "/dev/stdin", ...toOptionArgs("--volumes-from", volumesFrom)],
    ...toOptionArgs("--entrypoint", entrypoint),
    ...["--", image, ...argv],
  ];
  // The container's initial terminal size is that of the client's stdout.
  const clientArgv = terminal
    ? engine.buildRedirectedArgv(openPty(terminal).path, '>"$0"', args)
    : [engine.program, ...args];
  const env = { ...engine.clientEnv, ...Object.fromEntries(inherited) };
  const { ok, errorMessage } = await runSubprocess(clientArgv, engine.packageName, { env, cwd, input: envFile });
  if (!ok) throw engine.createError(`create a container from ${options.image}`, errorMessage);
}

/** Inspects the container `name`, which has just been created. */
export async function inspectNewContainer(engine: ContainerEngine, name: string): Promise<ContainerInfo> {
  const { container, detail } = await engine.inspectContainer(name);
  if (!container) throw engine.createError("inspect the new container", detail);
  return container;
}
