import { getMaskingScope, isDistinctiveValue } from "./secret_rules.ts";

/** A secret that is part of a longer text. */
export interface EmbeddedSecret {
  name: string;
  value: string;
  /** The text before a `value` that is too common to mask everywhere. */
  context?: string;
}

/** The user information of a URL. As in URL parsers, it ends at the last `@`. A proxy's URL may lack the scheme. */
const USER_INFO =
  /(?:(\w*):\/\/|^(?=\S+@[\w.-]+:\d+\/?$))([^\s:/?#'"]*)(?::(?!\d+[/?#])((?:(?!:\/\/)[^\s"])+))?@(?=[\w[/$])/g;

/** A query parameter, a field of a connection string, or an assignment within a list of options. */
const PARAMETER = /(?<![\w.-])([\w.-]+)=(?=([^\s&;'"]+))/g;

/** Returns the secret that `value` is by the rules for `name`, if any. `context` is the text before it. */
export function toNamedSecret(name: string, value: string, context: string): EmbeddedSecret[] {
  const scope = getMaskingScope(name, value);
  return scope ? [{ name, value, context: scope === "in-context" ? context : undefined }] : [];
}

/** Returns the password of each URL in `text`, or its user name if that is a token. */
export function findUrlPasswords(text: string): EmbeddedSecret[] {
  if (!text.includes("@")) return [];
  return [...text.matchAll(USER_INFO)].flatMap(([, scheme = "", user, password]): EmbeddedSecret[] => {
    const isToken = /^(?=.*\d)[\w-]{20,}$/.test(user) && (!password || password === "x-oauth-basic");
    if (isToken) return [{ name: "token", value: user }];
    if (!password || /^\$(?:\{\w+\}|[A-Z_]+)$/.test(password)) return [];
    const commonWords = [user.toLowerCase(), scheme, "password", "postgres"];
    return [{
      name: "password",
      value: password,
      context: isDistinctiveValue(password, commonWords) ? undefined : `${user}:`,
    }];
  });
}

/** Returns the URL passwords and the secret parameters in a variable's `value`. */
export function findEmbeddedSecrets(value: string): EmbeddedSecret[] {
  const parameters = value.includes("=") ? [...value.matchAll(PARAMETER)] : [];
  return [
    ...findUrlPasswords(value),
    ...parameters.flatMap(([context, name, value]) => value[0] === "$" ? [] : toNamedSecret(name, value, context)),
  ];
}
