import type { DockerState } from "../../model/backend_state.ts";
import { RunwatchError } from "../../model/errors.ts";
import type { SupervisedRun } from "../../model/run.ts";
import type { SignalTarget } from "../../os/stop_escalation.ts";
import { runSubprocess, spawnSubprocess, type SubprocessResult } from "../../os/subprocess.ts";
import type { OutputStreamName } from "../../supervisor/job.ts";
import { LINE_FEED, toText } from "../../text/bytes.ts";
import type { ProbeResult } from "../attach_plan.ts";
import { BACKEND_TIMEOUT_MS } from "../timeouts.ts";

/** The fields of `container inspect` that docker and podman share. */
export interface ContainerInfo {
  Id: string;
  Name: string;
  /** The id of its image. */
  Image: string;
  State: {
    Status: string;
    Running: boolean;
    Paused: boolean;
    OOMKilled: boolean;
    Pid: number;
    ExitCode: number;
    Error: string;
    StartedAt: string;
    FinishedAt: string;
  };
  Config: {
    Cmd: string[] | null;
    Env: string[] | null;
    Labels: Record<string, string> | null;
    Tty: boolean;
  };
  HostConfig: { Init?: boolean; PidMode: string; LogConfig: { Type: string; Config: Record<string, string> | null } };
}

/** The fields of an image's configuration that affect a container. */
export interface ImageConfig {
  Env?: string[] | null;
  Entrypoint?: string[] | null;
  User?: string;
  WorkingDir?: string;
  StopSignal?: string;
  Labels?: Record<string, string> | null;
  Volumes?: Record<string, unknown> | null;
  ExposedPorts?: Record<string, unknown> | null;
}

/** The fields of `image inspect` that are used. */
export interface ImageInfo {
  Id: string;
  Config?: ImageConfig | null;
}

/** Returns whether the first process of `container` is the engine's init, which requires its own PID namespace. */
export function hasInitProcess(container: ContainerInfo): boolean {
  return container.HostConfig.Init === true && hasOwnPidNamespace(container);
}

/** Returns the output streams of `container`. A terminal has only `stdout`. */
export function listOutputStreams({ Config }: ContainerInfo): OutputStreamName[] {
  return Config.Tty ? ["stdout"] : ["stdout", "stderr"];
}

/** Returns whether process 1 in `container` is its own first process. */
export function hasOwnPidNamespace({ HostConfig }: ContainerInfo): boolean {
  return ["", "private"].includes(HostConfig.PidMode);
}

/** The properties of an engine that change how it is used. */
export interface EngineVersion {
  isPodman: boolean;
  /** Docker before 23.0, which ignores a container's initial terminal size and drops the line feed of a long line. */
  isBeforeDocker23: boolean;
  /** The docker context that the client selected. */
  contextName?: string;
  /** What the client writes to stderr on every call, such as a warning about its configuration. */
  clientWarnings: string;
}

