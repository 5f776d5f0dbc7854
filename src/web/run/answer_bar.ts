import type { Activity } from "../../model/activity.ts";
import { createElement } from "../dom.ts";
import type { InputQueue } from "./input_queue.ts";

/** The accessible name, the label and the key name of each key. */
const KEYS = [
  ["Escape", "Esc", "Escape"],
  ["Tab", "Tab", "Tab"],
  ["Ctrl-C", "^C", "ctrl-c"],
  ["Left", "←", "Left"],
  ["Down", "↓", "Down"],
  ["Up", "↑", "Up"],
  ["Right", "→", "Right"],
  ["Enter", "Enter", "Enter"],
];

/** A text field and the keys that a phone's keyboard lacks. */
export class AnswerBar {
  readonly element: HTMLElement;
  readonly #field = createElement("input", {
    ariaLabel: "Answer",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
    enterKeyHint: "send",
  });
  readonly #queue: InputQueue;
  readonly #onAnswered: () => void;
  /** The question that was displayed when the user began the text in the field. */
  #draft: { questionSince: string | undefined } | undefined;
  #isSending = false;
  #isPasswordQuestion = false;

  constructor(queue: InputQueue, onAnswered: () => void) {
    [this.#queue, this.#onAnswered] = [queue, onAnswered];
    this.#field.setAttribute("autocorrect", "off");
    this.#field.oninput = () => {
      this.#draft = this.#field.value ? this.#draft ?? { questionSince: queue.questionSince } : undefined;
      this.#updateField();
    };
    const keys = KEYS.map(([ariaLabel, label, key]) =>
      createElement("button", { type: "button", ariaLabel, onclick: () => queue.sendKey(key) }, label)
    );
    const onsubmit = (event: Event) => {
      event.preventDefault();
      this.#sendAnswer();
    };
    const sendButton = createElement("button.primary", {}, "Send");
    // A button that took the focus would close the phone's keyboard.
    for (const button of [...keys, sendButton]) button.onmousedown = (event) => event.preventDefault();
    this.element = createElement(
      "div.answer",
      { hidden: true },
      createElement("form", { onsubmit }, this.#field, sendButton),
      createElement("div.keys", { role: "group", ariaLabel: "Keys" }, ...keys),
    );
  }

  setActivity(activity: Activity<string> | null): void {
    this.#isPasswordQuestion = activity?.kind === "auth";
    this.#updateField();
  }

  #updateField(): void {
    const field = this.#field;
    // A password stays hidden after its question has gone.
    const isPassword = this.#isPasswordQuestion || (field.type === "password" && field.value !== "");
    field.type = isPassword ? "password" : "text";
    field.placeholder = isPassword ? "Password" : "Type a line";
  }

  async #sendAnswer(): Promise<void> {
    if (this.#isSending) return;
    const field = this.#field, text = field.value;
    this.#isSending = true;
    const isTyped = await this.#queue.sendLine(text, (this.#draft ?? this.#queue).questionSince);
    this.#isSending = false;
    if (isTyped) this.#onAnswered();
    // After a failure, a second Send answers the question that is displayed then. A password must be typed again.
    if (!isTyped && field.type === "password") field.value = "";
    else if (isTyped && field.value.startsWith(text)) field.value = field.value.slice(text.length);
    this.#draft = undefined;
    this.#updateField();
  }
}
