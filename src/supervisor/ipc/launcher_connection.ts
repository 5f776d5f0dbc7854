import type { IpcChannel } from "./channel.ts";
import type { Job } from "../job.ts";
import { DEFAULT_STOP_TIMEOUT_MS, type ForegroundOptions, FrameType } from "./protocol.ts";
import type { RunRecordWriter } from "../run_record_writer.ts";
import type { StopCoordinator } from "../stop_coordinator.ts";
import type { ViewerSet } from "../viewing/viewer_set.ts";

/**
 * Send queue size above which the command gets back-pressure, as from a full pipe. It is below the size of a pipe's
 * chunk, so the launcher writes one chunk while the supervisor records the next.
 */
const MAX_QUEUED_BYTES = 64 << 10;

/** Supervisor side of a foreground run: sends unmasked output to the launcher, and receives input and signals. */
export class LauncherConnection {
  readonly #channel: IpcChannel;
  #appliesBackpressure = true;
  #isDisconnected = false;
  readonly #blockedWriters = new Set<() => void>();

  constructor(channel: IpcChannel, stopCoordinator: StopCoordinator) {
    this.#channel = channel;
    stopCoordinator.processesExited.then(() => {
      this.#appliesBackpressure = false;
      for (const resumeWriter of this.#blockedWriters) resumeWriter();
    });
  }

  /** Sends `bytes` to the launcher. Returns a promise when the queue is full, which resolves when it has drained. */
  sendOutput(bytes: Uint8Array, stream: "stdout" | "stderr"): Promise<void> | undefined {
    if (this.#isDisconnected) return undefined;
    const sent = this.#channel.sendData(FrameType[stream], bytes);
    if (!this.#appliesBackpressure || this.#channel.queuedBytes <= MAX_QUEUED_BYTES) return undefined;
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#blockedWriters.add(resolve);
    sent.then(() => this.#blockedWriters.delete(resolve) && resolve());
    return promise;
  }

  /** Handles the launcher's frames until it disconnects. An interactive run is then detached; any other is stopped. */
  async handleFrames(
    job: Job,
    { interactive }: ForegroundOptions,
    viewers: ViewerSet,
    recordWriter: RunRecordWriter,
    stopCoordinator: StopCoordinator,
  ): Promise<void> {
    for (let frame; (frame = await this.#channel.receive()) && frame.op !== "detach";) {
      if (frame.op === "signal") job.sendSignal(frame.name);
      else if (frame.op === "resize") viewers.resizeTerminal(frame.size);
      else if (frame.op === "end-input") job.closeInput?.();
      else if (frame.op === "data") {
        // Unread input must not delay a signal, so a non-interactive launcher waits for `taken` and this loop does not.
        const written = job.writeInput?.(frame.bytes);
        if (!interactive) Promise.resolve(written).then(() => this.#channel.send({ op: "taken" }));
      }
    }
    this.#isDisconnected = true;
    viewers.launcherAnswersQueries = false;
    if (interactive) await recordWriter.updateLocal({ foreground: false });
    this.#channel[Symbol.dispose]();
    if (!interactive) await stopCoordinator.stopJob(DEFAULT_STOP_TIMEOUT_MS);
  }
}
