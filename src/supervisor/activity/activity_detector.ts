import type { TerminalSize } from "../../model/run.ts";
import { IS_LINUX } from "../../os/platform.ts";
import type { TerminalModes } from "../../terminal/terminal_modes.ts";
import { type Classification, classifyActivity, createClassification, type Evidence } from "./classify_activity.ts";
import { type KernelState, probeKernel } from "./kernel_probe.ts";
import type { LocalTerminal } from "./local_terminal.ts";
import { ProgramStatus } from "./program_status.ts";
import type { Screen, ScreenReader } from "./screen_reader.ts";

/** How long the screen and the CPU must be idle where that is the evidence. It exceeds a clock's tick of a second. */
export const SETTLE_MS = 1200;

/** The time that a container engine takes to relay output. */
const RELAY_DELAY_MS = 50;

/** The share of a core above which a run is busy, over a sample that spans many clock ticks. */
const BUSY_CPU_SHARE = 0.15, CPU_SAMPLE_MS = 300;

/** The private modes that only affect input: application cursor keys, mouse reports and bracketed paste. */
const INPUT_MODES = [1, 1000, 1002, 1003, 2004];

const CURSOR_VISIBLE_MODE = 25;

/** The state of a run at the time of an observation. */
export interface RunOutputState {
  terminal?: LocalTerminal;
  size: TerminalSize | null;
  modes?: TerminalModes;
  /** The end of the log. */
  offset: number;
  lastOutputTime: number;
}

/** The result of {@linkcode ActivityDetector.observeRun}. */
export interface Observation {
  /** Undefined if the run was between two states, so that the last classification stands. */
  classification?: Classification;
  kernel?: KernelState;
}

/** Gathers the evidence for a run's activity, and keeps the history that it depends on. Times are monotonic. */
export class ActivityDetector {
  readonly programStatus: ProgramStatus = new ProgramStatus();
  hasNotification = false;
  /** The last time at which input was written, the screen's text changed or the CPU was busy. */
  lastChangeTime: number = performance.now();
  readonly #screenReader: ScreenReader;
  readonly #pattern?: RegExp;
  /** The log offset at the last input, until the pattern has stopped matching. */
  #answeredOffset = 0;
  #inputOffset = 0;
  /** There has been input, and no question since. */
  #isReplyPending = false;
  /** The time and log offset of the first observation of a wait behind a relay. */
  #relayedWait?: { time: number; offset: number };
  #screenText = "";
  #previousPrompt?: string;
  #cpuSample = { time: 0, cpuMs: 0 };
  #reporterPid?: number;
  /** When a program that has reported nothing else reported `idle`. */
  #firstIdleTime?: number;
  #question?: { screenText: string; lastSeenTime?: number };

  constructor(screenReader: ScreenReader, pattern: RegExp | undefined) {
    this.#screenReader = screenReader;
    this.#pattern = pattern;
  }

