import { toBytes } from "../../text/bytes.ts";
import { type Activity, MAX_PROMPT_LENGTH } from "../../model/activity.ts";
import type { SupervisedRun } from "../../model/run.ts";
import { waitForProcessExit } from "../../os/process_exit.ts";
import { RELEASE_DELAY_MS } from "../../text/masking/masker.ts";
import { scheduleGarbageCollection } from "../garbage_collection.ts";
import type { IpcChannel } from "../ipc/channel.ts";
import type { Job } from "../job.ts";
import type { Recorder } from "../recording/recorder.ts";
import type { ScreenCheckpointer } from "../recording/screen_checkpointer.ts";
import type { RunRecordWriter } from "../run_record_writer.ts";
import { ActivityDetector, type Observation, SETTLE_MS } from "./activity_detector.ts";
import { type Classification, createClassification, UNKNOWN } from "./classify_activity.ts";
import { readStatFields } from "../../os/proc_files.ts";
import { findLocalTerminal, type LocalTerminal } from "./local_terminal.ts";
import type { TerminalReader } from "./kernel_probe.ts";
import { OscScanner } from "./osc_scanner.ts";
import { ProbeScheduler } from "./probe_scheduler.ts";
import { STATUS_QUERY_REPLY } from "./program_status.ts";
import { ScreenReader } from "./screen_reader.ts";
import { filterInput } from "./terminal_replies.ts";
import { TitleRecorder } from "./title_recorder.ts";

/** The parts of a supervisor that an {@linkcode ActivityMonitor} uses. */
export interface ActivityMonitorOptions {
  runDirectory: string;
  recordWriter: RunRecordWriter;
  recorder: Recorder;
  /** Undefined when the command writes to pipes. */
  screen?: ScreenCheckpointer;
  isAdoption: boolean;
  /** The pattern of `--waiting-on`. */
  waitingOn?: string;
  /** Masks the secrets in text that was decoded or rendered from the output. */
  maskSecrets(text: string): string;
}

/** The delay from input or output to the first probe. Later probes back off. */
const MIN_PROBE_DELAY_MS = 1;

/** A short command ends within this time, and a probe would only delay its result. */
const FIRST_PROBE_DELAY_MS = 15;

/**
 * Bounds of the interval between probes of a silent run, which find a read that has no prompt. It stays at the minimum
 * while a client is watching.
 */
const MIN_SILENT_INTERVAL_MS = 5200, MAX_SILENT_INTERVAL_MS = 20_000;

/** A program may report a question before it draws it. The report counts after this much silence, or ten times it. */
const REPORT_QUIET_MS = 5;

/** The time for a program to continue after its wait has timed out. */
const TIMEOUT_MARGIN_MS = 100;

/** A question that outlasts this many timeouts belongs to a program with a periodic timer. */
const MAX_TIMEOUT_PROBES = 3;

/** After this much output, a probe is postponed, so that recording has the CPU until the output slows. */
const BURST_BYTES = 8192, BURST_DELAY_MS = 10;

/** After a viewer's key, the commit of `working` is deferred this long, because it takes longer than the echo. */
const ECHO_PRIORITY_MS = 5;

/** A viewer's keys that are closer than this, as in key repeat, are one input. A probe would delay the next echo. */
const KEY_INTERVAL_MS = 50;

/** A watcher whose send queue exceeds this is disconnected. */
const MAX_QUEUED_BYTES = 1 << 20;

/** Estimated allocation per probe. */
const GARBAGE_BYTES_PER_PROBE = 16 << 10;

