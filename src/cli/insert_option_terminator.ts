/** The part of a subcommand's flag definitions that {@linkcode insertOptionTerminator} reads. */
export interface FlagDefinitions {
  flags: Record<string, { kind: string }>;
  aliases: Record<string, string>;
}

/**
 * Inserts `--` before the first of `args` that is neither a flag nor a flag's value, so that the parser ignores the
 * wrapped command's own flags. A value that starts with `-` is joined to its flag with `=`.
 */
export function insertOptionTerminator(args: string[], { flags, aliases }: FlagDefinitions): string[] {
  const flagArgs: string[] = [];
  let index = 0;
  for (; index < args.length && args[index] !== "--" && /^-./.test(args[index]); index++) {
    const [, flagText, inlineValue] = /^([^=]*)(?:=(.*))?$/s.exec(args[index])!;
    const longName = flagText.startsWith("--") ? flagText.slice(2) : aliases[flagText.at(-1)!] ?? "";
    const takesValue = flags[longName.replace(/-(.)/g, (_, letter) => letter.toUpperCase())]?.kind === "parsed";
    const value = takesValue ? inlineValue ?? (args[index + 1] === "--" ? undefined : args[++index]) : undefined;
    if (value === undefined) flagArgs.push(args[index] ?? flagText);
    else {
      // The parser accepts a value only after an unbundled short flag, so `-de` becomes `-d -e`.
      const [, booleanFlags, lastLetter] = /^(-\w+)(\w)$/.exec(flagText) ?? [];
      const name = lastLetter ? `-${lastLetter}` : flagText;
      flagArgs.push(
        ...lastLetter ? [booleanFlags] : [],
        ...value.startsWith("-") ? [`${name}=${value}`] : [name, value],
      );
    }
  }
  return [...flagArgs, "--", ...args.slice(args[index] === "--" ? index + 1 : index)];
}