  /** Records that input was written when the log ended at `offset`. */
  recordInput(offset: number): void {
    this.programStatus.markStale();
    [this.#answeredOffset, this.lastChangeTime, this.hasNotification] = [offset, performance.now(), false];
    [this.#inputOffset, this.#question, this.#relayedWait, this.#isReplyPending] = [offset, undefined, undefined, true];
  }

  /** Observes the run. */
  observeRun({ terminal, size, modes, offset, lastOutputTime }: RunOutputState): Observation {
    const now = performance.now();
    using inputQueue = terminal?.openInputQueue();
    // The order matters: a thread that is blocked after the input was read has finished handling it.
    const hasUnreadInput = inputQueue?.hasUnreadInput;
    const mode = inputQueue?.readLineDiscipline();
    const kernel = terminal && IS_LINUX ? probeKernel(terminal, mode) : undefined;
    if (kernel) this.#trackProcesses(kernel, now);
    const getScreen = (): Screen => {
      const screen = this.#screenReader.readScreen(offset, size);
      if (screen.text !== this.#screenText) this.lastChangeTime = Math.max(this.lastChangeTime, lastOutputTime);
      this.#screenText = screen.text;
      return screen;
    };
    const classification = classifyActivity({
      kernel,
      mode,
      report: this.programStatus.current,
      isStartingUp: now - (this.#firstIdleTime ?? -Infinity) < SETTLE_MS,
      patternMatch: this.#pattern && this.#matchPattern(this.#pattern, getScreen()),
      getScreen,
      isSettled: () => getScreen().text === this.#question?.screenText || now - this.lastChangeTime >= SETTLE_MS,
      isCursorVisible: modes?.isEnabled(CURSOR_VISIBLE_MODE) ?? true,
      hasInputModes: INPUT_MODES.some((mode) => modes?.isEnabled(mode)),
      hasNotification: this.hasNotification,
      previousPrompt: this.#previousPrompt,
      inputOffset: this.#inputOffset,
      isReply: this.#isReplyPending,
    });
    if (classification.state !== "waiting") {
      // A program that redraws its prompt, or polls for keys, runs briefly while its question stays open.
      const question = this.#question;
      const isTransient = question && classification.source !== "program" && kernel?.isRunning &&
        getScreen().text === question.screenText && now - (question.lastSeenTime ??= now) < SETTLE_MS;
      if (isTransient) return { kernel };
      this.#question = this.#relayedWait = undefined;
      return { classification, kernel };
    }
    // Input that was typed ahead does not answer a question that a program or the user's pattern declares.
    const isDeclared = classification.source === "program" || classification.source === "pattern";
    if (hasUnreadInput && (!isDeclared || kernel?.reader || now - this.lastChangeTime < SETTLE_MS)) {
      return { classification: createClassification("working", "kernel"), kernel };
    }
    // A scan is not atomic: a filter such as `tee` may have received the prompt after it was inspected.
    if (classification.source === "kernel" && !this.#question && kernel!.pids.length > 1) {
      const { reader, isRunning } = probeKernel(terminal!, mode) ?? {};
      if (isRunning || !reader) return { kernel };
    }
    if (terminal?.hasUnreadOutput()) return { kernel };
    if (terminal?.isRelayed && !isDeclared && !this.#hasRelayDrained(offset, now)) return { kernel };
    const { text, textBeforeCursor } = getScreen();
    [this.#question, this.#isReplyPending] = [{ screenText: text }, false];
    if (!this.#previousPrompt || !textBeforeCursor.startsWith(this.#previousPrompt)) {
      this.#previousPrompt = textBeforeCursor;
    }
    return { classification, kernel };
  }

  /** Returns whether a relay has had the time to deliver the last input, and the output that preceded a wait. */
  #hasRelayDrained(offset: number, now: number): boolean {
    if (this.#relayedWait?.offset !== offset) this.#relayedWait = { time: now, offset };
    const hasInputArrived = !this.#isReplyPending || offset > this.#inputOffset;
    return now - this.#relayedWait.time >= (hasInputArrived ? RELAY_DELAY_MS : SETTLE_MS);
  }

  /** Samples the CPU time, and discards the reports of a program that has left the foreground. */
  #trackProcesses({ cpuMs, pids, reader }: KernelState, now: number): void {
    const elapsedMs = now - this.#cpuSample.time;
    if (elapsedMs >= CPU_SAMPLE_MS) {
      const isBusy = this.#cpuSample.time > 0 && cpuMs - this.#cpuSample.cpuMs > BUSY_CPU_SHARE * elapsedMs;
      // The work may have ended early in the sample, as a program's start-up does.
      const busyUntil = Math.min(now, this.#cpuSample.time + (cpuMs - this.#cpuSample.cpuMs) / BUSY_CPU_SHARE / 2);
      if (isBusy) this.lastChangeTime = Math.max(this.lastChangeTime, busyUntil);
      this.#cpuSample = { time: now, cpuMs };
    }
    if (this.#reporterPid !== undefined && !pids.includes(this.#reporterPid)) this.programStatus.clearRecords();
    const report = this.programStatus.current;
    // The sender is not known. A `working` report must not outlive it, so that guess is the innermost process.
    this.#reporterPid = report && (this.#reporterPid ?? reader?.pid ?? pids.at(report.state === "working" ? -1 : 0));
  }

  /** Records that `programStatus` has received a report, whose sender the next observation identifies. */
  recordReport(): void {
    const state = this.programStatus.current?.state;
    this.#reporterPid = undefined;
    if (state === "idle") this.#firstIdleTime ??= this.lastChangeTime = performance.now();
    else this.#firstIdleTime = state && state !== "prompt" ? -Infinity : undefined;
  }

  #matchPattern(pattern: RegExp, { lines, text }: Screen): Evidence["patternMatch"] {
    const newText = lines.filter(({ offset }) => offset >= this.#answeredOffset).map(({ text }) => text).join("\n");
    const newMatch = pattern.exec(newText), match = newMatch ?? (newText === text ? null : pattern.exec(text));
    if (!match) return void (this.#answeredOffset = 0);
    const start = match.input.slice(0, match.index).lastIndexOf("\n") + 1;
    const end = match.input.indexOf("\n", match.index + match[0].length);
    return { text: match.input.slice(start, end === -1 ? undefined : end).trim(), isStale: !newMatch };
  }
}
