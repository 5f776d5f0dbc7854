// deno-lint-ignore-file no-control-regex -- escapes are this module's subject
import { CLOSE_HYPERLINK } from "./hyperlinks.ts";
import type { InputMode } from "./key_encoding.ts";

/** DEC private modes enabled after a reset: auto-wrap and cursor visibility. */
const DEFAULT_ENABLED_MODES = [7, 25];

/** DEC private modes that affect rendering or input reporting: keys, mouse, focus, paste and notifications. */
// deno-fmt-ignore
const TRACKED_MODES = new Set([
  1, 5, 6, 7, 9, 25, 45, 66, 69, 1000, 1001, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2026, 2027, 2031, 2048, 9001,
]);

const ALTERNATE_SCREEN_MODES = [47, 1047, 1049];
const ENTER_ALTERNATE_SCREEN = "\x1b[?1049h", EXIT_ALTERNATE_SCREEN = "\x1b[?1049l";

/** Other settings: a pattern for the sequences that change one, its reset sequence, and equivalent reset forms. */
const SETTINGS: [changePattern: RegExp, reset: string, equivalentReset?: RegExp][] = [
  [/^\x1b\[[\d;]*r$/, "\x1b[r", /^\x1b\[[01]?;?r$/],
  [/^\x1b[=>]$/, "\x1b>"],
  [/^\x1b\[4[hl]$/, "\x1b[4l"],
  [/^\x1b\[\d* q$/, "\x1b[0 q", /^\x1b\[ q$/],
  [/^\x1b\[>4(;\d*)?m$/, "\x1b[>4m", /^\x1b\[>4;0?m$/],
  [/^\x1b\(.$/, "\x1b(B"],
  [/^\x1b\]8;[^;]*;[^\0-\x1f]*(?:\x07|\x1b\\)$/, CLOSE_HYPERLINK, /^\x1b\]8;[^;]*;[\x07\x1b]/],
];

const RESET_SCROLL_REGION = SETTINGS[0][1];

/** The OSC commands that set the title, the palette or the dynamic colours, and those that reset the colours. */
const APPEARANCE_COMMAND = /^\x1b\]([024]|1\d|104|11\d)(?:;([^\0-\x1f]*))?(?:\x07|\x1b\\)$/;

const PALETTE_SIZE = 256, LAST_DYNAMIC_COLOR = 19;

/** Tracks a terminal's state other than its cells, so that the state can be restored or reset. */
export class TerminalModes {
  /** Whether the alternate screen is active. */
  isAlternateScreen = false;
  /** Settings with non-default values. Maps the reset sequence to the sequence that set the value. */
  readonly #overrides = new Map<string, string>();
  /** The sequence that sets the title, or "". No sequence resets a title. */
  #titleSequence = "";
  /** Kitty keyboard flag stacks of the main and alternate screens. Index 0 is the base value. */
  #keyboardFlags: [number[], number[]] = [[0], [0]];

  /** Updates the state from the sequence `escape`. */
  applyEscape(escape: string): void {
    const [, list, state] = /^\x1b\[\?([\d;]+)([hl])$/.exec(escape) ?? [];
    if (list) return list.split(";").forEach((mode) => this.#setPrivateMode(Number(mode), state === "h"));
    const [, action, first, second] = /^\x1b\[([<=>])(\d*)(?:;(\d*))?u$/.exec(escape) ?? [];
    if (action) return this.#setKeyboardFlags(action, Number(first), Number(second));
    const [, code, body] = APPEARANCE_COMMAND.exec(escape) ?? [];
    if (code) return this.#setAppearance(Number(code), body ?? "");
    if (escape === "\x1bc") {
      // Not every terminal resets its colours.
      for (const reset of this.#overrides.keys()) if (!reset.startsWith("\x1b]1")) this.#overrides.delete(reset);
      [this.isAlternateScreen, this.#keyboardFlags] = [false, [[0], [0]]];
    }
    const [, reset, equivalentReset] = SETTINGS.find(([changePattern]) => changePattern.test(escape)) ?? [];
    if (reset) this.#setOverride(reset, equivalentReset?.test(escape) ? reset : escape);
  }

  /** Returns whether the private `mode` is enabled, or undefined if it is not tracked. */
  isEnabled(mode: number): boolean | undefined {
    if (ALTERNATE_SCREEN_MODES.includes(mode)) return this.isAlternateScreen;
    return TRACKED_MODES.has(mode)
      ? this.#overrides.has(getPrivateModeReset(mode)) !== DEFAULT_ENABLED_MODES.includes(mode)
      : undefined;
  }

  /** Returns the modes that determine how keys and pasted text are encoded. */
  getInputMode(): InputMode {
    return {
      applicationCursor: this.isEnabled(1),
      focusReporting: this.isEnabled(1004),
      bracketedPaste: this.isEnabled(2004),
      kittyFlags: this.#keyboardFlags[Number(this.isAlternateScreen)].at(-1),
      modifyOtherKeys: Number(this.#overrides.get("\x1b[>4m")?.slice(5, -1) ?? 0),
    };
  }

  /** The top and bottom rows of the scroll region, if one is set. A `bottom` of 0 means the last row. */
  get scrollRegion(): [top: number, bottom: number] | undefined {
    const rows = this.#overrides.get(RESET_SCROLL_REGION)?.slice(2, -1).split(";");
    return rows && [Number(rows[0]) || 1, Number(rows[1] ?? 0)];
  }

  /** Resets the scroll region, as a terminal does when it is resized. */
  resetScrollRegion(): void {
    this.#overrides.delete(RESET_SCROLL_REGION);
  }

  /** Returns the sequences that restore this state, split into those before and after the alternate screen switch. */
  serializeParts(): { before: string; after: string } {
    const serializeFlags = ([base, ...pushed]: number[]): string =>
      (base ? `\x1b[=${base}u` : "") + pushed.map((value) => `\x1b[>${value}u`).join("");
    return {
      before: this.#titleSequence + serializeFlags(this.#keyboardFlags[0]),
      after: [...this.#overrides.values()].join("") +
        (this.isAlternateScreen ? serializeFlags(this.#keyboardFlags[1]) : ""),
    };
  }

  /** Returns the sequences that restore this state in a reset terminal, including the alternate screen switch. */
  serializeModes(): string {
    const { before, after } = this.serializeParts();
    return before + (this.isAlternateScreen ? ENTER_ALTERNATE_SCREEN : "") + after;
  }

  /**
   * Returns the sequences that change this state to `target`, a result of {@linkcode serializeModes}. The alternate screen
   * is preserved if both states use it.
   */
  getTransitionSequence(target: string): string {
    if (target === this.serializeModes()) return "";
    const keepsAlternateScreen = this.isAlternateScreen && target.includes(ENTER_ALTERNATE_SCREEN);
    return keepsAlternateScreen
      ? this.getResetSequence().replace(EXIT_ALTERNATE_SCREEN, "") + target.replace(ENTER_ALTERNATE_SCREEN, "")
      : this.getResetSequence() + target;
  }

  /** Returns the sequences that reset this state to the defaults without clearing the main screen. */
  getResetSequence(): string {
    const serializeFlags = ([base, ...pushed]: number[]): string =>
      (pushed.length ? `\x1b[<${pushed.length}u` : "") + (base ? "\x1b[=0u" : "");
    // Resetting the scroll region moves the cursor, so the cursor is saved and restored.
    const resets = [...this.#overrides.keys()].map((reset) =>
      reset === RESET_SCROLL_REGION ? `\x1b7${reset}\x1b8` : reset
    );
    const exitSequence = this.isAlternateScreen ? serializeFlags(this.#keyboardFlags[1]) + EXIT_ALTERNATE_SCREEN : "";
    return `${exitSequence}${resets.join("")}${serializeFlags(this.#keyboardFlags[0])}\x1b[0m`;
  }

  #setOverride(reset: string, escape: string): void {
    this.#overrides.delete(reset);
    if (escape !== reset) this.#overrides.set(reset, escape);
  }

  #setAppearance(code: number, body: string): void {
    const values = body.split(";");
    const setColor = (selector: string, resetSelector: string, color = "?"): void => {
      if (color !== "?") this.#setOverride(`\x1b]${resetSelector}\x07`, `\x1b]${selector};${color}\x07`);
    };
    if (code === 0 || code === 2) this.#titleSequence = `\x1b]${code};${body}\x07`;
    else if (code === 4) {
      for (let index = 0; index < values.length; index += 2) {
        const slot = parseInt(values[index]);
        if (slot >= 0 && slot < PALETTE_SIZE) setColor(`4;${slot}`, `104;${slot}`, values[index + 1]);
      }
    } else if (code <= LAST_DYNAMIC_COLOR) {
      // Each further value sets the next dynamic colour.
      values.slice(0, LAST_DYNAMIC_COLOR + 1 - code)
        .forEach((color, index) => setColor(`${code + index}`, `${100 + code + index}`, color));
    } else if (code > 104) this.#overrides.delete(`\x1b]${code}\x07`);
    else if (body) values.forEach((slot) => this.#overrides.delete(`\x1b]104;${Number(slot)}\x07`));
    else for (const reset of this.#overrides.keys()) if (reset.startsWith("\x1b]104;")) this.#overrides.delete(reset);
  }

  #setPrivateMode(mode: number, isEnabled: boolean): void {
    if (ALTERNATE_SCREEN_MODES.includes(mode)) this.isAlternateScreen = isEnabled;
    else if (TRACKED_MODES.has(mode)) {
      this.#setOverride(getPrivateModeReset(mode), `\x1b[?${mode}${isEnabled ? "h" : "l"}`);
    }
  }

  #setKeyboardFlags(action: string, value: number, operation: number): void {
    const stack = this.#keyboardFlags[Number(this.isAlternateScreen)], top = stack.length - 1;
    // Terminals also limit the stack depth by evicting the oldest entry.
    if (action === ">" && stack.push(value) > 16) stack.splice(1, 1);
    if (action === "<") stack.length = Math.max(1, stack.length - (value || 1));
    if (action === "=") {
      stack[top] = operation === 2 ? stack[top] | value : operation === 3 ? stack[top] & ~value : value;
    }
  }
}

function getPrivateModeReset(mode: number): string {
  return `\x1b[?${mode}${DEFAULT_ENABLED_MODES.includes(mode) ? "h" : "l"}`;
}
