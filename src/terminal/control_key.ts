// deno-lint-ignore-file no-control-regex -- keys are this module's subject
import { RunwatchError } from "../model/errors.ts";

/** The character of a Ctrl key combination, such as `\` or `q`. */
export type ControlKey = string;

/** The default of `--detach-key`. */
export const DEFAULT_DETACH_KEY: ControlKey = "\\";

/** Matches a key press in the kitty protocol, xterm's modifyOtherKeys or win32-input-mode, or any control byte. */
const KEY_SEQUENCE =
  /\x1b\[(?:(\d+)[\d:]*;(\d+)(?::[12])?(?:;[\d:]*)?u|27;(\d+);(\d+)~|\d*;\d*;(\d+);1;\d*;\d*_)|[\0-\x1f]/g;

/** The kitty protocol's modifier bits for Caps Lock and Num Lock, and for Ctrl. */
const LOCK_MODIFIERS = 64 | 128, CTRL_MODIFIER = 4;

const latin1 = new TextDecoder("latin1");

/** Parses a key written as `ctrl-q`, `Ctrl+Q`, `C-q` or `^Q`. */
export function parseDetachKey(text: string): ControlKey {
  const key = /^(?:ctrl[-+]|control[-+]|c-|\^)([a-z@\\\]^_])$/.exec(text.trim().toLowerCase())?.[1];
  if (key) return key;
  throw new RunwatchError(
    "usage",
    `Invalid detach key "${text}": expected a Ctrl combination such as ctrl-q or ctrl-].`,
  );
}

/** Formats `key` for display, such as `Ctrl-Q`. */
export function formatControlKey(key: ControlKey): string {
  return `Ctrl-${key.toUpperCase()}`;
}

/** Returns the index in `input` of the first press of one of `keys`, in any encoding, or -1. */
export function findControlKey(input: Uint8Array, keys: readonly ControlKey[]): number {
  // Most input is one printable character, whose echo is waited for.
  if (input.length === 1 && input[0] >= 0x20) return -1;
  const codes = keys.map((key) => key.charCodeAt(0));
  for (const match of latin1.decode(input).matchAll(KEY_SEQUENCE)) {
    const [sequence, kittyCode, kittyModifiers, xtermModifiers, xtermCode, windowsByte] = match;
    const modifiers = kittyModifiers ?? xtermModifiers;
    const isMatch = modifiers === undefined
      ? codes.some((code) => (code & 31) === (windowsByte ? Number(windowsByte) : sequence.charCodeAt(0)))
      : (Number(modifiers) - 1 & ~LOCK_MODIFIERS) === CTRL_MODIFIER && codes.includes(Number(kittyCode ?? xtermCode));
    if (isMatch) return match.index;
  }
  return -1;
}
