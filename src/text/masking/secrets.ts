/** Secret values by key: the name that appears in the mask, or a result of {@linkcode formatSecretKey}. */
export type Secrets = Readonly<Record<string, string>>;

/** With these secrets, only well-known formats are masked. */
export const NO_SECRETS: Secrets = {};

/** The parts of a key of {@linkcode Secrets}. Keys are stored, so they contain nothing secret. */
export interface SecretKey {
  /** The name in the mask. */
  name: string;
  /**
   * `url`: the password of a URL in the variable `name`. `var`: the value of that variable. `arg`: a value on the
   * command line. `format`: a match of a token format. Absent for a plain name.
   */
  origin?: "url" | "var" | "arg" | "format";
  /** Distinguishes the secrets that have the same `name` and `origin`. It counts from 1. */
  ordinal?: number;
  /** If set, the value is too common to mask everywhere, and is masked only after this text. */
  context?: string;
}

/** Formats a key, such as `DATABASE_URL#url1`. */
export function formatSecretKey({ name, origin, ordinal = 1, context }: SecretKey): string {
  return origin ? `${name}#${origin}${ordinal}${context ? `#${context}` : ""}` : name;
}

/** Inverts {@linkcode formatSecretKey}. */
export function parseSecretKey(key: string): SecretKey {
  const [, name, origin, ordinal, context] = /^(.*?)#(url|var|arg|format)(\d+)(?:#(.*))?$/s.exec(key) ?? [];
  return origin ? { name, origin: origin as SecretKey["origin"], ordinal: Number(ordinal), context } : { name: key };
}

/** Returns the environment variable from which the secret `key` can be supplied. */
export function getVariableName(key: string): string {
  return parseSecretKey(key).name.split(" ")[0];
}

/** Returns whether the secret `key` was written on a command line, and is in no variable. */
export function isLiteralSecret(key: string): boolean {
  const { origin } = parseSecretKey(key);
  return origin === "arg" || origin === "format";
}

/** Returns the text that replaces the secret `key`. */
export function formatMask(key: string): string {
  return `[masked:${parseSecretKey(key).name}]`;
}
