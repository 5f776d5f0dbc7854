/**
 * Creates a container whose command runs under the script of `./command_wrapper.ts`, where that is possible. Only an
 * existing container shows whether it is, so the first one assumes the usual case, and is replaced if that is wrong.
 *
 * @module
 */
import { ignoreNotFound } from "../../store/state/state_directory.ts";
import { findSecrets } from "../../supervisor/command_spec.ts";
import type { JobContext } from "../../supervisor/job.ts";
import { buildWrapperArgv, listAliasedVariables, type WrappedCommand } from "./command_wrapper.ts";
import { type ContainerEngine, type ContainerInfo, hasInitProcess, type ImageInfo } from "./container_engine.ts";
import { type ContainerTemplate, createContainer, inspectNewContainer } from "./create_container.ts";

const DEFAULT_SHELL = ["/bin/sh"];

const ENV_PROGRAMS = [["/usr/bin/env"], ["/bin/env"]];

/** `--posix` disables `BASH_ENV`. */
const OTHER_SHELLS = [["/bin/bash", "--posix"], ["/bin/busybox", "sh"], ["/busybox/sh"]];

/** Returns the value of the last `flag` in `args`. */
function findOptionValue(args: string[], flag: string): string | undefined {
  const index = args.findLastIndex((arg) => arg === flag || arg.startsWith(`${flag}=`));
  return args[index] === flag ? args[index + 1] : args[index]?.slice(flag.length + 1);
}

function resolveEntrypoint(engine: ContainerEngine, dockerArgs: string[], image: ImageInfo | undefined): string[] {
  const value = findOptionValue(dockerArgs, "--entrypoint");
  if (value === undefined) return image?.Config?.Entrypoint ?? [];
  if (engine.version!.isPodman && value.startsWith("[")) return JSON.parse(value);
  return value ? [value] : [];
}

/** Returns the shell that `command` itself starts with, if that is one. */
function findCommandShell({ entrypoint, argv }: WrappedCommand): string[] | undefined {
  const [program, firstArgument] = [...entrypoint, ...argv], name = program.split("/").at(-1)!;
  if (name === "busybox") return /^a?sh$/.test(firstArgument) ? [program, firstArgument] : undefined;
  return name === "bash" ? [program, "--posix"] : /^(|a|da)sh$/.test(name) ? [program] : undefined;
}

function containsSecret(variables: { value: string }[], { commandSpec, callerEnv }: JobContext): boolean {
  const secrets = Object.values(findSecrets(commandSpec, callerEnv));
  return variables.some(({ value }) => secrets.some((secret) => value.includes(secret)));
}

/** Creates the container of `template`. `image` is undefined if the engine has yet to pull it. */
export async function createWrappedContainer(
  engine: ContainerEngine,
  context: JobContext,
  template: ContainerTemplate,
  image: ImageInfo | undefined,
): Promise<{ container: ContainerInfo; hasShell: boolean }> {
  const { commandSpec: { terminal, cwd, options: { dockerArgs = [] } }, commandEnv } = context, { name } = template;
  const hasProgram = async ([path]: string[]): Promise<boolean> =>
    (await engine.runCommand(["cp", `${name}:${path}`, "-"])).ok;
  const findProgram = async (candidates: string[][]): Promise<string[] | undefined> =>
    candidates[(await Promise.all(candidates.map(hasProgram))).indexOf(true)];
  const createCommand = (env: string[]): WrappedCommand => (
    { entrypoint: resolveEntrypoint(engine, dockerArgs, image), argv: template.argv, env }
  );
  const wrapTemplate = (shellArgv: string[], command: WrappedCommand): ContainerTemplate => {
    const [entrypoint, ...argv] = buildWrapperArgv(engine.version!, shellArgv, command, terminal);
    const env = Object.fromEntries(listAliasedVariables(command.env).map(({ alias, value }) => [alias, value]));
    return { ...template, entrypoint, argv, env };
  };

  const expectedEnv = [...image?.Config?.Env ?? [], ...Object.entries(commandEnv).map((entry) => entry.join("="))];
  const firstTemplate = wrapTemplate(DEFAULT_SHELL, createCommand(expectedEnv));
  await createContainer(engine, context, firstTemplate);
  const [container, hasDefaultShell] = await Promise.all([
    inspectNewContainer(engine, name),
    hasProgram(DEFAULT_SHELL),
  ]);
  if (container.Image !== image?.Id) image = await engine.inspectImage(container.Image);
  if (!image) throw engine.createError("inspect the new container's image");

  const command = createCommand(container.Config.Env ?? []);
  const shellArgv = hasDefaultShell ? DEFAULT_SHELL : findCommandShell(command) ?? await findProgram(OTHER_SHELLS);
  const aliasedVariables = listAliasedVariables(command.env);
  // `env` has the values in its arguments until it has started the command.
  const canRestoreVariables = aliasedVariables.length === 0 ||
    (!containsSecret(aliasedVariables, context) && await findProgram(ENV_PROGRAMS));
  const canWrap = shellArgv && canRestoreVariables && hasInitProcess(container);
  const finalTemplate = canWrap ? wrapTemplate(shellArgv, command) : template;
  const result = { container, hasShell: shellArgv !== undefined };
  if (JSON.stringify(finalTemplate) === JSON.stringify(firstTemplate)) return result;

  const removalArgs = ["rm", ...template.volumesFrom ? [] : ["--volumes"], container.Id];
  await engine.runCommandOrThrow("replace the new container", removalArgs);
  // `create` refuses to overwrite the `--cidfile` that it has just written.
  const cidPath = findOptionValue(dockerArgs, "--cidfile");
  if (cidPath) ignoreNotFound(() => Deno.removeSync(cidPath.startsWith("/") ? cidPath : `${cwd}/${cidPath}`));
  await createContainer(engine, context, finalTemplate);
  return { ...result, container: await inspectNewContainer(engine, name) };
}
