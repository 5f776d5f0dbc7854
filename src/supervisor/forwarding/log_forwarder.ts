import { EMPTY_BYTES } from "../../text/bytes.ts";
import { acquireOutputBuffer, releaseOutputBuffer } from "../../model/output_buffer_pool.ts";
import { getErrorMessage } from "../../model/errors.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import { formatExitMessage, type Outcome } from "../../model/run.ts";
import { getCompletePrefixLength } from "../../text/escapes.ts";
import { acquireForwardingLock } from "../../store/state/forwarding_lock.ts";
import { LogFileReader } from "../../store/state/log_file_reader.ts";
import { BatchSizer, MIN_BATCH_BYTES } from "../../client/batch_sizer.ts";
import { createOutputEvents, createStepEvent, type UploadItem } from "../../client/event_drafts.ts";
import { createSessionAdapter } from "../../client/create_session_adapter.ts";
import type { SessionAdapter } from "../../client/session_adapter.ts";
import { getHttpStatus } from "../../client/registry_error.ts";
import { listenForStop } from "../../client/listen_for_stop.ts";
import { type RetryOptions, retryRequest } from "../../client/retry.ts";
import { completesWithinTimeout, sleep, startTimer } from "../../os/timers.ts";
import { type OpenedSession, RemoteSession } from "./remote_session.ts";
import type { InputContext } from "../input/input_service.ts";
import type { InputReceiver } from "./input_receiver.ts";
import { KILL_SIGNAL, STOP_SIGNAL } from "../process_tree.ts";
import { getStopTimeout } from "../../model/stop_timeout.ts";
import type { Recorder } from "../recording/recorder.ts";
import type { RunRecordWriter } from "../run_record_writer.ts";
import type { StopCoordinator } from "../stop_coordinator.ts";
import { splitAtTimeMarks } from "../../store/sqlite/timed_ranges.ts";

/** The run whose log is forwarded, and the registry token. */
export interface LogForwarderOptions {
  runDirectory: string;
  recordWriter: RunRecordWriter;
  recorder: Recorder;
  stopCoordinator: StopCoordinator;
  /** Used only with `--allow-input`. */
  inputContext: InputContext;
  token: string;
  finished: Promise<Outcome>;
}

/** How long a foreground launcher, and the supervisor, wait for the registry after the command has exited. */
const FOREGROUND_TIMEOUT_MS = 5000, BACKGROUND_TIMEOUT_MS = 24 * 3_600_000;

/** The delay that batches slow output into fewer requests. */
const BATCH_DELAY_MS = 10;

/** Forwards a run's log to a registry. It reads from disk at the registry's rate, so an outage never blocks the run. */
export class LogForwarder {
  /** Resolves once the session is open, or the first request has failed. */
  readonly opened: Promise<void>;
  /** Resolves when forwarding has completed or failed permanently. */
  readonly completed: Promise<void>;
  readonly #options: LogForwarderOptions;
  readonly #remoteSession: RemoteSession;
  readonly #abortController = new AbortController();
  readonly #retryOptions: RetryOptions;
  readonly #opened = Promise.withResolvers<void>();
  #logChanged = Promise.withResolvers<void>();
  #outcome?: Outcome;
  #transientError?: string;
  #permanentError?: string;
  /** The error with which the registry refused the output from `#sentOffset` on. */
  #rejectionMessage?: string;
  #sentOffset = 0;
  #inputReceiver?: InputReceiver;

