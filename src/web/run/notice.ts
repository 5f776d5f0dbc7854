import { startTimer, type Timer } from "../../os/timers.ts";
import { createElement, createIconButton } from "../dom.ts";

const RESULT_MS = 2500;

/** Displays the progress, the result or the failure of the user's last action. */
export class Notice {
  readonly #text = createElement("span", { role: "status" });
  readonly #dismissButton = createIconButton("close", "Dismiss", () => {
    this.clearNotice();
    this.#onDismiss();
  });
  readonly element = createElement("div.note", {}, this.#text);
  readonly #onDismiss: () => void;
  #timer: Timer | undefined;

  /** `onDismiss` must move the focus, which was on the removed button. */
  constructor(onDismiss: () => void) {
    this.#onDismiss = onDismiss;
  }

  /** Shows `text` until the next call. */
  showProgress(text: string): void {
    this.#timer?.cancel();
    this.#dismissButton.remove();
    this.#text.textContent = text;
  }

  /** Shows `text` briefly. */
  showResult(text: string): void {
    this.showProgress(text);
    this.#timer = startTimer(RESULT_MS, () => this.clearNotice());
  }

  /** Shows `text` until the user dismisses it. */
  showFailure(text: string): void {
    this.showProgress(text);
    this.element.append(this.#dismissButton);
  }

  clearNotice(): void {
    this.showProgress("");
  }
}