/** Keeps the `activity` and `terminalTitle` of a run's record current. It sets no timer while the run is waiting. */
export class ActivityMonitor implements Disposable {
  /** The monotonic time of the last input that a person or a client wrote. */
  lastInputTime = -Infinity;
  /** The same for input outside {@linkcode beginInput}, which comes from a viewer. */
  lastViewerInputTime = -Infinity;
  readonly #options: ActivityMonitorOptions;
  readonly #detector: ActivityDetector;
  readonly #scheduler = new ProbeScheduler(() => this.#probeActivity());
  readonly #listeners = new Set<(activity: Activity) => void>();
  readonly #oscScanner = new OscScanner();
  readonly #titleRecorder: TitleRecorder;
  readonly #watchedPids = new Set<number>();
  #job?: Job;
  #terminal?: LocalTerminal;
  #typingCount = 0;
  #watcherCount = 0;
  #probedOffset = 0;
  #timeoutProbeCount = 0;
  #writeReply?: Job["writeInput"];
  #pendingReply?: string;
  #pendingWriteCount = 0;
  #lastOutputTime = performance.now();
  #lastReportTime = -Infinity;
  #readerPid?: number;

  constructor(options: ActivityMonitorOptions) {
    const { runDirectory, recorder, screen, waitingOn } = this.#options = options;
    const screenReader = new ScreenReader(runDirectory, options.recordWriter.run.logStart);
    this.#detector = new ActivityDetector(screenReader, waitingOn ? new RegExp(waitingOn, "m") : undefined);
    this.#titleRecorder = new TitleRecorder(options.recordWriter, options.maskSecrets);
    if (!screen && !waitingOn) return;
    recorder.addListener(() => {
      this.#lastOutputTime = performance.now();
      this.requestProbe();
    });
  }

  /** The current activity. */
  get activity(): Activity {
    const { activity, startedAt } = this.#options.recordWriter.run;
    return activity ?? { ...UNKNOWN, since: startedAt };
  }

