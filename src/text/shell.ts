/** Quotes `argument` for a POSIX shell, unless it needs no quotes. */
export function quoteShellArgument(argument: string): string {
  return /^[\w@%+=:,./^-]+$/.test(argument) ? argument : `'${argument.replaceAll("'", `'\\''`)}'`;
}

/** Matches a first word that a shell would parse as an assignment or a keyword. */
const ASSIGNMENT_OR_KEYWORD = /^(\w+\+?=|(case|do|done|elif|else|esac|fi|for|if|in|then|until|while)$)/;

/** Returns the shell text for `argv`. A single element is already a script; several are quoted individually. */
export function formatCommandLine(argv: readonly string[]): string {
  if (argv.length === 1) return argv[0];
  return argv.map(quoteShellArgument).map((argument, i) =>
    i === 0 && ASSIGNMENT_OR_KEYWORD.test(argument) ? `'${argument}'` : argument
  ).join(
    " ",
  );
}

/** Returns whether a single-element command is a program's name or path, as opposed to a script. */
export function isBareName(argument: string): boolean {
  return quoteShellArgument(argument) === argument && !argument.includes("=");
}
