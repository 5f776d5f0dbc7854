/**
 * Typographic cues of a prompt. They apply to any program, and only support other evidence.
 *
 * @module
 */
import type { Screen } from "./screen_reader.ts";

/** The most lines that a question and its choices occupy. */
const MAX_QUESTION_LINES = 16;

/** Only this much of a line is matched, which bounds the cost of the patterns. */
const MAX_MATCHED_LENGTH = 300;

/** A prompt's last character, or a closing bracket and a space as in `(gdb) `. A percentage is progress. */
const PROMPT_ENDING = /(?:[?？:：>$#»›❯➜λ]|(?<![\d ])%|^%|\D %) *$|[\])] +$|[?？] *[[(].*[\])] *$/;

const QUESTION_MARK = /[?？](\s|$)/;

/** The marker of a selected choice or of an input field, optionally inside a border. */
const SELECTION_MARKER = /^[\s│┃|]*[❯›>▸▶→◉●◆◻◼◯○](\s|$)/;

/** A pointer at a choice, an unselected choice, or a sentence that asks. A filled circle alone may be a bullet. */
const EXPLICIT_CHOICE = /^[\s│┃|]*[❯›>▸▶→◆] *[^\s│┃|]|(^|\s)[◯○◻] \S|[\p{L}\d)'"`][?？](\s|$)|^\? \p{Lu}/u;

/** A status line such as `Installing...` or `Thinking… (3s)`. */
const PROGRESS_ENDING = /\p{L} ?(\.\.\.|…)( *\(.*\))?[\s│┃|]*$/u;

/** The marker of an open or answered question, whose separator may be an ellipsis, as in `? Colour …`. */
const QUESTION_PREFIX = /^[?✔✓√] /;

/** The spaces and the sides of a box around a line. */
const BORDER = /^[\s│┃]+|(?<![\s│┃])[\s│┃]+$/g;

function getLastLines({ lines }: Screen): string[] {
  const end = lines.findLastIndex(({ text }) => text.trim()) + 1;
  return lines.slice(Math.max(0, end - MAX_QUESTION_LINES), end).map(({ text }) => text.trimEnd());
}

/** Returns the cues on `screen`. */
export function findPromptCues(screen: Screen) {
  const lines = getLastLines(screen).map((line) => line.slice(-MAX_MATCHED_LENGTH));
  return {
    /** The text before the cursor ends as a prompt does. */
    hasPromptAtCursor: PROMPT_ENDING.test(screen.textBeforeCursor.slice(-MAX_MATCHED_LENGTH)),
    /** The text before the cursor starts with a word, unlike an input field that stays on the screen during work. */
    hasLabelAtCursor: /^\p{L}/u.test(screen.textBeforeCursor),
    /** The text before the cursor may as well introduce a result, as `Uploading: ` does. */
    hasColonAtCursor: /^[^?？[(]*[:：] *$/.test(screen.textBeforeCursor.slice(-MAX_MATCHED_LENGTH)),
    endsWithQuestion: /[?？:：]$/.test(lines.at(-1) ?? ""),
    hasMenu: lines.some((line) => QUESTION_MARK.test(line) || SELECTION_MARKER.test(line)),
    /** Excludes what is also shown during work: a bullet, an empty input field, and a hint such as `? for help`. */
    hasExplicitMenu: lines.some((line) => EXPLICIT_CHOICE.test(line)),
    hasProgress: lines.some((line) =>
      PROGRESS_ENDING.test(line) && !SELECTION_MARKER.test(line) && !QUESTION_PREFIX.test(line)
    ),
  };
}

/** The state of a terminal at a question. */
export interface PromptContext {
  isLineInput: boolean;
  isCursorVisible: boolean;
  /** The log offset of the last input, which answered any earlier question above the prompt. */
  inputOffset: number;
}

/** Returns the question on `screen`: the prompt's line, or a question with the choices below it. */
export function extractPrompt(screen: Screen, { isLineInput, isCursorVisible, inputOffset }: PromptContext): string {
  let lines = getLastLines(screen);
  const cursorText = isCursorVisible ? screen.textBeforeCursor.trimEnd() : "";
  const cursorIndex = cursorText ? lines.findLastIndex((line) => line.startsWith(cursorText)) : -1;
  // The lines below an input field are hints.
  if (cursorIndex !== -1 && !SELECTION_MARKER.test(lines[cursorIndex + 1] ?? "")) {
    lines = lines.slice(0, cursorIndex + 1);
  }
  const lastLine = lines.at(-1) ?? "", endsWithPrompt = isLineInput || cursorIndex === lines.length - 1;
  if (endsWithPrompt && (/\p{L}/u.test(lastLine) || screen.isFullScreen)) return lastLine.trim();
  const isAnswered = (line: string): boolean =>
    endsWithPrompt && !screen.lines.some(({ text, offset }) => offset >= inputOffset && text.trimEnd() === line);
  let start = lines.findLastIndex((line) => QUESTION_MARK.test(line) && !isAnswered(line));
  if (start === -1 && screen.isFullScreen) {
    // The last line of an editor is a ruler or a list of keys. The first one identifies the document.
    return (screen.lines.find(({ text }) => /\p{L}/u.test(text))?.text ?? lastLine).replace(BORDER, "");
  }
  if (start === -1) start = endsWithPrompt ? -1 : lines.lastIndexOf("") + 1;
  return lines.slice(start).filter((line) => line).join("\n").trim();
}
