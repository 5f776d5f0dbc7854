import { getErrorMessage, RunwatchError } from "./errors.ts";

const POSIX_CLASSES: Record<string, string> = {
  alnum: "A-Za-z0-9",
  alpha: "A-Za-z",
  blank: " \\t",
  digit: "0-9",
  lower: "a-z",
  punct: "!-/:-@\\[-`{-~",
  space: "\\s",
  upper: "A-Z",
  xdigit: "0-9A-Fa-f",
};

/**
 * Rewrites the syntax of other regular expression dialects in `pattern` as JavaScript's: POSIX classes such as
 * `[[:digit:]]`, and leading flags such as `(?i)`. A leading `.*` is anchored, which finds the same match in linear time.
 */
export function translatePattern(pattern: string): string {
  const anchored = pattern.replace(/^(?:\(\?[ims]+\))?(?=\.[*+](?!\?))/, "$&^");
  return anchored.replace(/^\(\?([ims]+)\)(.*)$/s, "(?$1:$2)").replace(
    /\[:([a-z]+):\](?=.*\])/g,
    (text, name) => Object.hasOwn(POSIX_CLASSES, name) ? POSIX_CLASSES[name] : text,
  );
}

/**
 * Compiles a user's `pattern`. By default `^` and `$` match at each line.
 *
 * @throws {RunwatchError} `usage`, if `pattern` is not a regular expression.
 */
export function parsePattern(pattern: string, flags = "m"): RegExp {
  try {
    return new RegExp(translatePattern(pattern), flags);
  } catch (error) {
    throw new RunwatchError("usage", `${getErrorMessage(error)}; escape literal metacharacters with a backslash.`);
  }
}
