import type { Terminal } from "@xterm/xterm";
import { createStyleSheet } from "../dom.ts";

/** The only private xterm API in use. The 24-bit colour test fails if it changes. */
interface XtermInternals {
  _core: {
    _renderService: { _renderer: { value: { _rowFactory: { _addStyle(cell: HTMLElement, style: string): void } } } };
  };
}

/**
 * Makes xterm work under a content security policy that forbids inline styles, as the registry's does and a chat's may.
 * Redirects its `<style>` elements and `style` attributes to the CSS object model, which no policy restricts. Call it
 * after `terminal.open` and before the terminal is connected to the document.
 */
export function avoidInlineStyles(terminal: Terminal, root: ShadowRoot): void {
  for (const element of terminal.element!.querySelectorAll("style")) {
    const sheet = createStyleSheet(element.textContent);
    new MutationObserver(() => sheet.replaceSync(element.textContent)).observe(element, { childList: true });
    root.adoptedStyleSheets.push(sheet);
    element.remove();
  }
  (terminal as unknown as XtermInternals)._core._renderService._renderer.value._rowFactory._addStyle = (
    cell,
    style,
  ) => {
    cell.style.cssText += style;
  };
}
