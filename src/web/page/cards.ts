/** The views that replace the list or a run: errors, and the choice between two sign-ins. */
import type { Identity } from "../../model/wire.ts";
import { createElement, type DomChild } from "../dom.ts";

/** Creates an alert with a heading, an explanation and optional `buttons`. */
export function createCard(title: string, text: string, ...buttons: DomChild[]): HTMLElement {
  return createElement(
    "div.card",
    { role: "alert" },
    createElement("h1", {}, title),
    createElement("p", {}, text),
    buttons.length > 0 && createElement("div.entry", {}, ...buttons),
  );
}

export function createButton(label: string, onclick: () => void): HTMLButtonElement {
  return createElement("button", { type: "button", onclick }, label);
}

function formatIdentity({ org, readOnly }: Identity): string {
  return `"${org}"${readOnly ? " (read-only)" : ""}`;
}

/** Creates the question whether a link with the identity `linked` replaces the `current` sign-in. */
export function createSignInChoice(
  { current, linked }: { current: Identity; linked: Identity },
  onChoice: (scope: "tab" | "browser" | undefined) => void,
): HTMLElement {
  return createCard(
    "Switch to this link's sign-in?",
    `You are signed in to ${formatIdentity(current)}. This link has another token, for ${formatIdentity(linked)}.`,
    createButton("Use in this tab only", () => onChoice("tab")),
    createButton("Switch in all tabs", () => onChoice("browser")),
    createButton("Keep my sign-in", () => onChoice(undefined)),
  );
}