/** The variables that select an engine. A run saves them, so that every caller reaches the engine of its container. */
const ENGINE_VARIABLES = [
  ...["RUNWATCH_DOCKER", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"],
  ...["CONTAINER_HOST", "CONTAINER_CONNECTION"],
];

const NOT_FOUND_PATTERN = /no such (container|object|image)|image not known/i;

const REMOVAL_TIMEOUT_MS = 4 * BACKEND_TIMEOUT_MS;

/** A container engine, accessed through its command-line client. */
export class ContainerEngine {
  /** The values of `ENGINE_VARIABLES`. Null marks an unset variable. */
  readonly engineEnv: Record<string, string | null>;
  readonly program: string;
  /** The Debian package that provides `program`. */
  readonly packageName: string;
  /** The complete environment of `program`. */
  readonly clientEnv: Record<string, string>;
  /** Undefined until it is queried. */
  version?: EngineVersion;

  /** Selects the engine saved in `run` or, if it has none, the engine that `callerEnv` selects. */
  constructor(run: SupervisedRun<"docker">, callerEnv: Record<string, string>) {
    this.engineEnv = run.local.backendState.engineEnv ??
      Object.fromEntries(ENGINE_VARIABLES.map((name) => [name, callerEnv[name] ?? null]));
    this.program = this.engineEnv.RUNWATCH_DOCKER?.trim() || "docker";
    this.packageName = this.program.endsWith("podman") ? "podman" : "docker.io";
    const entries = Object.entries({ ...callerEnv, ...this.engineEnv }).filter(([, value]) => value !== null);
    this.clientEnv = Object.fromEntries(entries) as Record<string, string>;
  }

  /** Pins the client's current `contextName`, so that a later `docker context use` selects no other engine. */
  pinContext(contextName: string | undefined): void {
    if (!contextName || this.engineEnv.DOCKER_HOST) return;
    this.engineEnv.DOCKER_CONTEXT = this.clientEnv.DOCKER_CONTEXT = contextName;
  }

  /** Runs the client with `args` until it exits or `timeoutMs` elapses. */
  runCommand(args: string[], timeoutMs?: number): Promise<SubprocessResult> {
    return runSubprocess([this.program, ...args], this.packageName, { env: this.clientEnv, timeoutMs });
  }

  /** Runs the client with `args` and returns its trimmed stdout. On failure, throws an error that names `action`. */
  async runCommandOrThrow(action: string, args: string[]): Promise<string> {
    const { ok, stdout, errorMessage } = await this.runCommand(args);
    if (!ok) throw this.createError(action, errorMessage);
    return stdout.trim();
  }

  /** Starts the client with `args`, with stdout and stderr piped. podman's own log messages are disabled. */
  spawnCommand(args: string[], stdin: "inherit" | "null" = "null"): Deno.ChildProcess {
    const argv = [this.program, ...this.version?.isPodman ? ["--log-level=fatal"] : [], ...args];
    return spawnSubprocess(argv, this.packageName, { env: this.clientEnv, stdin });
  }

  /** Yields a stream of a client from `spawnCommand`, without the warnings that start the stderr of every client. */
  async *readClientStream(child: Deno.ChildProcess, stream: OutputStreamName): AsyncGenerator<Uint8Array> {
    // podman's warnings start with the time, so digits are not compared.
    const normalizeLine = (line: string): string => line.replace(/\d/g, "0");
    const warnings = new Set(
      stream === "stderr" ? this.version?.clientWarnings.match(/.+\n/g)?.map(normalizeLine) : [],
    );
    for await (let bytes of child[stream]) {
      while (warnings.size > 0 && bytes.length > 0) {
        const line = bytes.subarray(0, bytes.indexOf(LINE_FEED) + 1);
        if (warnings.has(normalizeLine(toText(line)))) bytes = bytes.subarray(line.length);
        else warnings.clear();
      }
      yield bytes;
    }
  }

  /** Returns the argv that runs the client with `args` and the shell `redirection`, in which `$0` is `terminalPath`. */
  buildRedirectedArgv(terminalPath: string, redirection: string, args: string[]): string[] {
    return ["/bin/sh", "-c", `exec "$@" ${redirection}`, terminalPath, this.program, ...args];
  }

  /** Inspects a container. Only a not-found error from the engine yields `missing`; other failures yield `unknown`. */
  async inspectContainer(
    idOrName: DockerState["containerId"],
    timeoutMs = BACKEND_TIMEOUT_MS,
  ): Promise<ProbeResult & { container?: ContainerInfo }> {
    if (!idOrName) return { state: "missing" };
    const { ok, stdout, errorMessage } = await this.runCommand(["container", "inspect", idOrName], timeoutMs);
    if (!ok || !stdout.startsWith("[")) {
      return NOT_FOUND_PATTERN.test(errorMessage) ? { state: "missing" } : { state: "unknown", detail: errorMessage };
    }
    const container: ContainerInfo = JSON.parse(stdout)[0];
    const { Running, Paused, Status } = container.State;
    return { state: Running || Paused || Status === "stopping" ? "running" : "stopped", detail: Status, container };
  }

  /** Inspects an image. Returns undefined if the engine does not have it, or is unreachable. */
  async inspectImage(idOrName: string): Promise<ImageInfo | undefined> {
    const { ok, stdout } = await this.runCommand(["image", "inspect", "--", idOrName], BACKEND_TIMEOUT_MS);
    return ok ? JSON.parse(stdout)[0] : undefined;
  }

  /** Forwards a signal to a container. SIGTSTP pauses it, because an init or a PID 1 may discard that signal. */
  async forwardSignal(containerId: string, signal: Deno.Signal): Promise<void> {
    const args = signal === "SIGTSTP" ? ["pause"] : signal === "SIGCONT" ? ["unpause"] : ["kill", "--signal", signal];
    await this.runCommand([...args, containerId], BACKEND_TIMEOUT_MS);
  }

  /** Returns the `unavailable` error for a failed `action`. `errorMessage` is the client's stderr. */
  createError(action: string, errorMessage = "no error message"): RunwatchError {
    const cause = errorMessage.replace(/(docker: )?Error( response from daemon)?: |; Run 'docker .*|\.$/g, "");
    return new RunwatchError("unavailable", `Cannot ${action} (${this.program}: ${cause}); fix the cause and retry.`);
  }

  /** Returns the signal target for a container. All its processes exit when its command does. */
  createSignalTarget(containerId: DockerState["containerId"]): SignalTarget {
    return {
      sendSignal: async (signal) => {
        if (containerId && signal) await this.forwardSignal(containerId, signal);
        const { state, detail, container } = await this.inspectContainer(containerId);
        if (container?.State.Paused) await this.forwardSignal(container.Id, "SIGCONT");
        if (state === "unknown") throw this.createError("reach the container", detail);
        return state === "running" ? "command" : "nothing";
      },
    };
  }

  /** Removes a run's stopped container, its anonymous volumes and its snapshot images. */
  async removeResources({ containerId, snapshotImageIds = [] }: DockerState): Promise<void> {
    if (containerId) {
      const { ok, errorMessage } = await this.runCommand(["rm", "--volumes", containerId], REMOVAL_TIMEOUT_MS);
      if (!ok && !NOT_FOUND_PATTERN.test(errorMessage)) {
        throw this.createError("remove the run's container", errorMessage);
      }
    }
    if (snapshotImageIds.length === 0) return;
    // Failure is ignored: an image that is the parent of one of the user's images must stay.
    await this.runCommand(["rmi", "--no-prune", ...snapshotImageIds.toReversed()], REMOVAL_TIMEOUT_MS);
  }
}
