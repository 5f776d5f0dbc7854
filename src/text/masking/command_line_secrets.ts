import { formatCommandLine } from "../shell.ts";
import { type EmbeddedSecret, findUrlPasswords, toNamedSecret } from "./embedded_secrets.ts";

/** A quoted or bare value. Its groups are the text in single quotes, in double quotes, and without quotes. */
const VALUE = String.raw`(?:'([^']*)'|\\?"((?:[^"\\]|\\[^"])*)\\?"|((?:[^\s'"&;|<>()\\]|\\.)+))`;

/** Each matches the text before a value, and captures the value's name. */
const VALUE_PREFIXES = [
  // An assignment, an option with `=`, or a query parameter, but not a keyword argument such as `f(token=name)`.
  String.raw`(?<![\w.-])(?!(?<=\(|, )(?-i:[a-z_]+)=\w)([\w.-]+)=`,
  // An option whose value is the next word. A name that only starts with a secret word is usually a switch, and so is
  // PostgreSQL's `--password`.
  String
    .raw`(?<![\w-])--?(?!(?<=\b(?:psql|pg_\w+|(?:create|drop)(?:db|user)) [^;|&\n]*)password|-|no-|ask-|with-|use-|show-|prompt-)((?:[\w-]+-)?(?:password|passwd|pass|passphrase|token|secret|(?:api|access|secret)-?key)) +(?!-)`,
  // A JSON field.
  String.raw`"([\w-]+)\\?": ?(?=\\?")`,
  // An HTTP header, after the scheme of an `Authorization`.
  String
    .raw`(?<![\w-])((?:Proxy-)?Authorization|X-[\w-]+|Private-Token|Job-Token|Api-?Key|Cookie): *(?:(?:Bearer|Basic|Token|Bot|ApiKey) +|(?!Bearer|Basic))`,
];

/** Each matches the text before the password of a program whose option for it has no descriptive name. */
const PASSWORD_PREFIXES = [
  String.raw`(?<=\bcurl\b[^;|\n]* )(?:-[fgGiIkLnNsSv#]*u ?|--user[ =])['"]?[^\s:'"]*:`,
  String.raw`(?<=\b(?:mysql|mariadb)[\w-]* (?:[^;|&\n]* )?)-p(?![\d.]+:[\d:]+(?:/\w+)?(?: |$))`,
  String.raw`\bsshpass +-p ?`,
  String.raw`(?<=\b(?:docker|podman) login (?:[^;|&\n]* )?)-p +`,
  String.raw`(?<=\bssh-keygen (?:[^;|&\n]* )?)-[NP] +`,
  String.raw`(?<![\w-])-pass(?:in|out) +['"]?pass:`,
  String.raw`(?<=\bredis-cli (?:[^;|&\n]* )?)-a +`,
];

/** Without one of these, a command line has no secret, and no pattern needs to be compiled. */
const SECRET_HINT =
  /pass|pw|token|secret|key|cred|auth|cookie|pat|jwt|bearer|salt|webhook|@|curl|mysql|mariadb|login|redis/i;

/** Returns the literal secrets in `argv`, which is a program with its arguments, or a shell script. */
export function findCommandLineSecrets(argv: readonly string[]): EmbeddedSecret[] {
  const commandLine = formatCommandLine(argv);
  if (!SECRET_HINT.test(commandLine)) return [];
  const secrets: EmbeddedSecret[] = [];
  // Any argument may be a script, as after `sh -c`.
  for (const script of new Set([commandLine, ...argv])) {
    // In an argument that is one assignment, no shell ends the value at a space or expands it.
    const [, context, name, value] =
      argv.length > 1 && script !== commandLine && /^(--[\w-]+=|\w+=(?=\S+$))/.test(script)
        ? /^(([^=]+)=)(.*)$/s.exec(script)!
        : [];
    const assignedSecrets = name && !/^['"]|^\$[A-Z_{(]+[^a-z]*$/.test(value)
      ? toNamedSecret(name, value, context)
      : [];
    secrets.push(...assignedSecrets, ...findUrlPasswords(script), ...findScriptSecrets(script));
  }
  return secrets
    .filter(({ value }, index) => secrets.findIndex((other) => other.value === value) === index)
    .filter(({ value, context }) =>
      !context || !secrets.some((other) => other.value !== value && other.value.startsWith(value))
    )
    .map((secret) => ({ ...secret, name: secret.name.replace(/^-+/, "").replace(/\W/g, "_").toUpperCase() }));
}

function findScriptSecrets(script: string): EmbeddedSecret[] {
  const prefixes = [...VALUE_PREFIXES, ...PASSWORD_PREFIXES.map((prefix) => `()${prefix}`)];
  return prefixes.flatMap((prefix, index) => {
    const pattern = new RegExp(`${prefix}(?=(${VALUE}))`, index < VALUE_PREFIXES.length ? "gi" : "g");
    return [...script.matchAll(pattern)].flatMap(([context, name, word, singleQuoted, doubleQuoted, bare]) => {
      const value = singleQuoted ?? doubleQuoted ?? bare;
      // An expansion only refers to the secret.
      if (/^\$[A-Z_]+$|^\$\{/.test(value) || (singleQuoted === undefined && /^\$|\$(?:[A-Z_{(]|$)|`/.test(value))) {
        return [];
      }
      // The quote closes an enclosing string, as in `grep 'password=' file`.
      if (/^\s|^\W*$/.test(value)) return [];
      // A docker build's `--secret id=NAME,src=PATH`.
      if (/^(?:id|type)=/.test(value)) return [];
      return toNamedSecret(name || "password", value, context + /^(?:'|\\?")?/.exec(word)![0]);
    });
  });
}
