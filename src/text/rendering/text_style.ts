/** A palette index from 0 to 255, or `#rrggbb`. */
export type TextColor = number | string;

/** The graphic rendition of a cell. An absent member has its default value. */
export interface TextStyle {
  foreground?: TextColor;
  background?: TextColor;
  bold?: true;
  dim?: true;
  italic?: true;
  underline?: true;
  inverse?: true;
  hidden?: true;
  strikethrough?: true;
  /** The URL of an OSC 8 hyperlink, with any scheme. */
  link?: string;
}

/** A styled range of a line's text, in UTF-16 code units. */
export interface StyleSpan {
  start: number;
  end: number;
  style: TextStyle;
}

/** The attribute that SGR code n sets and code 20+n resets. */
const ATTRIBUTES = {
  1: "bold",
  2: "dim",
  3: "italic",
  4: "underline",
  7: "inverse",
  8: "hidden",
  9: "strikethrough",
} as Record<number, Exclude<keyof TextStyle, "foreground" | "background" | "link"> | undefined>;

/** The style that each sequence gives when applied to the default style, which is how most output sets colours. */
const cachedStyles = new Map<string, TextStyle | undefined>();
const MAX_CACHED_STYLES = 1024;

function parseExtendedColor([mode, ...values]: number[]): TextColor | undefined {
  if (mode === 5) return values[0] & 255;
  if (mode === 2) return `#${Uint8Array.from({ length: 3 }, (_, index) => values.at(index - 3) ?? 0).toHex()}`;
}

/** Returns `previous` after the SGR sequence with `parameters`, such as `1;31`. Undefined is the default style. */
export function applyGraphicRendition(previous: TextStyle | undefined, parameters: string): TextStyle | undefined {
  if (previous?.link) return applyHyperlink(computeStyle(previous, parameters), previous.link);
  if (parameters === "0" || parameters === "") return undefined;
  if (previous) return computeStyle(previous, parameters);
  if (cachedStyles.size >= MAX_CACHED_STYLES) cachedStyles.clear();
  if (!cachedStyles.has(parameters)) cachedStyles.set(parameters, computeStyle(undefined, parameters));
  return cachedStyles.get(parameters);
}

/** Returns `previous` with the hyperlink `url`, or with none if `url` is empty. */
export function applyHyperlink(previous: TextStyle | undefined, url: string): TextStyle | undefined {
  const { link: _, ...style } = previous ?? {};
  if (url) return { ...style, link: url };
  return Object.keys(style).length > 0 ? style : undefined;
}

function computeStyle(previous: TextStyle | undefined, parameters: string): TextStyle | undefined {
  let style: TextStyle = { ...previous };
  for (const remaining = parameters.split(";"); remaining.length > 0;) {
    const [code, ...values] = remaining.shift()!.split(":").map(Number);
    const layer = code % 60 >= 40 ? "background" : "foreground";
    if (code === 0) style = {};
    else if (code === 38 || code === 48 || code === 58) {
      if (values.length === 0) values.push(...remaining.splice(0, Number(remaining[0]) === 2 ? 4 : 2).map(Number));
      if (code !== 58) style[layer] = parseExtendedColor(values);
    } else if (code === 39 || code === 49) delete style[layer];
    else if (code <= 107 && code % 60 >= 30 && code % 60 < 48 && code % 10 < 8) {
      style[layer] = code % 10 + (code > 60 ? 8 : 0);
    } else if (code === 4 && values[0] === 0) delete style.underline;
    else if (ATTRIBUTES[code]) style[ATTRIBUTES[code]] = true;
    else if (code > 21 && ATTRIBUTES[code - 20]) {
      delete style[ATTRIBUTES[code - 20]!];
      if (code === 22) delete style.bold;
    }
  }
  return Object.keys(style).length > 0 ? style : undefined;
}
