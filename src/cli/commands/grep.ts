import { buildCommand } from "@stricli/core";
import { getDisplayName } from "../../control/display_name.ts";
import { escapeControlCharacters } from "../../text/escapes.ts";
import {
  createCommandDocs,
  defineBooleanFlag,
  defineValueFlag,
  parseCount,
  REGISTRY_FLAG,
  RUN_PARAMETER,
} from "../flags.ts";
import { printDiagnostic, writeStdout } from "../print.ts";
import { openSelectedClient } from "../run_client.ts";

interface GrepFlags {
  ignoreCase: boolean;
  fixedStrings: boolean;
  wordRegexp: boolean;
  context?: number;
  afterContext?: number;
  beforeContext?: number;
  group?: string;
  json: boolean;
  registry?: string;
}

/** As in grep, 1 means that nothing matched. */
export const failureExitCode = 2;

/** Accepts the forms that grep does: `-C3`, and `-E` and `-n`, which are always in effect. */
export function preprocessArguments(args: string[]): string[] {
  const optionCount = args.includes("--") ? args.indexOf("--") : args.length;
  return args.flatMap((arg, index) => {
    const [, letters, count] = index < optionCount && /^-([a-zA-Z]+)(\d+)?$/.exec(arg) || [];
    if (!letters) return [arg];
    return [...letters.replace(/[En]/g, "")].map((letter) => `-${letter}`).concat(count ?? []);
  });
}

export default buildCommand({
  docs: createCommandDocs(
    "Search the plain text of runs",
    "grep 'error: TS2345'",
    "grep -i -C 2 'fail(ed|ure)' build test",
  ),
  parameters: {
    positional: {
      kind: "array",
      minimum: 1,
      parameter: {
        ...RUN_PARAMETER,
        placeholder: "PATTERN [ID]",
        brief: "A regular expression, then the runs to search (default: all)",
      },
    },
    flags: {
      ignoreCase: defineBooleanFlag("Ignore case"),
      fixedStrings: defineBooleanFlag("PATTERN is literal text"),
      wordRegexp: defineBooleanFlag("Match only whole words"),
      context: defineValueFlag("N", "Also print N lines before and after each match", parseCount),
      afterContext: defineValueFlag("N", "Also print N lines after each match", parseCount),
      beforeContext: defineValueFlag("N", "Also print N lines before each match", parseCount),
      group: defineValueFlag("GROUP", "Search the runs of this group", String),
      json: defineBooleanFlag("Print a JSON array of lines"),
      registry: REGISTRY_FLAG,
    },
    aliases: {
      i: "ignoreCase",
      F: "fixedStrings",
      w: "wordRegexp",
      C: "context",
      A: "afterContext",
      B: "beforeContext",
    },
  },
  async func(flags: GrepFlags, pattern: string, ...references: string[]): Promise<void> {
    const { ignoreCase: ignoresCase, fixedStrings: isLiteral, context: contextLines, group, json } = flags;
    const { wordRegexp: matchesWords, afterContext: afterLines, beforeContext: beforeLines } = flags;
    const query = { pattern, ignoresCase, isLiteral, matchesWords, contextLines, afterLines, beforeLines };
    using client = await openSelectedClient(flags);
    const results = client.searchLogs({ ...query, references, group });
    const hasContext = contextLines || afterLines || beforeLines;
    let lastId: string | undefined, lastLine = 0;
    for await (const { report, lines } of results) {
      const { id, name } = report, prefix = escapeControlCharacters(getDisplayName(report));
      let output = "";
      for (const foundLine of lines) {
        const { line, text, isMatch } = foundLine, separator = isMatch ? ":" : "-";
        if (json) output += `${lastId ? "," : "["}\n${JSON.stringify({ id, name, ...foundLine })}`;
        else {
          if (hasContext && lastId && (id !== lastId || line > lastLine + 1)) output += "--\n";
          output += `${prefix}${separator}${line}${separator}${text}\n`;
        }
        [lastId, lastLine] = [id, line];
      }
      writeStdout(output);
    }
    if (json) writeStdout(lastId ? "\n]\n" : "[]\n");
    if (lastId) return;
    Deno.exitCode = 1;
    if (!isLiteral && pattern.includes("\\|")) {
      printDiagnostic(String.raw`No line matches. As in grep -E, \| is a literal bar; use | between alternatives.`);
    }
  },
});
