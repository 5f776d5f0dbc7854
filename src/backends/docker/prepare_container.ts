import { RunwatchError } from "../../model/errors.ts";
import { getSessionName } from "../../model/run.ts";
import { isBareName } from "../../text/shell.ts";
import type { BackendJobContext } from "../backend.ts";
import { createNameConflictError } from "../name_errors.ts";
import { findWrapperIndex, getContainerArgv } from "./command_wrapper.ts";
import type { ContainerEngine, ContainerInfo } from "./container_engine.ts";
import { RUN_ID_LABEL } from "./create_container.ts";
import { UNLIMITED_LOG_SIZE } from "./engine_log.ts";
import { createSnapshotImage } from "./snapshot_image.ts";
import { createWrappedContainer } from "./wrapped_container.ts";

/** Shell builtins without an executable of the same name. Any other bare name runs without a shell in the image. */
const SHELL_BUILTIN_PATTERN = /^(:|cd|exit|export|read|set|times|ulimit|umask|wait)$/;

/**
 * Returns a stopped container for the current attempt, and saves its id in the backend state. The previous attempt's
 * container is reused if its command and environment match. Otherwise a new one is created from a snapshot of it.
 */
export async function prepareContainer(
  engine: ContainerEngine,
  context: BackendJobContext<"docker">,
): Promise<ContainerInfo> {
  const { run, commandSpec, commandEnv } = context;
  const name = getSessionName(run), { containerId, hasPipedStdin, snapshotImageIds = [] } = run.local.backendState;
  const { state, detail, container: previous } = await engine.inspectContainer(containerId);
  if (state === "unknown") throw engine.createError("inspect the run's container", detail);
  if (state === "running") {
    throw new RunwatchError(
      "refused",
      `Cannot resume the run: its container was started outside runwatch; stop it with "${engine.program} stop".`,
    );
  }
  let image = commandSpec.options.image!.trim();
  let imageInfo = previous ? undefined : engine.inspectImage(image);
  await releaseContainerName(engine, name, previous?.Id);
  const argv = toContainerArgv(commandSpec.argv);
  const hasSameArgv = JSON.stringify(previous && getContainerArgv(previous)) === JSON.stringify(argv);
  const hasSameEnv = Object.entries(commandEnv).every((entry) => previous?.Config.Env?.includes(entry.join("=")));
  const hasLogLimit = previous?.HostConfig.LogConfig.Config?.["max-size"] !== UNLIMITED_LOG_SIZE;
  // A container with piped stdin is not reused, because no launcher would close its stdin.
  if (previous && hasSameArgv && hasSameEnv && hasLogLimit && !hasPipedStdin) {
    if (getContainerName(previous) !== name) {
      await engine.runCommandOrThrow("rename the run's container", ["rename", previous.Id, name]);
    }
    return previous;
  }
  if (previous) {
    image = await createSnapshotImage(engine, previous);
    imageInfo = engine.inspectImage(image);
    await context.saveBackendState({ snapshotImageIds: [...snapshotImageIds, image] });
    await engine.runCommand(buildRenameWithIdArgs(previous.Id, name));
  }
  const template = { name, image, argv, volumesFrom: previous?.Id };
  const { container, hasShell } = await createWrappedContainer(engine, context, template, await imageInfo);
  await context.saveBackendState({
    engineEnv: engine.engineEnv,
    containerId: container.Id,
    mayHaveFilter: hasShell && findWrapperIndex(container) < 0,
    hasPipedStdin: Boolean(context.foreground && !commandSpec.terminal),
  });
  if (previous) await engine.runCommand(["rm", previous.Id]);
  return container;
}

function toContainerArgv(argv: string[]): string[] {
  const isProgram = argv.length > 1 || (isBareName(argv[0]) && !SHELL_BUILTIN_PATTERN.test(argv[0]));
  return isProgram ? argv : ["sh", "-c", argv[0]];
}

function getContainerName(container: ContainerInfo): string {
  return container.Name.replace("/", "");
}

/** Returns the arguments that free `name` by appending a prefix of `containerId` to it. */
function buildRenameWithIdArgs(containerId: string, name: string): string[] {
  return ["rename", containerId, `${name}-${containerId.slice(0, 8)}`];
}

/**
 * Renames the container `name` if it belongs to another, finished run, which references it by id.
 *
 * @throws {RunwatchError} `refused`, if that container is running or was not created by runwatch.
 */
async function releaseContainerName(engine: ContainerEngine, name: string, ownContainerId?: string): Promise<void> {
  const { state, detail, container } = await engine.inspectContainer(name);
  if (state === "unknown") throw engine.createError("reach the container engine", detail);
  // `inspect` also matches `name` as an id prefix.
  if (!container || getContainerName(container) !== name || container.Id === ownContainerId) return;
  if (state === "running" || !container.Config.Labels?.[RUN_ID_LABEL]) {
    throw createNameConflictError(name, "a container");
  }
  await engine.runCommandOrThrow(`rename the container "${name}"`, buildRenameWithIdArgs(container.Id, name));
}
