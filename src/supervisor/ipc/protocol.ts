/**
 * The messages between a supervisor and its clients. Control socket and emulator messages reach supervisors of earlier
 * releases, so their keys and values are fixed. `StartMessage` only goes to a newly spawned supervisor.
 *
 * @module
 */
import type { Activity } from "../../model/activity.ts";
import type { BackendState } from "../../model/backend_state.ts";
import type { ErrorKind } from "../../model/errors.ts";
import type {
  BackendOptions,
  Outcome,
  StoredCommandSpec,
  SupervisedBackendName,
  TerminalSize,
} from "../../model/run.ts";
import type { TypedInput } from "../../model/typed_input.ts";
import type { ProcessAttributes } from "../../os/process_attributes.ts";
import type { ScreenState } from "../../terminal/screen_state.ts";

/** Incremented when a message changes meaning. `stop` is accepted from any version, so that message never changes. */
export const PROTOCOL_VERSION = 1;

export { DEFAULT_STOP_TIMEOUT_MS } from "../../model/stop_timeout.ts";

/** File name of the control socket in the run directory. */
export const CONTROL_SOCKET_NAME = "control.sock";

/** A command to start, with unmasked secrets. It is sent over a socket and never stored. */
export interface CommandSpec
  extends Pick<StoredCommandSpec, "secrets" | "noMask" | "remoteCwd" | "timeoutMs" | "maxLogBytes" | "startCommand"> {
  argv: string[];
  cwd: string;
  /** The variables given with `-e`. Null means the value from the caller's environment. */
  env: Record<string, string | null>;
  terminal: TerminalSize | null;
  options: BackendOptions;
  waitingOn?: string;
  notify?: string;
  forwarding?: StoredCommandSpec["forwarding"];
}

/** Describes a launcher that stays connected to relay the run's output and exit code. */
export interface ForegroundOptions {
  /** The launcher is on an interactive terminal, which answers queries. The run continues if it disconnects. */
  interactive: boolean;
  /** The launcher's stdout and stderr are the same file, so one pipe for both preserves their order. */
  mergesOutput: boolean;
  /** The supervisor inherits the launcher's stdin, and the command reads it directly. */
  sharesStdin: boolean;
}

/** The launcher's first message to a new supervisor. */
export interface StartMessage {
  op: "start";
  version: number;
  stateDirectory: string;
  id: string;
  name: string | null;
  /** The group of a new run. */
  group?: string;
  /** Stop the detached run when the launcher's connection closes. */
  stopsWithLauncher?: boolean;
  backend: SupervisedBackendName;
  /** The attempt to start, or to adopt. */
  attempt: number;
  /** Adopt the live attempt of a dead supervisor instead of starting a command. */
  adopt: boolean;
  /** The secrets of an adopted attempt. If `missing` names any variable, no further output is stored. */
  masking?: { secrets: Record<string, string>; missing: string[] };
  commandSpec: CommandSpec;
  /** The caller's environment. */
  callerEnv: Record<string, string>;
  callerAttributes: ProcessAttributes;
  /** The backend state that the `SupervisorSpawner` returned. */
  backendState: BackendState;
  foreground?: ForegroundOptions;
}

/** A client's first message on the control socket. */
export type ControlRequest =
  & { version: number }
  & (
    | { op: "stop"; timeoutMs: number }
    /** A viewer without `output` reads the log itself. */
    | { op: "attach"; readOnly: boolean; output: boolean; size?: TerminalSize }
    /** `text` is the plain encoding of `input`, and the only form that a supervisor of release 0.1.0 reads. */
    | { op: "send"; text: string; input?: TypedInput }
    /** Requests the current activity and every change. A supervisor of release 0.1.0 closes the connection. */
    | { op: "watch" }
    | { op: "emulator" }
  );

/** Every JSON message. Binary data is sent as a {@linkcode DataFrame}. */
export type IpcMessage =
  | StartMessage
  | ControlRequest
  /** In place of a start message: warm up for a launch, then expect `launch`, with the socket to get one from. */
  | { op: "standby"; stateDirectory: string }
  | { op: "launch"; socketPath: string }
  | { op: "failed"; kind: ErrorKind; message: string }
  /** With `wantsInput`, the launcher must forward its stdin. `warning` is displayed to the user. */
  | { op: "started"; wantsInput: boolean; warning?: string }
  | { op: "attached"; offset: number; screen: ScreenState | null }
  | { op: "sent"; offset: number }
  /** `offset` is the end of the log. A question keeps its `since` if only its text is completed. */
  | { op: "activity"; activity: Activity; offset: number }
  | { op: "stopped" }
  | { op: "ended"; outcome: Outcome; warning?: string }
  | { op: "resize"; size: TerminalSize }
  | { op: "signal"; name: Deno.Signal }
  | { op: "end-input" }
  /** The launcher detaches. The supervisor closes the channel once the run is no longer marked as foreground. */
  | { op: "detach" }
  /** The last input frame has been written to the command. */
  | { op: "taken" }
  /** Request to the emulator: replay the log up to `offset`, and reply with the message that `want` names. */
  | { op: "advance"; offset: number; screen: ScreenState; want: "snapshot" | "cursor" }
  | { op: "snapshot"; screen: ScreenState }
  | { op: "cursor"; row: number; col: number };

/** The content type of a data frame. */
export const FrameType = {
  /** Input for the command. */
  input: 1,
  /** The command's unmasked output, for its foreground launcher. */
  stdout: 2,
  stderr: 3,
  /** Log bytes, starting at the frame's `offset`. */
  log: 4,
  /** Like `log`, and the viewer's terminal must answer the queries in them. */
  logToAnswer: 5,
  /** Echo that the masker is buffering because it matches the prefix of a secret. It is not in the log yet. */
  echo: 6,
} as const;

/** One of {@linkcode FrameType}'s values. */
export type FrameType = typeof FrameType[keyof typeof FrameType];

/** A binary frame. */
export interface DataFrame {
  op: "data";
  stream: FrameType;
  offset: number;
  bytes: Uint8Array;
}
