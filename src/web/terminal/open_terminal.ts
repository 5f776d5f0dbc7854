import { WebLinksAddon } from "@xterm/addon-web-links";
import { type IParser, Terminal } from "@xterm/xterm";
import { limitRepeatCounts } from "../../terminal/repeat_limit.ts";
import { useCharacterWidths } from "../../terminal/unicode_provider.ts";
import { createElement } from "../dom.ts";
import { ANSI_COLORS, MIN_CONTRAST_RATIO } from "../palette.ts";
import { avoidInlineStyles } from "./avoid_inline_styles.ts";

/** DEC private modes that enable mouse reports, which would prevent text selection, and focus reports. */
const REPORTING_MODES: unknown[] = [9, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016];

/** Discards the queries that xterm.js would answer. The run's supervisor answers them, and a viewer must not. */
function ignoreQueries(parser: IParser): void {
  for (const prefix of [undefined, "?", ">"]) {
    for (const final of "cn") parser.registerCsiHandler({ prefix, final }, () => true);
    parser.registerCsiHandler({ prefix, intermediates: "$", final: "p" }, () => true);
  }
  parser.registerCsiHandler({ prefix: ">", final: "q" }, () => true);
  parser.registerDcsHandler({ intermediates: "$", final: "q" }, () => true);
  for (const colorCommand of [4, 10, 11, 12]) parser.registerOscHandler(colorCommand, () => true);
}

/**
 * Opens a terminal that ignores queries, has no clipboard access, and opens only http(s) links. The caller must insert
 * `screen` into `root`.
 */
export function openTerminal(root: ShadowRoot): { terminal: Terminal; screen: HTMLElement } {
  const screen = createElement("div.screen");
  const linkHandler = {
    activate: (_: MouseEvent, url: string) => {
      if (/^https?:\/\//i.test(url)) globalThis.open(url, "_blank", "noopener,noreferrer");
    },
    // The text of an OSC 8 hyperlink can differ from its URL.
    hover: (_: MouseEvent, url: string) => screen.title = url,
    leave: () => screen.title = "",
  };
  const terminal = new Terminal({
    allowProposedApi: true,
    lineHeight: 1.2,
    minimumContrastRatio: MIN_CONTRAST_RATIO,
    linkHandler,
    logLevel: "off",
  });
  terminal.loadAddon(new WebLinksAddon(linkHandler.activate, linkHandler));
  useCharacterWidths(terminal);
  limitRepeatCounts(terminal.parser);
  ignoreQueries(terminal.parser);
  terminal.parser.registerCsiHandler({ prefix: "?", final: "h" }, (modes) => {
    return modes.every((mode) => REPORTING_MODES.includes(mode));
  });
  terminal.open(screen);
  avoidInlineStyles(terminal, root);
  screen.querySelector(".xterm-rows")!.removeAttribute("aria-hidden");
  return { terminal, screen };
}

/** Applies the computed font family and colours of `element` to `terminal`. */
export function applyTheme(terminal: Terminal, element: HTMLElement): void {
  const { color, backgroundColor, fontFamily } = getComputedStyle(element);
  const { theme } = terminal.options;
  terminal.options.fontFamily = fontFamily;
  if (theme?.foreground === color && theme.background === backgroundColor) return;
  terminal.options.theme = {
    ...ANSI_COLORS,
    foreground: color,
    background: backgroundColor,
    cursor: color,
    selectionBackground: "#5b8fe066",
  };
}
