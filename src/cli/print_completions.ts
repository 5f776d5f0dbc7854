import { proposeCompletions } from "@stricli/core";
import { buildApp } from "./app.ts";
import { writeStdout } from "./print.ts";

/** Prints the completions of the last of `args`, one per line. */
export async function printCompletions(args: string[]): Promise<void> {
  const { app, inputs } = await buildApp(args);
  const nullStream = { write: (): void => {} };
  const proposals = await proposeCompletions(app, inputs, { process: { stdout: nullStream, stderr: nullStream } });
  // Flags are proposed only if the last argument starts with `-`.
  const visibleProposals = proposals.filter(({ completion }) =>
    !completion.startsWith("-") || args.at(-1)?.startsWith("-")
  );
  writeStdout(visibleProposals.map(({ completion }) => `${completion}\n`).join(""));
}
