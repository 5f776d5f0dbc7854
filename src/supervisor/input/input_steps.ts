import type { TypedInput } from "../../model/typed_input.ts";
import { encodeKey, type InputMode, parseKey } from "../../terminal/key_encoding.ts";

/** Input that the program must receive in a read of its own. It is encoded only then, as the mode may have changed. */
export interface InputStep {
  encodeInput(mode: InputMode): string;
  /** Returns the delay that must follow this step if there is another. */
  getPauseMs?(mode: InputMode): number;
}

const PASTE_START = "\x1b[200~", PASTE_END = "\x1b[201~";

/** Longer than the usual wait for the rest of an escape sequence, after which Escape counts as a key. */
const ESCAPE_PAUSE_MS = 120;

/** Full-featured text interfaces take an Enter that closely follows a burst of characters for part of a paste. */
const BURST_PAUSE_MS = 150;

function createTextStep(text: string): InputStep {
  return {
    encodeInput: ({ bracketedPaste }) =>
      bracketedPaste && text.includes("\n") && !text.includes("\x1b")
        ? PASTE_START + text.replaceAll("\n", "\r") + PASTE_END
        : text,
    getPauseMs: ({ kittyFlags, focusReporting }) =>
      text.length > 1 && (kittyFlags || focusReporting) ? BURST_PAUSE_MS : 0,
  };
}

function createKeyStep(name: string): InputStep {
  const key = parseKey(name);
  return {
    encodeInput: (mode) => encodeKey(key, mode),
    getPauseMs: (mode) => encodeKey(key, mode) === "\x1b" ? ESCAPE_PAUSE_MS : 0,
  };
}

/**
 * Divides `input` into steps for a terminal. Multi-line text is one paste, unless it has escapes, which are keys.
 *
 * @throws {RunwatchError} `usage`, for an unknown key.
 */
export function planTerminalInput({ text = "", keys = [], appendEnter = keys.length === 0 }: TypedInput): InputStep[] {
  const lines = text.replaceAll("\r\n", "\n"), body = lines.replace(/\n$/, "");
  return [
    ...body ? [createTextStep(body)] : [],
    ...body === lines ? [] : [{ encodeInput: () => "\n" }],
    ...[...appendEnter ? ["enter"] : [], ...keys].map(createKeyStep),
  ];
}

/** Encodes `input` as one write with no regard to terminal modes. `enter` is the text of the Enter key. */
export function encodePlainInput(
  { text = "", keys = [], appendEnter = keys.length === 0 }: TypedInput,
  enter: string,
): string {
  return text + (appendEnter ? enter : "") +
    keys.map((name) => encodeKey(parseKey(name)).replace("\r", enter)).join("");
}
