import { createElement } from "../dom.ts";

/** Creates the token form. A non-empty `errorMessage` is displayed as an alert. */
export function createSignInForm(errorMessage: string, onSubmit: (input: string) => void): HTMLElement {
  const input = createElement("input", { type: "password", required: true, autocomplete: "off", ariaLabel: "Token" });
  input.placeholder = "Token";
  queueMicrotask(() => input.focus());
  return createElement(
    "form.card",
    {
      onsubmit(event) {
        event.preventDefault();
        onSubmit(input.value);
      },
    },
    createElement("h1", {}, "Sign in"),
    errorMessage && createElement("p.problem", { role: "alert" }, errorMessage),
    createElement("p", {}, "Paste a token. On the registry's machine, this command creates one:"),
    createElement("code.sample", {}, "runwatch token create"),
    createElement("div.entry", {}, input, createElement("button.primary", {}, "Sign in")),
  );
}
