/**
 * The backend-specific part of a run record. Every field is optional, because a backend saves it in steps. Updates are
 * merged field by field and may be sent as JSON, so a field is cleared with null, never with undefined.
 *
 * @module
 */

/** State of the backends on which a command outlives its supervisor. */
export interface AdoptableState {
  /** A 16-bit hash of each secret that can reach the current attempt, by secret key. */
  secretFingerprints?: Record<string, number>;
  /** The secret variables that the last supervisor lacked. If there is one, output remains on the backend. */
  missingSecrets?: string[];
}

/** State of a run on the tmux backend. */
export interface TmuxState {
  /** The socket of the server that hosts the session. */
  socketPath?: string;
}

/** State of a run on the screen backend. */
export interface ScreenSessionState {
  /** `SCREENDIR` at launch, or null if it was unset. */
  socketDirectory?: string | null;
  /** The session's `STY`, in the form `pid.name`. */
  sessionId?: string;
}

/** State of a run on the docker backend. */
export interface DockerState extends AdoptableState {
  /** The variables that select the container's engine. Null marks an unset variable. */
  engineEnv?: Record<string, string | null>;
  /** Null once the container has been removed. */
  containerId?: string | null;
  /** Whether the container was created with its stdin piped from a foreground launcher. */
  hasPipedStdin?: boolean;
  /** Whether a container with no command wrapper may have had a process other than its command when it was last seen. */
  mayHaveFilter?: boolean;
  /** The images that `resume` committed from earlier containers, oldest first. */
  snapshotImageIds?: string[];
  /** The last attempt that requested a start of the container. */
  attempt?: number;
  /** The ISO 8601 time at which `attempt` begins in the engine's log, or null for a new container. */
  logSince?: string | null;
  /** The container's `StartedAt` before `attempt`. A different current value proves that the attempt started. */
  previousStartedAt?: string;
}

/** State of a run on the ssh backend. */
export interface SshState extends AdoptableState {
  /** Whether the run may have a directory on the remote host. */
  hasRemoteDirectory?: boolean;
}

/** The saved state of each backend, by backend name. */
export interface BackendStates {
  pty: Record<string, never>;
  tmux: TmuxState;
  screen: ScreenSessionState;
  docker: DockerState;
  ssh: SshState;
}

/** The saved state of backend `Name`; by default, of any backend. */
export type BackendState<Name extends keyof BackendStates = keyof BackendStates> = BackendStates[Name];
