import { buildCommand } from "@stricli/core";
import { selectRuns } from "../../control/select_runs.ts";
import { RunwatchError } from "../../model/errors.ts";
import { createCommandDocs, defineBooleanFlag, RUN_PARAMETER } from "../flags.ts";
import { forEachRun } from "../for_each_run.ts";
import { formatStatusLine } from "../format/run_text.ts";
import { writeStdout } from "../print.ts";
import { openLocalClient } from "../run_client.ts";

/** Marks the position of `--`, which the parser removes. No real argument contains NUL. */
const COMMAND_SEPARATOR = "\0";

/** Keeps the boundary between the runs and a replacement command. */
export function preprocessArguments(args: string[]): string[] {
  return args.includes("--") ? args.toSpliced(args.indexOf("--") + 1, 0, COMMAND_SEPARATOR) : args;
}

export default buildCommand({
  docs: createCommandDocs(
    "Start a new attempt of a finished run, detached, with the same id and log",
    "resume build",
    "resume agent -- claude --continue",
    "resume --all",
  ),
  parameters: {
    positional: {
      kind: "array",
      parameter: {
        ...RUN_PARAMETER,
        placeholder: "ID [-- CMD]",
        brief: "The runs, or one run and a replacement command after --",
      },
    },
    flags: { all: defineBooleanFlag("Adopt or finalize every run marked running, and start no command") },
  },
  async func({ all }: { all: boolean }, ...args: string[]): Promise<void> {
    const separatorIndex = args.includes(COMMAND_SEPARATOR) ? args.indexOf(COMMAND_SEPARATOR) : args.length;
    const references = args.slice(0, separatorIndex), argv = args.slice(separatorIndex + 1);
    if (all === (references.length > 0)) {
      throw new RunwatchError("usage", `Pass either runs or --all; see "runwatch resume --help".`);
    }
    if (argv.length > 0 && references.length !== 1) {
      throw new RunwatchError(
        "usage",
        `A replacement command requires exactly one run; received ${references.length}.`,
      );
    }
    using client = openLocalClient();
    if (!all) {
      // An unknown reference may be a command without its `--`, so nothing starts unless every one resolves.
      await selectRuns(client, { references }).catch((error) => {
        if (references.length > 1 && error.kind === "not-found") {
          error.message += " To replace a command, put -- before it.";
        }
        throw error;
      });
      return await forEachRun(client, { references }, async (run) => {
        await run.resumeRun({ argv: argv.length > 0 ? argv : undefined });
        return `${run.report.id}\n`;
      });
    }
    const results = await client.reconcileRuns();
    for (const { report, action } of results) writeStdout(formatStatusLine(report, `${action}: `));
    if (results.length === 0) writeStdout("No run is marked running.\n");
  },
});
