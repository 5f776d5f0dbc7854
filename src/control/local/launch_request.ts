import { loadBackend } from "../../backends/load_backend.ts";
import { assertUsage, getErrorMessage, RunwatchError } from "../../model/errors.ts";
import type { StoredCommandSpec } from "../../model/run.ts";
import { translatePattern } from "../../model/user_pattern.ts";
import { DEFAULT_MAX_LOG_BYTES } from "../../store/state/log_file_writer.ts";
import type { LaunchRequest } from "../../supervisor/launch.ts";
import { DEFAULT_TERMINAL_SIZE } from "../../terminal/screen_state.ts";
import type { ControlContext } from "../control_context.ts";
import { getRegistryConfig } from "../registry_config.ts";
import type { StartRunOptions } from "../run_client.ts";

const MAX_NAME_LENGTH = 128, MIN_LOG_BYTES = 1024;

/**
 * Validates `options` and builds the request for the first attempt of a new, detached run. It starts nothing.
 *
 * @throws {RunwatchError} `usage`, for an invalid option.
 */
export async function createLaunchRequest(options: StartRunOptions, context: ControlContext): Promise<LaunchRequest> {
  const { argv, name = null, backend = "pty", cwd, timeoutMs, maxLogBytes = DEFAULT_MAX_LOG_BYTES } = options;
  const { environment } = context;
  assertUsage(argv[0]?.trim(), `No command was given; add one, as in "runwatch run -d -- make".`);
  assertUsage(
    name === null || (name.trim() && name.length <= MAX_NAME_LENGTH),
    `--name must have 1 to ${MAX_NAME_LENGTH} characters.`,
  );
  const { group } = options;
  assertUsage(
    group === undefined || (group.trim() && group.length <= MAX_NAME_LENGTH),
    `--group must have 1 to ${MAX_NAME_LENGTH} characters.`,
  );
  assertUsage(timeoutMs === undefined || timeoutMs > 0, "--timeout must be above zero; omit it for no limit.");
  assertUsage(maxLogBytes >= MIN_LOG_BYTES, `--max-log must be at least 1KiB; received ${maxLogBytes} bytes.`);

  const { hasRemoteFileSystem, isPipeOnly } = await loadBackend(backend);
  // Like docker, this ignores a variable that is to be inherited and is unset.
  const variables = Object.entries(options.env ?? {})
    .filter(([name, value]) => value !== null || Object.hasOwn(environment, name));
  const env = Object.fromEntries(variables);
  const transmittedValues = [...argv, ...variables.map(([name, value]) => value ?? environment[name])];
  assertUsage(
    !hasRemoteFileSystem || transmittedValues.every((text) => text.isWellFormed()),
    `The ${backend} backend takes arguments and variables in UTF-8 only; produce other bytes with printf in a script.`,
  );
  const secrets = [...options.secrets ?? []];
  assertUsage(!options.noMask || secrets.length === 0, "Cannot combine --secret with --no-mask; omit one of them.");
  // The message omits the argument, which may be the secret's value.
  assertUsage(
    secrets.every((name) => Object.hasOwn(env, name) || Object.hasOwn(environment, name)),
    "--secret names a variable that is not set; pass its name, not its value, and export it or set it with -e.",
  );
  const { terminal = isPipeOnly ? null : DEFAULT_TERMINAL_SIZE } = options;
  assertUsage(!(isPipeOnly && terminal), `The ${backend} backend cannot allocate a terminal; omit --tty.`);

  return {
    stateDirectory: context.stateDirectory,
    id: crypto.randomUUID(),
    name,
    group,
    backend,
    attempt: 1,
    adopt: false,
    callerEnv: environment,
    commandSpec: {
      argv,
      cwd: cwd === undefined || hasRemoteFileSystem
        ? context.workingDirectory
        : cwd.replace(/^~(?=\/|$)/, () => environment.HOME ?? "~"),
      remoteCwd: hasRemoteFileSystem ? cwd : undefined,
      env,
      secrets,
      noMask: options.noMask || undefined,
      terminal,
      timeoutMs,
      maxLogBytes,
      notify: options.notify,
      waitingOn: validateWaitingPattern(options.waitingOn),
      options: { ...options.backendOptions },
      forwarding: createForwardingConfig(options, context),
    },
  };
}

function validateWaitingPattern(pattern: string | undefined): string | undefined {
  if (pattern === undefined) return undefined;
  assertUsage(pattern !== "", "--waiting-on is empty, which would match every screen; pass the text of the prompt.");
  try {
    new RegExp(translatePattern(pattern));
  } catch (error) {
    throw new RunwatchError("usage", `Cannot use --waiting-on: ${getErrorMessage(error)}.`);
  }
  return translatePattern(pattern);
}

function createForwardingConfig(
  { registryUrl, targetSession, allowInput }: StartRunOptions,
  { environment }: ControlContext,
): StoredCommandSpec["forwarding"] {
  const registry = getRegistryConfig(registryUrl, environment);
  const into = targetSession?.trim();
  assertUsage(registry || !into, "--into requires a registry; add --registry or set RUNWATCH_URL.");
  assertUsage(!allowInput || !into, "Cannot combine --allow-input with --into: only a run's own session takes input.");
  // The library's no-op handle has the session id "", and its run is not forwarded.
  if (!registry || into === "") return undefined;
  const { baseUrl: url, org } = registry;
  return { url, org: org ?? undefined, into, holder: crypto.randomUUID(), allowInput: allowInput || undefined };
}
