/// <reference lib="dom" />
/// <reference lib="dom.iterable" />

/** A child of an element. A string becomes a text node, never markup. Falsy values are omitted. */
export type DomChild = Node | string | false | null | undefined;

/** Creates an element. `selector` is a tag name with optional classes, such as `button.danger`. */
export function createElement<Tag extends keyof HTMLElementTagNameMap>(
  selector: Tag | `${Tag}.${string}`,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: DomChild[]
): HTMLElementTagNameMap[Tag] {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag as Tag), properties);
  element.classList.add(...classes);
  setChildren(element, ...children);
  return element;
}

/** Replaces the children of `parent`. */
export function setChildren(parent: ParentNode, ...children: DomChild[]): void {
  parent.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

/** Sets `textContent` only if `text` differs, which preserves the selection and avoids screen reader announcements. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/** Creates a constructed style sheet. Unlike a `<style>` element, a content security policy does not block it. */
export function createStyleSheet(css: string): CSSStyleSheet {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  return sheet;
}

/** SVG path data for a 16 by 16 view box. */
const ICONS = {
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.5 10.5L14 14",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  download: "M8 2.5v8M4.5 7L8 10.5L11.5 7M2.5 13.5h11",
  share: "M6.5 9.5l3-3M7 4.5l1-1a3.2 3.2 0 0 1 4.5 4.5l-1 1M9 11.5l-1 1A3.2 3.2 0 0 1 3.5 8l1-1",
  stop: "M4 4h8v8H4z",
  up: "M4 10l4-4l4 4",
  down: "M4 6l4 4l4-4",
  close: "M4 4l8 8M12 4l-8 8",
};

/** Creates a button. `label` is also its accessible name and tooltip, for layouts that hide the text. */
export function createIconButton(icon: keyof typeof ICONS, label: string, onclick: () => void): HTMLButtonElement {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  path.setAttribute("d", ICONS[icon]);
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.append(path);
  return createElement(
    "button",
    { type: "button", title: label, ariaLabel: label, onclick },
    svg,
    createElement("span", {}, label),
  );
}

/** Creates a switch that is off. It displays `text`, and `label` is its accessible name and tooltip. */
export function createSwitch(label: string, text: string, onToggle: (isOn: boolean) => void): HTMLButtonElement {
  const element = createElement("button.switch", { type: "button", role: "switch", ariaChecked: "false" }, text);
  element.ariaLabel = element.title = label;
  element.onclick = () => onToggle((element.ariaChecked = String(element.ariaChecked !== "true")) === "true");
  return element;
}

/** Copies `text` to the clipboard and returns whether that succeeded. Requires a user gesture. */
export function copyText(text: string): boolean {
  // `navigator.clipboard` is undefined on plain-HTTP origins other than loopback. `execCommand` works on all.
  const setClipboardData = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("copy", setClipboardData, true);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", setClipboardData, true);
  return isCopied;
}
