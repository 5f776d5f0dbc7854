import { RunwatchError } from "../model/errors.ts";

/** The terminal modes that determine how keys and pasted text are encoded. */
export interface InputMode {
  /** DECCKM: the arrow keys, Home and End use SS3. */
  applicationCursor?: boolean;
  /** The flags of the kitty keyboard protocol. */
  kittyFlags?: number;
  /** The level of xterm's `modifyOtherKeys`. */
  modifyOtherKeys?: number;
  bracketedPaste?: boolean;
  focusReporting?: boolean;
}

/** A key with its modifiers. `name` is a lowercase name from the tables below, or one character. */
export interface Key {
  name: string;
  /** A sum of the modifier bits: 1 for Shift, 2 for Alt and 4 for Ctrl. */
  modifiers: number;
}

const SHIFT = 1, ALT = 2, CTRL = 4;

/** The kitty flags that disambiguate Escape and modified keys, and that report every key as an escape. */
const KITTY_DISAMBIGUATE = 1, KITTY_ALL_KEYS = 8;

const MODIFIERS = new Map(
  Object.entries({
    shift: SHIFT,
    s: SHIFT,
    alt: ALT,
    meta: ALT,
    option: ALT,
    m: ALT,
    ctrl: CTRL,
    control: CTRL,
    c: CTRL,
  }),
);

const ALIASES = new Map(Object.entries({
  return: "enter",
  cr: "enter",
  esc: "escape",
  bs: "backspace",
  bspace: "backspace",
  del: "delete",
  ins: "insert",
  pgup: "pageup",
  pgdn: "pagedown",
  pgdown: "pagedown",
}));

/** The keys that send one character. */
const CHARACTER_KEYS = new Map(
  Object.entries({ enter: "\r", tab: "\t", escape: "\x1b", backspace: "\x7f", space: " " }),
);

/** The other keys: the final byte of their sequence, or the number before `~`. */
const FUNCTION_KEYS = new Map<string, string | number>(Object.entries({
  up: "A",
  down: "B",
  right: "C",
  left: "D",
  home: "H",
  end: "F",
  insert: 2,
  delete: 3,
  pageup: 5,
  pagedown: 6,
  f1: "P",
  f2: "Q",
  f3: "R",
  f4: "S",
  f5: 15,
  f6: 17,
  f7: 18,
  f8: 19,
  f9: 20,
  f10: 21,
  f11: 23,
  f12: 24,
}));

/**
 * Parses a key such as `Enter`, `F5`, `y`, `ctrl-c`, `Ctrl+C`, `C-c`, `^C` or `shift-tab`.
 *
 * @throws {RunwatchError} `usage`, for an unknown key.
 */
export function parseKey(text: string): Key {
  let remainder = (text.trim() || text).replace(/^\^(?=.)/, "ctrl-"), modifiers = 0;
  for (let match; (match = /^(\w+) ?[-+] ?(.+)$/.exec(remainder)) && MODIFIERS.has(match[1].toLowerCase());) {
    [modifiers, remainder] = [modifiers | MODIFIERS.get(match[1].toLowerCase())!, match[2]];
  }
  // The letter in `Ctrl-C` is conventionally uppercase, without Shift.
  if (/^\P{C}$/u.test(remainder)) return { name: modifiers & CTRL ? remainder.toLowerCase() : remainder, modifiers };
  const spelling = remainder.toLowerCase().replace(/[-_ ]|arrow/g, ""), name = ALIASES.get(spelling) ?? spelling;
  if (CHARACTER_KEYS.has(name) || FUNCTION_KEYS.has(name)) return { name, modifiers };
  throw new RunwatchError(
    "usage",
    `"${text}" is not a key; use a character or a name such as Enter, Escape, Tab, Up or F5, with ctrl-, alt- or shift-.`,
  );
}

/** Returns the text that a terminal in `mode` sends for `key`. */
export function encodeKey({ name, modifiers }: Key, mode: InputMode = {}): string {
  const kittyFlags = (mode.kittyFlags ?? 0) & (KITTY_DISAMBIGUATE | KITTY_ALL_KEYS);
  const modifierParameter = modifiers ? `;${modifiers + 1}` : "";
  // In the kitty protocol, `CSI R` would be taken for a cursor position report.
  const functionCode = kittyFlags && name === "f3" ? 13 : FUNCTION_KEYS.get(name);
  if (typeof functionCode === "number") return `\x1b[${functionCode}${modifierParameter}~`;
  if (functionCode) {
    if (modifiers) return `\x1b[1${modifierParameter}${functionCode}`;
    return `\x1b${!kittyFlags && (functionCode >= "P" || mode.applicationCursor) ? "O" : "["}${functionCode}`;
  }
  const character = CHARACTER_KEYS.get(name) ?? name, codePoint = character.codePointAt(0)!;
  const isControlKey = codePoint < 0x20 || codePoint === 0x7f;
  const isModified = (isControlKey ? modifiers : modifiers & ~SHIFT) !== 0;
  if (kittyFlags && (isModified || name === "escape" || (isControlKey && kittyFlags & KITTY_ALL_KEYS))) {
    return `\x1b[${codePoint}${modifierParameter}u`;
  }
  if (name === "tab" && modifiers === SHIFT) return "\x1b[Z";
  if (isModified && mode.modifyOtherKeys === 2) return `\x1b[27${modifierParameter};${codePoint}~`;
  const text = modifiers & CTRL ? applyControl(character) : modifiers & SHIFT ? character.toUpperCase() : character;
  return modifiers & ALT ? `\x1b${text}` : text;
}

/** Returns the control character for Ctrl with `character`, or `character` if there is none. */
function applyControl(character: string): string {
  if (/[ @-~]/.test(character)) return String.fromCharCode(character.charCodeAt(0) & 0x1f);
  return { "?": "\x7f", "/": "\x1f", "\x7f": "\b" }[character] ?? character;
}
