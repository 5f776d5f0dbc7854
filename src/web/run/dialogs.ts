import { createElement, type DomChild } from "../dom.ts";

/** Opens a modal dialog in `parent`, and removes it when it closes. */
export function openDialog(parent: ParentNode, title: string, ...content: DomChild[]): HTMLDialogElement {
  const dialog = createElement(
    "dialog",
    { ariaLabel: title, onclose: () => dialog.remove() },
    createElement("h2", {}, title),
    ...content,
  );
  parent.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Opens a confirmation dialog that calls `onConfirm` if accepted. The cancel button has the initial focus. */
export function openStopDialog(parent: ParentNode, title: string, onConfirm: () => void): HTMLDialogElement {
  const createClickHandler = (isConfirmed: boolean) => () => {
    dialog.close();
    if (isConfirmed) onConfirm();
  };
  const dialog = openDialog(
    parent,
    "Stop this run?",
    createElement("p.subject", {}, title),
    createElement("p", {}, "The command is interrupted, along with everything that it started. Its output is kept."),
    createElement(
      "div.choices",
      {},
      createElement("button", { type: "button", autofocus: true, onclick: createClickHandler(false) }, "Keep running"),
      createElement("button.danger", { type: "button", onclick: createClickHandler(true) }, "Stop run"),
    ),
  );
  return dialog;
}