  /** Calls `listener` after each change, until the result is disposed of. */
  addListener(listener: (activity: Activity) => void): Disposable {
    this.#listeners.add(listener);
    return { [Symbol.dispose]: () => void this.#listeners.delete(listener) };
  }

  /** Scans unmasked output for titles and reports. Call it before `bytes` are recorded. */
  scanOutput(bytes: Uint8Array): void {
    if (!this.#options.screen) return;
    this.#lastOutputTime = performance.now();
    this.#oscScanner.push(bytes, (text, terminator) => this.#handleCommand(text, terminator));
    this.requestProbe();
  }

  /** Starts monitoring `job`, and intercepts its `writeInput` and `closeInput`. */
  monitorJob(job: Job): void {
    const writeInput = this.#writeReply = job.writeInput?.bind(job), closeInput = job.closeInput?.bind(job);
    this.#job = job;
    this.#terminal = findLocalTerminal(job);
    job.writeInput = writeInput && ((bytes) => this.#writeInput(bytes, writeInput));
    job.closeInput = closeInput && (() => (closeInput(), this.#recordInput()));
    if (this.#pendingReply) writeInput?.(toBytes(this.#pendingReply));
    // The command's process was stopped or continued.
    if (job.process) Deno.addSignalListener("SIGCHLD", () => this.requestProbe());
    this.#scheduler.postponeProbe(FIRST_PROBE_DELAY_MS);
  }

  /** Starts an input of several writes. No question is detected until the result is disposed of. */
  beginInput(): Disposable {
    this.#typingCount++;
    this.#recordInput();
    return {
      [Symbol.dispose]: () => {
        this.#typingCount--;
        // A probe that is already due would run before the program has replied, and delay the one that finds its prompt.
        this.#scheduler.cancelProbe();
        this.requestProbe();
      },
    };
  }

  /** Schedules a probe, for a change that causes no output. */
  requestProbe(): void {
    if (this.#job) this.#scheduler.scheduleProbe(MIN_PROBE_DELAY_MS);
  }

  /** Sends the current activity to `channel`, and then each change, until the peer disconnects. */
  async serveWatcher(channel: IpcChannel): Promise<void> {
    const { recorder, recordWriter } = this.#options;
    let lastSend = Promise.resolve();
    const sendActivity = (activity: Activity): void => {
      if (channel.queuedBytes > MAX_QUEUED_BYTES) return channel[Symbol.dispose]();
      // The watcher reads the stored record next, so a commit that waits for the database's lock must precede this.
      const { offset } = recorder, committed = recordWriter.waitForCommit();
      lastSend = Promise.all([lastSend, committed]).then(() => void channel.send({ op: "activity", activity, offset }));
    };
    using _listener = this.addListener(sendActivity);
    sendActivity(this.activity);
    this.#watcherCount++;
    this.requestProbe();
    while (await channel.receive());
    this.#watcherCount--;
  }

  /** Stops monitoring, and stores the last title. */
  [Symbol.dispose](): void {
    this.#job = undefined;
    this.#scheduler.cancelProbe();
    this.#titleRecorder[Symbol.dispose]();
  }

  #writeInput(input: Uint8Array, write: NonNullable<Job["writeInput"]>): Promise<void> | undefined {
    const { bytes, isTyped } = filterInput(input), written = write(bytes);
    if (isTyped) this.#recordInput();
    this.requestProbe();
    if (!written) return undefined;
    this.#pendingWriteCount++;
    return written.finally(() => (this.#pendingWriteCount--, this.requestProbe()));
  }

  #recordInput(): void {
    if (!this.#job) return;
    this.lastInputTime = performance.now();
    if (this.#typingCount === 0) {
      this.lastViewerInputTime = this.lastInputTime;
      this.#scheduler.postponeProbe(KEY_INTERVAL_MS);
    }
    this.#detector.recordInput(this.#options.recorder.offset);
    this.#scheduler.restoreBudget();
    const { state, source } = this.activity;
    if (state === "waiting" || (state === "unknown" && this.#options.screen)) {
      this.#setActivity(createClassification("working", source ?? "screen"));
    }
    this.requestProbe();
  }

  #handleCommand(text: string, terminator: string): void {
    const [, code, body] = /^(\d+);(.*)/s.exec(text) ?? [], detector = this.#detector;
    if (code === "0" || code === "2") this.#titleRecorder.setTitle(body);
    else if (text === "7501;?") {
      // An adopted command's output is replayed up to the end of the log, and those queries have had their replies.
      if (this.#options.isAdoption && this.#options.recorder.offset === this.#options.recorder.startOffset) return;
      this.#pendingReply = `\x1b]${STATUS_QUERY_REPLY}${terminator}`;
      this.#writeReply?.(toBytes(this.#pendingReply));
    } else if (code === "7501" || code === "133") {
      if (code === "133") detector.programStatus.applyShellMark(body[0]);
      else detector.programStatus.applyReport(body);
      detector.recordReport();
      this.#lastReportTime = this.#lastOutputTime;
    } else if (code === "99" || code === "777" || (code === "9" && !/^\d+;/.test(body))) {
      detector.hasNotification = true;
    }
  }

  #probeActivity(): void {
    const { recorder, recordWriter, screen, waitingOn } = this.#options, job = this.#job!, now = performance.now();
    scheduleGarbageCollection(GARBAGE_BYTES_PER_PROBE);
    if (!screen && !waitingOn) return this.#setActivity(classifyPipeJob(job));
    if (this.#typingCount > 0 || this.#pendingWriteCount > 0) return;
    const quietMs = now - this.#lastOutputTime;
    const isBurst = recorder.offset - this.#probedOffset > BURST_BYTES && this.activity.state === "working";
    this.#probedOffset = recorder.offset;
    if (isBurst) return this.#scheduler.postponeProbe(BURST_DELAY_MS);
    if (quietMs < REPORT_QUIET_MS && now - this.#lastReportTime < 10 * REPORT_QUIET_MS) {
      return this.#scheduler.scheduleProbe(REPORT_QUIET_MS - quietMs);
    }
    // The end of a prompt may look like the start of a secret, which the masker holds for a moment.
    const isOutputHeld = recorder.pendingBytes.length > 0 && quietMs < 2 * RELEASE_DELAY_MS;
    // A program that waits for the reply to a query is blocked on its terminal, but needs no person.
    if (isOutputHeld || screen?.isReplyPending) return this.#scheduleNextProbe({}, now);
    const observation = this.#detector.observeRun({
      terminal: this.#terminal,
      size: recordWriter.run.terminal,
      modes: screen?.modes,
      offset: recorder.offset,
      lastOutputTime: this.#lastOutputTime,
    });
    const { classification, kernel } = observation, reader = kernel?.reader;
    this.#scheduler.chargeProbe(kernel?.threadCount ?? 0);
    if (!screen && classification?.state !== "waiting") this.#setActivity(classifyPipeJob(job));
    else if (classification) this.#setActivity(classification, reader?.timeoutMs === Infinity ? reader.pid : undefined);
    if (classification?.state === "waiting") this.#watchReader(reader);
    else this.#scheduleNextProbe(observation, now);
  }

  /** Arranges a probe for the ways in which a question can end with no input and no output. */
  #watchReader(reader: TerminalReader | undefined): void {
    if (!reader) return;
    const { pid, timeoutMs } = reader;
    // A short timeout belongs to a polling loop.
    if (timeoutMs > SETTLE_MS && timeoutMs < Infinity && this.#timeoutProbeCount++ < MAX_TIMEOUT_PROBES) {
      this.#scheduler.scheduleProbe(timeoutMs + TIMEOUT_MARGIN_MS);
    }
    if (pid === this.#terminal?.commandPid || this.#watchedPids.has(pid)) return;
    this.#watchedPids.add(pid);
    waitForProcessExit(pid).then((hasExited) => {
      if (hasExited && this.#watchedPids.delete(pid)) this.requestProbe();
    });
  }

  #scheduleNextProbe({ classification }: Observation, now: number): void {
    const idleMs = now - Math.max(this.#lastOutputTime, this.lastInputTime), isSilent = idleMs > 2 * SETTLE_MS;
    const settleDelayMs = this.#detector.lastChangeTime + SETTLE_MS - now;
    if (settleDelayMs > 0 && !isSilent) this.#scheduler.scheduleProbe(settleDelayMs);
    // Without a local terminal, only output or input can change a settled classification.
    if (!this.#terminal && classification && settleDelayMs <= 0) return;
    const maxDelayMs = this.#watcherCount > 0 ? MIN_SILENT_INTERVAL_MS : MAX_SILENT_INTERVAL_MS;
    this.#scheduler.scheduleProbe(
      Math.min(maxDelayMs, Math.max(isSilent ? MIN_SILENT_INTERVAL_MS : MIN_PROBE_DELAY_MS, idleMs)),
    );
  }

  /** Stores a change. `readerPid` identifies a process whose wait has no timeout, so its question is still the same. */
  #setActivity(classification: Classification, readerPid?: number): void {
    const { recordWriter, maskSecrets } = this.#options, previous = this.activity;
    const { state, kind, source } = classification;
    const prompt = classification.prompt &&
      maskSecrets(classification.prompt).slice(-MAX_PROMPT_LENGTH).toWellFormed();
    let since = Math.max(Date.now(), previous.since + 1);
    if (state === previous.state && state !== "waiting") {
      if (source === previous.source || source !== "program") return;
      since = previous.since;
    } else if (state === previous.state && kind === previous.kind) {
      if (prompt === previous.prompt) return;
      if (source === "kernel" && readerPid !== undefined && readerPid === this.#readerPid) return;
      // Without a new report, a changed prompt is a later frame of the same question.
      if (source === "program" && !this.#detector.programStatus.current?.message) since = previous.since;
    }
    [this.#readerPid, this.#timeoutProbeCount] = [readerPid, 0];
    const activity = { state, kind, prompt, source, since };
    const applyActivity = (run: SupervisedRun): SupervisedRun => ({ ...run, activity, updatedAt: Date.now() });
    const isEchoDue = state === "working" && performance.now() - this.lastViewerInputTime < ECHO_PRIORITY_MS;
    if (isEchoDue) recordWriter.deferUpdate(applyActivity, ECHO_PRIORITY_MS);
    else recordWriter.update(applyActivity);
    for (const listener of this.#listeners) listener(activity);
  }
}

/** A local command on pipes has no terminal to wait on, unless it shares that of a foreground launcher. */
function classifyPipeJob({ process }: Job): Classification {
  if (!process) return UNKNOWN;
  if (readStatFields(process.pid)[0] === "T") return createClassification("suspended", "kernel");
  return Deno.stdin.isTerminal() ? UNKNOWN : createClassification("working", "kernel");
}
