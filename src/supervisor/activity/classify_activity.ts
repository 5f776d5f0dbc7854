/**
 * Decides a run's activity from one observation. `docs/activity.md` describes the rules.
 *
 * @module
 */
import type { Activity } from "../../model/activity.ts";
import type { LineDiscipline } from "../../os/pty_input.ts";
import type { KernelState } from "./kernel_probe.ts";
import type { StatusRecord } from "./program_status.ts";
import { extractPrompt, findPromptCues } from "./prompt_text.ts";
import type { Screen } from "./screen_reader.ts";

/** One observation of a run whose input has all been read and whose output is all in the log. */
export interface Evidence {
  /** Undefined where the kernel cannot be asked. */
  kernel?: KernelState;
  /** Undefined if the command's terminal is not local. */
  mode?: LineDiscipline;
  report?: StatusRecord;
  /** The program's first report was `idle`, and is more recent than the settle time. */
  isStartingUp: boolean;
  /** The match of `--waiting-on`. A stale one was on the screen before the last input. */
  patternMatch?: { text: string; isStale: boolean };
  /** Renders the screen, which most observations do not need. */
  getScreen(): Screen;
  /** Returns whether the screen's text has not changed, and the CPU has been idle, for the settle time. */
  isSettled(): boolean;
  isCursorVisible: boolean;
  /** The program has enabled a mode that only affects input, such as bracketed paste. */
  hasInputModes: boolean;
  /** The program sent a desktop notification after the last input. */
  hasNotification: boolean;
  /** The text before the cursor at the last question. */
  previousPrompt?: string;
  /** The end of the log at the last input. */
  inputOffset: number;
  /** There has been no question since the last input. */
  isReply: boolean;
}

/** An activity without its time. `prompt` is not masked. */
export type Classification = Omit<Activity, "since">;

/** A reply of this many lines may have scrolled its prompt off the screen. */
const MIN_SCROLLED_LINES = 20;

/** The activity of a run about which too little is known. */
export const UNKNOWN: Classification = { state: "unknown", kind: null, prompt: null, source: null };

/** Returns the classification of a `state` other than `waiting`. */
export function createClassification(state: "working" | "suspended", source: Activity["source"]): Classification {
  return { state, kind: null, prompt: null, source };
}

function createWaitingClassification(evidence: Evidence, source: Activity["source"]): Classification {
  const { mode, getScreen, isCursorVisible, inputOffset } = evidence, isLineInput = mode?.isCanonical ?? false;
  const kind = mode?.isCanonical && !mode.echoes ? "auth" : "prompt";
  return {
    state: "waiting",
    kind,
    prompt: extractPrompt(getScreen(), { isLineInput, isCursorVisible, inputOffset }),
    source,
  };
}

/** Returns the activity that `evidence` shows, from the most trusted source that has an answer. */
export function classifyActivity(evidence: Evidence): Classification {
  const { kernel, report, patternMatch } = evidence;
  if (kernel?.isSuspended) return createClassification("suspended", "kernel");
  const mayHaveReader = !kernel || kernel.isIncomplete || kernel.reader !== undefined;
  const isBlocked = kernel !== undefined && isBlockedOnTerminal(kernel);
  // Input that the program consumed without a visible result, such as an arrow key, leaves its question open.
  const isStillOpen = (): boolean => mayHaveReader && !isBlocked && evidence.isSettled();
  if (patternMatch && (!patternMatch.isStale || isStillOpen())) {
    return { ...createWaitingClassification(evidence, "pattern"), prompt: patternMatch.text };
  }
  // An agent reports `idle` before it starts on the task in its arguments, which another of its threads is preparing.
  const mayHaveTask = evidence.isStartingUp && !isBlocked && (!kernel || kernel.threadCount > kernel.pids.length);
  if (report?.state === "working" || (report && mayHaveTask)) return createClassification("working", "program");
  if (report) {
    // A program that has finished a task, or a shell that has printed its prompt, may continue without input.
    const requiresReader = report.state !== "blocked" && report.state !== "idle";
    if (report.isStale ? isStillOpen() : !requiresReader || mayHaveReader) {
      const waiting = createWaitingClassification(evidence, "program");
      return { ...waiting, kind: report.kind ?? waiting.kind, prompt: report.message ?? waiting.prompt };
    }
  }
  if (isBlocked) return createWaitingClassification(evidence, "kernel");
  if (!mayHaveReader) return createClassification("working", "kernel");
  return kernel?.reader ? classifyReader(evidence, kernel) : classifyScreen(evidence);
}

/** Returns whether nothing but input can make the foreground processes continue. */
function isBlockedOnTerminal({ reader, isRunning, hasOtherTimer }: KernelState): boolean {
  return !!reader && reader.isExclusive && reader.isMainThread && reader.timeoutMs === Infinity && !isRunning &&
    !hasOtherTimer;
}

