import { toBytes } from "../../text/bytes.ts";
import { sleep } from "../../os/timers.ts";
import { RunwatchError } from "../../model/errors.ts";
import { ignoreNotFound } from "../../store/state/state_directory.ts";
import { IpcChannel } from "./channel.ts";
import { C } from "../../os/platform.ts";
import { CONTROL_SOCKET_NAME, type ControlRequest, PROTOCOL_VERSION } from "./protocol.ts";

/** Returns an alias of `path` within the socket path limit, valid until it is disposed of. */
export function createShortSocketPath(path: string): { path: string } & Disposable {
  if (toBytes(path).length <= C.MAX_SOCKET_PATH_BYTES) return { path, [Symbol.dispose]: () => {} };
  // TMPDIR is not used, because its path may be as long as the state directory's.
  const aliasDirectory = Deno.makeTempDirSync({ dir: "/tmp", prefix: "runwatch-" });
  const separatorIndex = path.lastIndexOf("/");
  Deno.symlinkSync(path.slice(0, separatorIndex), `${aliasDirectory}/run`);
  return {
    path: `${aliasDirectory}/run${path.slice(separatorIndex)}`,
    [Symbol.dispose]: () => ignoreNotFound(() => Deno.removeSync(aliasDirectory, { recursive: true })),
  };
}

/** Retry delay after `accept` fails, for example with EMFILE. */
const ACCEPT_RETRY_DELAY_MS = 100;

/** A listening Unix socket. Disposing of it closes and unlinks the socket. */
export interface SocketListener extends Disposable {
  /** Resolves to the next connection, or to undefined once the listener is closed. */
  accept(): Promise<IpcChannel | undefined>;
}

/** Listens on a Unix socket with mode 0600, replacing any stale socket at `path`. */
export function listenOnSocket(path: string): SocketListener {
  const unlinkSocket = (): void => ignoreNotFound(() => Deno.removeSync(path));
  unlinkSocket();
  using shortPath = createShortSocketPath(path);
  const listener = Deno.listen({ transport: "unix", path: shortPath.path });
  Deno.chmodSync(path, 0o600);
  let isOpen = true;
  return {
    accept: async () => {
      while (isOpen) {
        const connection = await listener.accept().catch(() => undefined);
        if (connection) return new IpcChannel(connection);
        if (isOpen) await sleep(ACCEPT_RETRY_DELAY_MS);
      }
    },
    [Symbol.dispose]: () => {
      isOpen = false;
      listener.close();
      unlinkSocket();
    },
  };
}

/** Connects to the Unix socket at `path`. Returns undefined if it has no listener, or if the listener closes first. */
export async function connectToSocket(path: string): Promise<IpcChannel | undefined> {
  using shortPath = createShortSocketPath(path);
  try {
    return new IpcChannel(await Deno.connect({ transport: "unix", path: shortPath.path }));
  } catch (error) {
    const { NotFound, ConnectionRefused, ConnectionReset } = Deno.errors;
    if ([NotFound, ConnectionRefused, ConnectionReset].some((type) => error instanceof type)) return undefined;
    throw error;
  }
}

type WithoutVersion<T> = T extends unknown ? Omit<T, "version"> : never;

/** Connects to the control socket in `runDirectory` and sends `request`. Returns undefined if no supervisor listens. */
export async function connectToSupervisor(
  runDirectory: string,
  request: WithoutVersion<ControlRequest>,
): Promise<IpcChannel | undefined> {
  const channel = await connectToSocket(`${runDirectory}/${CONTROL_SOCKET_NAME}`);
  channel?.send({ ...request, version: PROTOCOL_VERSION });
  return channel;
}

/** Creates the error for a client whose protocol version differs from the supervisor's. */
export function createVersionMismatchError(clientVersion: unknown): RunwatchError {
  return new RunwatchError(
    "refused",
    `Cannot connect to the run's supervisor: it uses control protocol ${PROTOCOL_VERSION} and this runwatch uses ${clientVersion}; use status, logs or stop, or the runwatch version that started the run.`,
  );
}
