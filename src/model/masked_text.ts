import { toBytes, toText } from "../text/bytes.ts";
import { resolveSecret } from "../text/masking/find_secrets.ts";
import { Masker } from "../text/masking/masker.ts";
import {
  formatMask,
  formatSecretKey,
  getVariableName,
  isLiteralSecret,
  parseSecretKey,
  type Secrets,
} from "../text/masking/secrets.ts";
import { RunwatchError } from "./errors.ts";

/** Text in which each secret is replaced by its key, which is usually the name of the variable that held it. */
export type MaskedText = (string | { secret: string })[];

/**
 * Splits text around the secrets in it, so that it can be stored and unmasked later. `precedingText` identifies a secret
 * at the start of `text` that is masked only in its context.
 */
export function maskText(text: string, secrets: Secrets, precedingText = ""): MaskedText {
  let parts: MaskedText = [text];
  // Longest first, so that a secret takes precedence over its prefix, and an exact value over its trimmed form.
  const forms = Object.entries(secrets)
    .flatMap(([secret, value]) => [value, value.trim()].filter(Boolean).map((form) => ({ secret, form })))
    .sort((a, b) => b.form.length - a.form.length);
  for (const { secret, form } of forms) {
    const { context = "" } = parseSecretKey(secret);
    if (context && parts[0] === text && text.startsWith(form) && precedingText.endsWith(context.replace(/'$/, ""))) {
      parts = [{ secret }, text.slice(form.length)];
    }
    const splitAtSecret = (text: string): MaskedText =>
      text.split(context + form).flatMap((piece, index, { length }) =>
        index < length - 1 ? [piece + context, { secret }] : [piece]
      );
    parts = parts.flatMap((part) => typeof part === "string" ? splitAtSecret(part) : [part]);
  }
  return parts.flatMap((part) => typeof part === "string" ? maskOtherForms(part, secrets) : [part])
    .filter((part) => part !== "");
}

/** Masks the tokens and the encoded secrets in `text`. No variable can restore those. */
function maskOtherForms(text: string, secrets: Secrets): MaskedText {
  const parts = new Masker(secrets).maskChunk(toBytes(text), true);
  if (parts.length === 1) return [text];
  return parts.map((part) =>
    part instanceof Uint8Array
      ? toText(part)
      : { secret: formatSecretKey({ name: parseSecretKey(part.secret).name, origin: "format" }) }
  );
}

/** Formats `text` for display, with a mask for each secret. */
export function formatMaskedText(text: MaskedText): string {
  return text.map((part) => typeof part === "string" ? part : formatMask(part.secret)).join("");
}

/**
 * Restores the secrets in `text` from `env`. `getFallback` supplies those that `env` lacks.
 *
 * @throws {RunwatchError} `refused`, by default, for the first secret that `env` lacks.
 */
export function unmaskText(
  text: MaskedText,
  env: Secrets,
  getFallback: (key: string) => string = throwMissingSecretError,
): string {
  return text.map((part) =>
    typeof part === "string" ? part : resolveSecret(part.secret, env) || getFallback(part.secret)
  )
    .join("");
}

/** Throws the error for resuming a run without the secret `key`. `remedy` applies if no variable can supply it. */
export function throwMissingSecretError(key: string, remedy = `start a new run with "runwatch run"`): never {
  throw new RunwatchError(
    "refused",
    isLiteralSecret(key)
      ? `Cannot resume the run: the secret ${formatMask(key)} on its command line was not stored; ${remedy}.`
      : `The run needs the secret ${getVariableName(key)}, which was not stored; set that variable and try again.`,
  );
}
