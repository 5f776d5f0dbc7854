import { EMPTY_BYTES, toBytes } from "../../text/bytes.ts";
import { applyResize } from "../../model/output_layout.ts";
import type { TerminalSize } from "../../model/run.ts";
import type { IpcChannel } from "../ipc/channel.ts";
import type { Job } from "../job.ts";
import { type ControlRequest, FrameType } from "../ipc/protocol.ts";
import type { Recorder } from "../recording/recorder.ts";
import type { RunRecordWriter } from "../run_record_writer.ts";
import { ScreenCheckpointer } from "../recording/screen_checkpointer.ts";

/** Send queue limit per viewer. A viewer above it receives no frames, and later reads the missed range from the log. */
const MAX_QUEUED_BYTES = 256 << 10;

/** Output within this time after input is treated as its echo. */
const ECHO_WINDOW_MS = 500;

interface Viewer {
  channel: IpcChannel;
  receivesOutput: boolean;
  size?: TerminalSize;
  isLagging: boolean;
}

/** The clients attached to a run, and the screen checkpointer that answers terminal queries when no client does. */
export class ViewerSet implements Disposable {
  /** Undefined when the command writes to pipes. */
  readonly screen?: ScreenCheckpointer;
  job?: Job;
  /**
   * True while an interactive launcher's terminal receives the unfiltered output, and therefore answers its queries.
   */
  launcherAnswersQueries = false;
  readonly #recorder: Recorder;
  readonly #recordWriter: RunRecordWriter;
  readonly #viewers = new Set<Viewer>();
  /** Interactive viewers, least recently active first. */
  #activeViewers: Viewer[] = [];
  #lastInputTime = -Infinity;

  constructor(runDirectory: string, recordWriter: RunRecordWriter, recorder: Recorder) {
    this.#recorder = recorder;
    this.#recordWriter = recordWriter;
    const { terminal, local } = recordWriter.run;
    const sendReply = (text: string): void =>
      void (text && this.job?.needsQueryReplies && this.job.writeInput?.(toBytes(text)));
    if (terminal) {
      this.screen = new ScreenCheckpointer(
        runDirectory,
        recorder.offset,
        terminal,
        local.commandSpec.maxLogBytes,
        sendReply,
      );
    }
    recorder.addListener((bytes, offset) => {
      const isAnswered = this.#broadcastOutput(bytes, offset);
      this.screen?.scanOutput(bytes, offset + bytes.length, isAnswered || this.launcherAnswersQueries);
    });
  }

  /** Handles the frames of the viewer on `channel` until it disconnects. */
  async serveViewer(
    channel: IpcChannel,
    { readOnly, output, size }: Extract<ControlRequest, { op: "attach" }>,
  ): Promise<void> {
    const viewer: Viewer = { channel, receivesOutput: output, size, isLagging: false };
    this.#viewers.add(viewer);
    if (!readOnly) this.#markActive(viewer);
    channel.send({ op: "attached", offset: this.#recorder.offset, screen: this.screen?.state ?? null });
    for (let frame; (frame = await channel.receive());) {
      if (readOnly) continue;
      if (frame.op === "resize") viewer.size = frame.size;
      this.#markActive(viewer);
      if (frame.op !== "data") continue;
      this.#lastInputTime = performance.now();
      await this.job?.writeInput?.(frame.bytes);
    }
    this.#viewers.delete(viewer);
    this.#activeViewers = this.#activeViewers.filter((other) => other !== viewer);
    this.resizeTerminal(this.#activeViewers.at(-1)?.size);
  }

  /**
   * Sends the active viewer the echo that the masker is buffering. Otherwise a key that matches the prefix of a secret
   * would appear to have no effect.
   */
  sendPendingEcho(): void {
    const viewer = this.#activeViewers.at(-1);
    if (!viewer?.receivesOutput || viewer.isLagging || performance.now() - this.#lastInputTime > ECHO_WINDOW_MS) return;
    const { pendingBytes, offset } = this.#recorder;
    if (pendingBytes.length > 0) viewer.channel.sendData(FrameType.echo, pendingBytes, offset);
  }

  /** Resizes the run's terminal to `size`, and stores the size in the run record. */
  resizeTerminal(size: TerminalSize | undefined): void {
    if (!size || !this.screen || (size.cols === this.screen.size.cols && size.rows === this.screen.size.rows)) return;
    this.screen.recordResize(size);
    this.job?.resize?.(size);
    const { offset } = this.#recorder;
    this.#recordWriter.update((run) => ({ ...applyResize(run, size, offset), updatedAt: Date.now() }));
  }

  /** Closes every viewer's channel. Viewers read the remaining output from the log. */
  [Symbol.dispose](): void {
    for (const { channel } of this.#viewers) channel[Symbol.dispose]();
  }

  #markActive(viewer: Viewer): void {
    if (!viewer.size) return;
    if (this.#activeViewers.at(-1) !== viewer) {
      this.#activeViewers = [...this.#activeViewers.filter((other) => other !== viewer), viewer];
    }
    this.resizeTerminal(viewer.size);
  }

  /** Sends `bytes` to the viewers. Returns whether one viewer's terminal will answer the queries in them. */
  #broadcastOutput(bytes: Uint8Array, offset: number): boolean {
    let isAnswered = false;
    for (const viewer of this.#viewers) {
      if (!viewer.receivesOutput || viewer.isLagging) continue;
      const shouldAnswer = viewer === this.#activeViewers.at(-1) && !this.launcherAnswersQueries;
      const sent = viewer.channel.sendData(shouldAnswer ? FrameType.logToAnswer : FrameType.log, bytes, offset);
      isAnswered ||= shouldAnswer;
      if (viewer.channel.queuedBytes <= MAX_QUEUED_BYTES) continue;
      viewer.isLagging = true;
      sent.then(() => {
        viewer.isLagging = false;
        viewer.channel.sendData(FrameType.log, EMPTY_BYTES, this.#recorder.offset);
      });
    }
    return isAnswered;
  }
}
