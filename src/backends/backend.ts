import type { BackendState } from "../model/backend_state.ts";
import type { SupervisedBackendName, SupervisedRun } from "../model/run.ts";
import type { Job, JobContext } from "../supervisor/job.ts";
import type { LaunchRequest, SpawnedSupervisor, SupervisorSpawner } from "../supervisor/launch.ts";
import type { Secrets } from "../text/masking/secrets.ts";
import type { AttachPlanner, ProbeResult } from "./attach_plan.ts";

/** A {@linkcode JobContext} with the state type of backend `Name`. */
export interface BackendJobContext<Name extends SupervisedBackendName> extends JobContext {
  run: SupervisedRun<Name>;
  getBackendState(): BackendState<Name>;
  saveBackendState(changes: BackendState<Name>): Promise<void>;
}

/** The state of an orphaned command. */
export interface OrphanProbeResult extends ProbeResult {
  /** Variables recovered from the backend, which may hold the values of the run's secrets. */
  values?: Secrets[];
}

/**
 * An execution environment for commands. Recording, masking and the exit status are the supervisor's on every backend.
 * A parameter `env` is the caller's environment, which the backend's subprocesses get instead of this process's.
 */
export interface Backend<Name extends SupervisedBackendName = SupervisedBackendName> extends AttachPlanner<Name> {
  /** Whether the command has a separate file system, in which `--cwd` is then resolved. */
  hasRemoteFileSystem?: boolean;
  /** Whether the command always gets pipes, never a terminal. */
  isPipeOnly?: boolean;
  /** Whether the supervisor is the process of a multiplexer pane. */
  runsInPane?: boolean;
  /** Throws if `request` is invalid for this backend. Called before any process starts. */
  validateRequest?(request: LaunchRequest): void | Promise<void>;
  /** Starts the supervisor, and returns the backend's initial state. */
  spawnSupervisor(
    ...args: Parameters<SupervisorSpawner>
  ): Promise<SpawnedSupervisor & { backendState: BackendState<Name> }>;
  /** Starts the command. Runs in the supervisor. */
  startJob(context: BackendJobContext<Name>): Promise<Job>;
  /** Adopts a command that has outlived an earlier supervisor. Runs in the supervisor. */
  adoptJob?(context: BackendJobContext<Name>): Promise<Job>;
  /** Probes the command of an orphaned run. Required if `adoptJob` is defined. */
  inspectOrphan?(run: SupervisedRun<Name>, timeoutMs: number, env: Record<string, string>): Promise<OrphanProbeResult>;
  /** Probes the run's session. The state is `unknown` if the probe fails. */
  probeSession(run: SupervisedRun<Name>, env: Record<string, string>): Promise<ProbeResult>;
  /** Returns whether the attach program's non-zero `exitCode` only indicates a detach or the end of the run. */
  isNormalAttachExit?(
    run: SupervisedRun<Name>,
    exitCode: number,
    stderr: string,
    env: Record<string, string>,
  ): Promise<boolean>;
  /** Terminates the processes of a run without a supervisor, with SIGKILL after `timeoutMs`, and waits for them. */
  killOrphanProcesses(run: SupervisedRun<Name>, timeoutMs: number, env: Record<string, string>): Promise<void>;
  /** Deletes the backend's resources of a finished run, such as a container or a remote directory. */
  removeResources?(run: SupervisedRun<Name>, env: Record<string, string>): Promise<void>;
}
