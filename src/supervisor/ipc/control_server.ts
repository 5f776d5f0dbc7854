import { sleep } from "../../os/timers.ts";
import { getErrorMessage, RunwatchError } from "../../model/errors.ts";
import type { ActivityMonitor } from "../activity/activity_monitor.ts";
import type { IpcChannel } from "./channel.ts";
import { type IpcMessage, PROTOCOL_VERSION } from "./protocol.ts";
import type { Recorder } from "../recording/recorder.ts";
import { createVersionMismatchError, type SocketListener } from "./socket.ts";
import type { RunRecordWriter } from "../run_record_writer.ts";
import type { StopCoordinator } from "../stop_coordinator.ts";
import { scheduleGarbageCollection } from "../garbage_collection.ts";
import type { ViewerSet } from "../viewing/viewer_set.ts";

/** The supervisor components that control requests operate on. */
export interface ControlServerContext {
  recorder: Recorder;
  recordWriter: RunRecordWriter;
  viewers: ViewerSet;
  activityMonitor: ActivityMonitor;
  stopCoordinator: StopCoordinator;
  /** Resolves once the result is stored and the lock released. */
  finished: Promise<unknown>;
}

/** A `stop` client waits for the connection to close, which the supervisor's exit normally does within this time. */
const LINGER_MS = 1000;

/** Estimated allocation per control request. */
const GARBAGE_BYTES_PER_REQUEST = 64 << 10;

/** Converts `error` to the message that reports it to the peer. */
export function toFailureMessage(error: unknown): IpcMessage {
  return {
    op: "failed",
    kind: error instanceof RunwatchError ? error.kind : "unavailable",
    message: getErrorMessage(error),
  };
}

/** Handles the connections to a run's control socket until `listener` is closed. */
export async function serveControlSocket(
  listener: SocketListener,
  context: ControlServerContext,
): Promise<void> {
  for (let accepted; (accepted = await listener.accept());) {
    const channel = accepted;
    scheduleGarbageCollection(GARBAGE_BYTES_PER_REQUEST);
    handleControlRequest(channel, context).catch((error) =>
      channel.send(toFailureMessage(error)).then(() => channel[Symbol.dispose]())
    );
  }
}

async function handleControlRequest(
  channel: IpcChannel,
  context: ControlServerContext,
): Promise<void> {
  const { viewers, stopCoordinator, finished } = context;
  const request = await channel.receive();
  if (request && request.op !== "stop" && "version" in request && request.version !== PROTOCOL_VERSION) {
    throw createVersionMismatchError(request.version);
  }
  switch (request?.op) {
    case "emulator":
      return viewers.screen?.emulator.acceptConnection(channel);
    case "attach":
      await viewers.serveViewer(channel, request);
      break;
    case "watch":
      await context.activityMonitor.serveWatcher(channel);
      break;
    case "send": {
      const { typeInput } = await import("../input/input_service.ts");
      const { offset } = await typeInput(
        context,
        request.input ?? { text: request.text, appendEnter: false },
      );
      await channel.send({ op: "sent", offset });
      break;
    }
    case "stop":
      await stopCoordinator.stopJob(request.timeoutMs);
      await finished;
      await channel.send({ op: "stopped" });
      await sleep(LINGER_MS);
  }
  channel[Symbol.dispose]();
}
