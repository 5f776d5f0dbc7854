import { assertUsage } from "../../model/errors.ts";
import type { BackendName } from "../../model/run.ts";
import { ignoreNotFound } from "../../store/state/state_directory.ts";
import type { LaunchRequest } from "../../supervisor/launch.ts";
import { toStartRunRequest } from "../run_flags.ts";
import type { StartCommandInvocation } from "./arguments.ts";
import { getShellArgvPrefix } from "./shell_argv.ts";

const UUID_V4 = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/;

const CONTAINER_REMOVAL_OPTIONS = [
  "always-cleanup-container",
  "auto-remove-docker-container",
  "keep-container",
  "keep-container-on-fail",
] as const;

/** Returns the image of the host's Linux distribution, or Alpine for an unrecognized one. */
function getDefaultImage(): string {
  const osRelease = ignoreNotFound(() => Deno.readTextFileSync("/etc/os-release")) ?? "";
  const [, id = "alpine"] = /^ID="?(ubuntu|debian|arch|fedora|centos)"?$/m.exec(osRelease) ?? [];
  return `${id === "arch" ? "archlinux" : id}:latest`;
}

function generateSessionName(backend: string): string {
  return `${backend}-${Date.now()}-${crypto.randomUUID().slice(0, 6)}`;
}

/**
 * Builds the request that launches `script` with the start-command `options`.
 *
 * @throws {RunwatchError} `usage`, for conflicting options or an invalid `--session-id`.
 */
export async function createLaunchRequest(
  options: StartCommandInvocation["options"],
  script: string,
): Promise<LaunchRequest> {
  const backend = (options.isolated?.at(-1) ?? "pty") as Exclude<BackendName, "api">;
  const id = options["session-id"]?.at(-1)?.trim().toLowerCase();
  const [alwaysCleanup, autoRemove, keepContainer, keepOnFail] = CONTAINER_REMOVAL_OPTIONS.map((name) =>
    !!options[name]
  );
  assertUsage(!(options.attached && options.detached), "Cannot use both --attached and --detached at the same time");
  for (const name of ["session", "keep-alive"] as const) {
    assertUsage(!options[name] || options.isolated, `--${name} option is only valid with --isolated`);
  }
  for (const name of ["image", "volume", "mount", "privileged", ...CONTAINER_REMOVAL_OPTIONS] as const) {
    assertUsage(!options[name] || backend === "docker", `--${name} option is only valid with --isolated docker`);
  }
  assertUsage(!options.endpoint || backend === "ssh", "--endpoint option is only valid with --isolated ssh");
  assertUsage(options.endpoint || backend !== "ssh", "--isolated ssh requires --endpoint <user@host>");
  assertUsage(id === undefined || UUID_V4.test(id), `--session-id requires a version 4 UUID; received "${id}"`);
  assertUsage(
    [alwaysCleanup || autoRemove, keepContainer, keepOnFail].filter(Boolean).length < 2,
    "Cannot combine --always-cleanup-container, --keep-container and --keep-container-on-fail; choose one",
  );

  const hasRemoteFileSystem = backend === "docker" || backend === "ssh";
  const startCommand = {
    shell: hasRemoteFileSystem ? options.shell?.at(-1) ?? "auto" : Deno.env.get("SHELL") || "/bin/sh",
    isolationMode: options.detached ? "detached" : "attached",
    keepAlive: !!options["keep-alive"],
    autoRemoveDockerContainer: autoRemove,
    keepContainerOnFail: keepOnFail,
  };
  const request = await toStartRunRequest({
    detach: !!options.detached,
    backend,
    name: options.session?.at(-1) ?? (options.isolated && generateSessionName(backend)),
    env: options.env,
    image: options.image?.at(-1) ?? (backend === "docker" ? getDefaultImage() : undefined),
    volume: options.volume,
    keepContainer,
    noMask: false,
    allowInput: false,
    dockerArg: backend === "docker"
      ? [...options.privileged ? ["--privileged"] : [], ...options.mount?.map((mount) => `--mount=${mount}`) ?? []]
      : undefined,
    endpoint: options.endpoint?.at(-1),
  }, [...getShellArgvPrefix(startCommand), script]);
  if (alwaysCleanup || autoRemove) request.commandSpec.options.removeContainer = "always";
  return { ...request, id: id ?? request.id, commandSpec: { ...request.commandSpec, startCommand } };
}