  constructor(options: LogForwarderOptions) {
    this.#options = options;
    this.#remoteSession = new RemoteSession(options.recordWriter.run, options.token, this.#abortController.signal);
    this.#retryOptions = {
      signal: this.#abortController.signal,
      onRetry: (error) => {
        this.#transientError = error.message;
        this.#opened.resolve();
      },
    };
    this.opened = this.#opened.promise;
    options.recorder.addListener(() => this.#logChanged.resolve());
    options.recordWriter.addListener(() => this.#logChanged.resolve());
    options.finished.then((outcome) => {
      this.#outcome = outcome;
      this.#logChanged.resolve();
      const abortForwarding = (): void => this.#abortController.abort();
      startTimer(BACKGROUND_TIMEOUT_MS, abortForwarding);
      for (const name of [STOP_SIGNAL, KILL_SIGNAL] as const) Deno.addSignalListener(name, abortForwarding);
    });
    this.completed = this.#forwardRun().catch((error) => void (this.#permanentError = getErrorMessage(error))).finally(
      () => {
        this.#transientError = undefined;
        this.#opened.resolve();
        this.#abortController.abort();
      },
    );
  }

  /** A warning for the user if the registry's copy of the run is incomplete. */
  get warning(): string | undefined {
    if (this.#permanentError) return `The run is recorded locally but not on the registry: ${this.#permanentError}.`;
    if (this.#rejectionMessage) return `The registry has only the start of the output: ${this.#rejectionMessage}.`;
    if (!this.#transientError) return this.#outcome ? undefined : this.#inputReceiver?.warning;
    return `The registry is behind: ${this.#transientError}; forwarding continues in the background.`;
  }

  /** Waits up to `FOREGROUND_TIMEOUT_MS` for forwarding to complete, and returns the {@linkcode warning}. */
  async waitForCompletion(): Promise<string | undefined> {
    if (!await completesWithinTimeout(this.completed, FOREGROUND_TIMEOUT_MS)) {
      this.#transientError ??= `it did not acknowledge the complete log within ${FOREGROUND_TIMEOUT_MS / 1000}s`;
    }
    return this.warning;
  }

  async #forwardRun(): Promise<void> {
    const { runDirectory, recordWriter, recorder, stopCoordinator } = this.#options;
    const remoteSession = this.#remoteSession, { client, holder } = remoteSession;
    using _lock = await acquireForwardingLock(runDirectory);
    const session = await retryRequest(() => remoteSession.openSession(recordWriter.run), this.#retryOptions);
    this.#transientError = undefined;
    if (!session) return;
    await using inputReceiver = this.#inputReceiver = await this.#startInputReceiver(session);
    this.#opened.resolve(inputReceiver?.opened);
    listenForStop(client, session, {
      signal: this.#abortController.signal,
      holder,
      after: session.events,
      waitMs: 15_000,
      onStop: ({ payload }) => stopCoordinator.stopJob(getStopTimeout(payload)),
    }).catch(() => {});
    const adapter = createSessionAdapter(client, session);
    // An owned session contains only this log, so its `logBytes` is the acknowledged offset.
    const outcome = await this.#forwardLog(
      session,
      adapter,
      (holder ? session.run?.logBytes : undefined) ?? recorder.startOffset,
    ).catch((error) => this.#skipRemainingLog(error, adapter));
    await adapter.sendEvents([createStepEvent("exit", formatExitMessage(outcome))], this.#retryOptions);
    await retryRequest(
      () => remoteSession.closeSession(session, outcome, recordWriter.run.resourceUsage),
      this.#retryOptions,
    );
  }

  async #startInputReceiver({ id }: OpenedSession): Promise<InputReceiver | undefined> {
    const { recordWriter, inputContext: context } = this.#options, { client, holder } = this.#remoteSession;
    if (!holder || !recordWriter.run.local.commandSpec.forwarding!.allowInput) return undefined;
    if (!context.viewers.job?.writeInput) return undefined;
    const { InputReceiver } = await import("./input_receiver.ts");
    return new InputReceiver({ client, sessionId: id, holder, context, hasEnded: () => this.#outcome !== undefined });
  }

  /** After the registry's storage limit has refused output, marks the rest as a gap, so the session gets its result. */
  async #skipRemainingLog(error: unknown, adapter: SessionAdapter): Promise<Outcome> {
    if (getHttpStatus(error) !== 413) throw error;
    this.#rejectionMessage = getErrorMessage(error);
    const { recorder, finished } = this.#options, outcome = await finished;
    const gap = recorder.offset - this.#sentOffset;
    if (gap > 0) await adapter.sendEvents(createOutputEvents({ gap }, false), this.#retryOptions);
    return outcome;
  }

  /** Sends the log from `offset` as it grows. Returns the outcome once the run has ended and all output is sent. */
  async #forwardLog(session: OpenedSession, adapter: SessionAdapter, offset: number): Promise<Outcome> {
    const { runDirectory, recordWriter, recorder } = this.#options;
    using log = new LogFileReader(runDirectory);
    const batchSizer = new BatchSizer();
    for (let { terminal } = recordWriter.run;;) {
      if (terminal !== recordWriter.run.terminal) {
        terminal = recordWriter.run.terminal;
        await retryRequest(() => this.#remoteSession.updateTerminalSize(session, terminal!), this.#retryOptions);
      }
      this.#sentOffset = offset;
      this.#logChanged = Promise.withResolvers();
      const outcome = this.#outcome, remainingBytes = recorder.offset - offset;
      const { run } = recordWriter,
        sendActivity = (): Promise<void> =>
          retryRequest(() => this.#remoteSession.updateActivity(session, run), this.#retryOptions);
      if (outcome && remainingBytes <= 0) return sendActivity().then(() => outcome);
      const chunk = readNextChunk(log, offset, remainingBytes, batchSizer.maxBytes, outcome !== undefined);
      const length = chunk instanceof Uint8Array ? chunk.length : chunk.gap;
      // A question reaches the registry after the output that asks it.
      if (length === 0 || run.activity?.state !== "waiting") await sendActivity();
      const isTerminal = terminal !== null, startTime = performance.now();
      if (length > 0) {
        const items = createUploadItems(runDirectory, chunk, offset, isTerminal);
        await adapter.sendEvents(items, this.#retryOptions);
        if (chunk instanceof Uint8Array) releaseOutputBuffer(chunk);
        batchSizer.recordBatch(length, performance.now() - startTime);
      } else await this.#logChanged.promise;
      this.#transientError = undefined;
      offset += length;
      if (length > 0 && !outcome && recorder.offset - offset < MIN_BATCH_BYTES) await sleep(BATCH_DELAY_MS);
    }
  }
}

/** Splits `chunk`, which is at `offset` in the log in `runDirectory`, by the times at which it was written. */
function createUploadItems(
  runDirectory: string,
  chunk: OutputChunk,
  offset: number,
  isTerminal: boolean,
): UploadItem[] {
  if (!(chunk instanceof Uint8Array)) return createOutputEvents(chunk, false);
  return splitAtTimeMarks(runDirectory, { start: offset, end: offset + chunk.length })
    .map(({ start, end, time }) => ({ bytes: chunk.subarray(start - offset, end - offset), isTerminal, at: time }));
}

/**
 * Returns up to `maxBytes` of the `remainingBytes` at `offset`. An incomplete trailing character or escape sequence
 * is excluded until `hasEnded`.
 */
function readNextChunk(
  log: LogFileReader,
  offset: number,
  remainingBytes: number,
  maxBytes: number,
  hasEnded: boolean,
): OutputChunk {
  const buffer = acquireOutputBuffer(Math.max(0, Math.min(remainingBytes, maxBytes)));
  const [chunk] = log.readRange(offset, offset + remainingBytes, buffer);
  if (!chunk) return hasEnded ? { gap: remainingBytes } : EMPTY_BYTES;
  const mayContinue = chunk instanceof Uint8Array && chunk.length === buffer.length &&
    !(hasEnded && chunk.length === remainingBytes);
  return mayContinue ? chunk.subarray(0, getCompletePrefixLength(chunk)) : chunk;
}
