import type { WireLine, WireStep } from "../../model/text_wire.ts";
import { escapeControlCharacters } from "../../text/escapes.ts";
import type { TextStyle } from "../../text/rendering/text_style.ts";
import { formatSize } from "../../text/units.ts";
import { createElement } from "../dom.ts";
import { ensureContrast, toCssColor } from "../palette.ts";

/** A longer line is collapsed to this many UTF-16 code units. */
export const COLLAPSED_LENGTH = 2000;

/** An http(s) URL, without the punctuation that follows it in a sentence. */
const URL_PATTERN = /\bhttps?:\/\/[^\s"'<>`]*[^\s"'<>`.,:;!?)\]}]/gi;

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

/** The colours of unstyled output. */
export interface OutputColors {
  color: string;
  backgroundColor: string;
}

/** Everything besides the line that determines its element. */
export interface LineDecoration {
  /** The steps that precede the line. */
  steps: WireStep[];
  /** The link to the line. */
  url: string | undefined;
  /** The pattern whose matches are highlighted. */
  pattern: RegExp | undefined;
  isExpanded: boolean;
  colors: OutputColors;
}

interface TextRange {
  start: number;
  end: number;
}

function findRanges(text: string, pattern: RegExp | undefined): TextRange[] {
  if (!pattern) return [];
  return Array.from(text.matchAll(pattern), ({ index, 0: match }) => ({ start: index, end: index + match.length }));
}

/** Returns a function that finds the one of `ranges` that contains an index. The indexes must not decrease. */
function createRangeFinder<Range extends TextRange>(ranges: Range[]): (index: number) => Range | undefined {
  let position = 0;
  return (index) => {
    while (ranges[position]?.end <= index) position++;
    return ranges[position]?.start <= index ? ranges[position] : undefined;
  };
}

function applyTextStyle({ style: css }: HTMLElement, style: TextStyle, defaults: OutputColors): void {
  let color = style.foreground === undefined ? defaults.color : toCssColor(style.foreground);
  let background = style.background === undefined ? defaults.backgroundColor : toCssColor(style.background);
  if (style.inverse) [color, background] = [background, color];
  css.color = style.hidden ? "transparent" : ensureContrast(color, background);
  if (background !== defaults.backgroundColor) css.backgroundColor = background;
  if (style.bold) css.fontWeight = "bold";
  if (style.dim) css.opacity = "0.65";
  if (style.italic) css.fontStyle = "italic";
  css.textDecorationLine = [style.underline && "underline", style.strikethrough && "line-through"].filter(Boolean)
    .join(" ");
}

/** Splits `text` wherever a style, a match or a link starts or ends, and returns a node for each part. */
function createTextNodes(text: string, { styles = [] }: WireLine, { pattern, colors }: LineDecoration): Node[] {
  const matches = findRanges(text, pattern), links = findRanges(text, URL_PATTERN);
  const boundaries = new Set([0, ...[...styles, ...matches, ...links].flatMap(({ start, end }) => [start, end])]);
  const starts = [...boundaries].filter((index) => index < text.length).sort((a, b) => a - b);
  const findSpan = createRangeFinder(styles), [findMatch, findLink] = [matches, links].map(createRangeFinder);
  return starts.map((start, index) => {
    const span = findSpan(start), link = findLink(start);
    let node: Node = new Text(text.slice(start, starts[index + 1]));
    if (findMatch(start)) node = createElement("mark", {}, node);
    if (span) applyTextStyle(node = createElement("span", {}, node), span.style, colors);
    const href = span?.style.link ?? (link ? text.slice(link.start, link.end) : "");
    if (!/^https?:\/\//i.test(href)) return node;
    // The text of an OSC 8 hyperlink can differ from its URL.
    return createElement("a", { href, title: href, target: "_blank", rel: "noreferrer" }, node);
  });
}

function createContent(line: WireLine, decoration: LineDecoration): HTMLElement {
  if (line.attempt) return createElement("div.divider", {}, `Attempt ${line.attempt}`);
  if (line.gap) return createElement("div.divider.gap", {}, `${formatSize(line.gap)} of output was not kept`);
  const text = decoration.isExpanded ? line.text : line.text.slice(0, COLLAPSED_LENGTH);
  const element = createElement("div.text", {}, text === "" && createElement("br"));
  for (const node of createTextNodes(text, line, decoration)) element.append(node);
  if (text.length < line.text.length) {
    element.append(createElement("button.expand", { type: "button" }, "Show the whole line"));
  } else if (line.truncated) element.append(createElement("span.cut", {}, "The download has the rest of this line"));
  return element;
}

/** Creates the row for `line`. Its number and time are CSS content, so they are never part of a selection. */
export function createLineElement(line: WireLine, decoration: LineDecoration): HTMLElement {
  const number = createElement("a.number", { ariaHidden: "true", tabIndex: -1 }), time = createElement("span.time");
  if (line.line) number.dataset.label = String(line.line);
  if (decoration.url) number.href = decoration.url;
  if (line.at) {
    time.dataset.label = TIME_FORMAT.format(new Date(line.at));
    time.title = DATE_FORMAT.format(new Date(line.at));
  }
  return createElement(
    "div.row",
    {},
    ...decoration.steps.map(({ step, message }) =>
      createElement(
        "div.step",
        {},
        createElement("b", {}, escapeControlCharacters(step)),
        escapeControlCharacters(message),
      )
    ),
    createElement("div.line", {}, number, time, createContent(line, decoration)),
  );
}
