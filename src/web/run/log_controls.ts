import { createElement, createSwitch } from "../dom.ts";
import type { LogView } from "../log/log_view.ts";

/** Creates a switch that toggles the class `name` of `log`. The browser remembers its state. */
function createPreferenceSwitch(log: LogView, name: string, label: string, isOnByDefault: boolean): HTMLElement {
  const storageKey = `runwatch.${name}`;
  const element = createSwitch(label, label, (isOn) => {
    localStorage.setItem(storageKey, String(isOn));
    log.element.classList.toggle(name, isOn);
    log.updateLayout();
  });
  element.ariaChecked = localStorage.getItem(storageKey) ?? String(isOnByDefault);
  log.element.classList.toggle(name, element.ariaChecked === "true");
  return element;
}

/** Creates the page's controls for `log`: a field that calls `goToLine`, and the switches for times and wrapping. */
export function createLogControls(log: LogView, goToLine: (line: number) => void): HTMLElement {
  const field = createElement("input", {
    ariaLabel: "Go to line",
    placeholder: "Go to line",
    inputMode: "numeric",
    enterKeyHint: "go",
    required: true,
    // Digits, with the separators of a copied line count.
    pattern: String.raw`\s*\d[\d\s.,'’_]*`,
    title: "A line number",
  });
  const onsubmit = (event: Event) => {
    event.preventDefault();
    goToLine(Math.max(1, Math.min(Number(field.value.replace(/\D/g, "")), 1e15)));
    field.value = "";
    log.focus();
  };
  return createElement(
    "div.log-controls",
    {},
    createElement("form", { onsubmit }, field),
    createPreferenceSwitch(log, "times", "Timestamps", false),
    createPreferenceSwitch(log, "wrap", "Wrap", true),
  );
}
