import type { TextColor } from "../text/rendering/text_style.ts";

/** The 16 ANSI colours, for a dark background, by xterm.js's theme keys and in palette order. */
// deno-fmt-ignore
export const ANSI_COLORS = {
  black: "#23272e", red: "#f2777a", green: "#7ccf8f", yellow: "#e6c070",
  blue: "#74a8f5", magenta: "#c99af0", cyan: "#66c7d1", white: "#cfd3da",
  brightBlack: "#7b8390", brightRed: "#ff9698", brightGreen: "#9ce3ab", brightYellow: "#f5d891",
  brightBlue: "#9ac1ff", brightMagenta: "#ddb8fa", brightCyan: "#8edde5", brightWhite: "#ffffff",
};

/** Returns the CSS colour for a 24-bit colour, or for an index in xterm's 256-colour palette. */
export function toCssColor(color: TextColor): string {
  if (typeof color === "string") return color;
  if (color < 16) return Object.values(ANSI_COLORS)[color];
  const getCubeLevel = (divisor: number) => [0, 95, 135, 175, 215, 255][Math.floor((color - 16) / divisor) % 6];
  const channels = color < 232 ? [36, 6, 1].map(getCubeLevel) : Array(3).fill(8 + 10 * (color - 232));
  return `rgb(${channels.join(" ")})`;
}

/** Text and its background must have at least this WCAG contrast ratio. */
export const MIN_CONTRAST_RATIO = 3;

/** The contrast ratio that an illegible colour is adjusted to. */
const CORRECTED_CONTRAST_RATIO = 4.5;

/** The approximate exponent of sRGB. */
const GAMMA = 2.2;

const luminanceCache = new Map<string, number>();
const MAX_CACHED_COLORS = 4096;
let canvasContext: OffscreenCanvasRenderingContext2D | undefined;

/** Returns the WCAG relative luminance of a CSS `color`, which a canvas converts from any syntax. */
function getLuminance(color: string): number {
  if (luminanceCache.has(color)) return luminanceCache.get(color)!;
  if (luminanceCache.size >= MAX_CACHED_COLORS) luminanceCache.clear();
  canvasContext ??= new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true })!;
  canvasContext.fillStyle = color;
  canvasContext.fillRect(0, 0, 1, 1);
  const [red, green, blue] = [...canvasContext.getImageData(0, 0, 1, 1).data].map((level) => (level / 255) ** GAMMA);
  return luminanceCache.set(color, 0.2126 * red + 0.7152 * green + 0.0722 * blue).get(color)!;
}

/** Returns `color`, mixed with white or black if it would be illegible on `background`. */
export function ensureContrast(color: string, background: string): string {
  const [text, surface] = [color, background].map((value) => getLuminance(value) + 0.05);
  if (Math.max(text / surface, surface / text) >= MIN_CONTRAST_RATIO) return color;
  const isDark = surface < 0.23, toLevel = (luminance: number) => (luminance - 0.05) ** (1 / GAMMA);
  const level = toLevel(text), targetLevel = toLevel(surface * CORRECTED_CONTRAST_RATIO ** (isDark ? 1 : -1));
  const fraction = (targetLevel - level) / (Number(isDark) - level);
  return `color-mix(in srgb, ${color}, ${isDark ? "white" : "black"} ${Math.round(100 * fraction)}%)`;
}
