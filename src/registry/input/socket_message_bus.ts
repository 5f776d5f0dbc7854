import { withTimeout } from "../../os/timers.ts";
import type { BusAddress, BusHandler, BusResult, MessageBus } from "../../store/message_bus.ts";
import type { RunTable } from "../../store/state/run_table.ts";
import type { IpcChannel } from "../../supervisor/ipc/channel.ts";
import { FrameType } from "../../supervisor/ipc/protocol.ts";
import { connectToSocket, listenOnSocket } from "../../supervisor/ipc/socket.ts";
import { toBytes, toText } from "../../text/bytes.ts";

/** A {@linkcode MessageBus} for the registries of one state directory, on Unix sockets in the runs' directories. */
export class SocketMessageBus implements MessageBus {
  readonly #runs: RunTable;

  constructor(runs: RunTable) {
    this.#runs = runs;
  }

  listen(address: BusAddress, handleRequest: BusHandler): Promise<Disposable> {
    const listener = listenOnSocket(this.#getSocketPath(address));
    (async () => {
      for (let connection; (connection = await listener.accept());) answerRequest(connection, handleRequest);
    })();
    return Promise.resolve(listener);
  }

  async sendRequest(address: BusAddress, request: string, timeoutMs: number): Promise<BusResult> {
    using connection = await connectToSocket(this.#getSocketPath(address));
    if (!connection) return { failure: "unreachable" };
    connection.sendData(FrameType.input, toBytes(request));
    const reply = await withTimeout(timeoutMs, receiveText(connection));
    return reply === undefined ? { failure: "unanswered" } : { reply };
  }

  #getSocketPath({ runId, channel }: BusAddress): string {
    return `${this.#runs.getRunDirectory(runId)}/${channel.slice(0, 8)}.sock`;
  }
}

async function receiveText(connection: IpcChannel): Promise<string | undefined> {
  const frame = await connection.receive();
  return frame?.op === "data" ? toText(frame.bytes) : undefined;
}

async function answerRequest(connection: IpcChannel, handleRequest: BusHandler): Promise<void> {
  using _connection = connection;
  const request = await receiveText(connection);
  if (request !== undefined) await connection.sendData(FrameType.input, toBytes(await handleRequest(request)));
}