/** Classifies a program that would accept input, but that a timer, a socket or another thread may also wake. */
function classifyReader(evidence: Evidence, kernel: KernelState): Classification {
  const { mode, isCursorVisible } = evidence, reader = kernel.reader!;
  if (kernel.isRunning && !evidence.isSettled()) return createClassification("working", "kernel");
  const screen = evidence.getScreen(), cues = findPromptCues(screen), isRaw = !mode?.isCanonical;
  const hasPrompt = isCursorVisible && cues.hasPromptAtCursor;
  const hasTimer = reader.timeoutMs < Infinity || kernel.hasOtherTimer;
  if (hasPrompt && isRaw && screen.isCursorOnLastLine) {
    if (!cues.hasProgress && hasRepeatedPrompt(evidence, screen)) {
      return createWaitingClassification(evidence, "screen");
    }
    if (!hasTimer && !kernel.inspectWakeSources().hasAny) return createWaitingClassification(evidence, "kernel");
  }
  if (!evidence.isSettled()) return createClassification("working", "screen");
  const { hasAny: hasWakeSource, isServer } = kernel.inspectWakeSources();
  const isInRead = reader.isExclusive && reader.timeoutMs === Infinity;
  if (isInRead && reader.isMainThread && !isServer) return createWaitingClassification(evidence, "kernel");
  // An event loop accepts keys for as long as its line editor is open, including while it waits for a subprocess.
  const mayBeStatus = kernel.hasReaderChild && cues.hasColonAtCursor && !screen.hasPlacedCursor;
  if (mayBeStatus && !isInRead && (isRaw || mode?.echoes)) return UNKNOWN;
  if (hasPrompt && screen.isCursorOnLastLine) return createWaitingClassification(evidence, "screen");
  if (reader.relaysToRead && !isServer) return createWaitingClassification(evidence, "kernel");
  if (isServer) return createClassification("working", "kernel");
  if (!isRaw) {
    return !mode?.echoes || (isInRead && cues.endsWithQuestion)
      ? createWaitingClassification(evidence, "screen")
      : UNKNOWN;
  }
  if (!hasTimer && !hasWakeSource) return createWaitingClassification(evidence, "screen");
  return hasInputField(evidence, screen, hasWakeSource) ? createWaitingClassification(evidence, "screen") : UNKNOWN;
}

/**
 * Returns whether the program has printed its prompt again below its reply, as a REPL does. An input field that is
 * redrawn under a status line does not leave the answered prompt above it.
 */
function hasRepeatedPrompt({ isReply, previousPrompt, inputOffset }: Evidence, screen: Screen): boolean {
  // A prompt may have a counter, as in `In [2]: `.
  const removeNumbers = (text: string): string => text.replace(/\d+/g, "");
  if (!isReply || previousPrompt === undefined) return false;
  if (removeNumbers(screen.textBeforeCursor) !== removeNumbers(previousPrompt)) return false;
  const answeredLine = screen.lines.findLast(({ offset }) => offset < inputOffset);
  if (!answeredLine) return screen.lines.length >= MIN_SCROLLED_LINES;
  return answeredLine !== screen.lines.at(-1) && answeredLine.text.startsWith(previousPrompt.trimEnd());
}

/** Classifies a program whose threads cannot be inspected. */
function classifyScreen(evidence: Evidence): Classification {
  const { mode } = evidence;
  if (!evidence.isSettled()) return createClassification("working", "screen");
  const screen = evidence.getScreen();
  const hasPrompt = evidence.isCursorVisible && findPromptCues(screen).hasPromptAtCursor;
  if (mode?.isCanonical && !mode.echoes && hasPrompt) return createWaitingClassification(evidence, "screen");
  const readsKeys = mode ? !mode.isCanonical : evidence.hasInputModes;
  const isWaiting = readsKeys
    ? hasPrompt || hasInputField(evidence, screen, true)
    : hasPrompt && requestsAttention(evidence);
  return isWaiting ? createWaitingClassification(evidence, "screen") : UNKNOWN;
}

function requestsAttention({ hasNotification, getScreen }: Evidence): boolean {
  return hasNotification || getScreen().hasBell;
}

/**
 * Returns whether the settled `screen` of a program that reads keys shows an editor, a menu or an input field. With
 * `mayAwaitWork`, the program may be waiting for a subprocess or a socket instead, so the cue must be explicit.
 */
function hasInputField(evidence: Evidence, screen: Screen, mayAwaitWork: boolean): boolean {
  const cues = findPromptCues(screen), { isCursorVisible, previousPrompt } = evidence;
  const hasMenu = mayAwaitWork ? cues.hasExplicitMenu : cues.hasMenu;
  if (isCursorVisible && screen.isFullScreen) return true;
  if (cues.hasProgress) return false;
  // A toolbar may be below the prompt.
  if (isCursorVisible && cues.hasPromptAtCursor && cues.hasLabelAtCursor) return true;
  const isEditingLine = !!previousPrompt && screen.textBeforeCursor.startsWith(previousPrompt);
  const isDrawnByProgram = !isCursorVisible || !screen.isCursorOnLastLine || screen.textBeforeCursor !== "";
  return isEditingLine || (isDrawnByProgram && (hasMenu || requestsAttention(evidence)));
}
