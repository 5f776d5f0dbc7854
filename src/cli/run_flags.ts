import { loadBackend } from "../backends/load_backend.ts";
import { createLaunchRequest } from "../control/local/launch_request.ts";
import { assertUsage } from "../model/errors.ts";
import type { StartRunOptions } from "../control/run_client.ts";
import type { BackendOptions, TerminalSize } from "../model/run.ts";
import type { ForegroundOptions } from "../supervisor/ipc/protocol.ts";
import type { LaunchRequest } from "../supervisor/launch.ts";
import { getTerminalSize, isInteractiveTerminal } from "../supervisor/viewing/process_terminal.ts";
import type { ControlKey } from "../terminal/control_key.ts";
import { createProcessContext } from "./run_client.ts";

/** The parsed flags of `run`. */
export interface RunFlags {
  detach: boolean;
  name?: string;
  group?: string;
  backend?: StartRunOptions["backend"];
  cwd?: string;
  env?: readonly string[];
  secret?: readonly string[];
  noMask: boolean;
  timeout?: number;
  maxLog?: number;
  notify?: string;
  waitingOn?: string;
  tty?: boolean;
  size?: TerminalSize;
  detachKey?: ControlKey;
  image?: string;
  volume?: readonly string[];
  network?: string;
  memory?: number;
  keepContainer: boolean;
  dockerArg?: readonly string[];
  endpoint?: string;
  sshArg?: readonly string[];
  registry?: string;
  allowInput: boolean;
  into?: string;
}

/** The flags that are valid with only one backend. */
const BACKEND_FLAGS = {
  docker: ["image", "volume", "network", "memory", "keepContainer", "dockerArg"],
  ssh: ["endpoint", "sshArg"],
} as const;

/**
 * Converts the `flags` and the command of `run` to `control`'s options. A terminal has the size of this process's.
 *
 * @throws {RunwatchError} `usage`, for a malformed `-e` or a flag of another backend.
 */
export async function toStartRunOptions(flags: RunFlags, argv: string[]): Promise<StartRunOptions> {
  const { name, backend = "pty", cwd } = flags;
  const { isPipeOnly } = await loadBackend(backend);
  assertUsage(!flags.size || flags.tty !== false, "--size sets the size of a terminal; omit it or --no-tty.");
  assertUsage(!flags.size || !isPipeOnly, `The ${backend} backend cannot allocate a terminal; omit --size.`);
  const hasTerminal = flags.tty ?? (!isPipeOnly && (flags.detach || !!flags.size || isInteractiveTerminal()));
  return {
    argv,
    name,
    group: flags.group,
    backend,
    backendOptions: toBackendOptions(flags),
    cwd,
    env: Object.fromEntries((flags.env ?? []).map(parseEnvFlag)),
    secrets: flags.secret,
    noMask: flags.noMask,
    terminal: hasTerminal ? flags.size ?? getTerminalSize() : null,
    timeoutMs: flags.timeout,
    maxLogBytes: flags.maxLog,
    notify: flags.notify,
    waitingOn: flags.waitingOn,
    registryUrl: flags.registry,
    targetSession: flags.into,
    allowInput: flags.allowInput,
  };
}

/**
 * Converts the `flags` and the command of `run` to a launch request. Without `flags.detach`, it uses this process's stdio.
 *
 * @throws {RunwatchError} `usage`, for an invalid flag.
 */
export async function toStartRunRequest(flags: RunFlags, argv: string[]): Promise<LaunchRequest> {
  const request = await createLaunchRequest(await toStartRunOptions(flags, argv), createProcessContext());
  return flags.detach ? request : { ...request, foreground: await getForegroundOptions(request) };
}

/** Parses `NAME=VALUE`, or a bare `NAME`, whose value is null. */
function parseEnvFlag(text: string): [string, string | null] {
  const [, name, value] = /^([^=\s]+)(?:=(.*))?$/s.exec(text) ?? [];
  assertUsage(name, "-e takes NAME or NAME=VALUE, with no space in the name.");
  return [name, value ?? null];
}

function toBackendOptions(flags: RunFlags): BackendOptions {
  for (const [backend, flagNames] of Object.entries(BACKEND_FLAGS)) {
    if (backend === flags.backend) continue;
    const invalidFlag = flagNames.find((name) => flags[name])?.replace(/[A-Z]/, "-$&").toLowerCase();
    assertUsage(!invalidFlag, `--${invalidFlag} is an option of ${backend}; add --backend ${backend}.`);
  }
  return {
    image: flags.image,
    volumes: flags.volume?.slice(),
    network: flags.network,
    memoryBytes: flags.memory,
    removeContainer: flags.keepContainer ? "never" : undefined,
    dockerArgs: flags.dockerArg?.slice(),
    endpoint: flags.endpoint,
    sshArgs: flags.sshArg?.slice(),
  };
}

async function getForegroundOptions({ backend, commandSpec }: LaunchRequest): Promise<ForegroundOptions> {
  const { runsInPane, isPipeOnly } = await loadBackend(backend);
  const hasTerminal = commandSpec.terminal !== null;
  const [stdout, stderr] = [1, 2].map((fd) => Deno.statSync(`/dev/fd/${fd}`));
  return {
    interactive: hasTerminal && isInteractiveTerminal(),
    mergesOutput: stdout.dev === stderr.dev && stdout.ino === stderr.ino,
    sharesStdin: !hasTerminal && !runsInPane && !isPipeOnly,
  };
}
