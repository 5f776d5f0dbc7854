import { buildCommand } from "@stricli/core";
import { createCommandDocs, GROUP_FLAG, MULTIPLE_RUNS_POSITIONAL } from "../flags.ts";
import { forEachRun } from "../for_each_run.ts";
import { openLocalClient } from "../run_client.ts";

export default buildCommand({
  docs: createCommandDocs(
    "Delete finished runs, with their logs and retained containers",
    "rm build",
    "rm 3f2a 9c1e",
    "rm --group ci",
  ),
  parameters: { positional: MULTIPLE_RUNS_POSITIONAL, flags: { group: GROUP_FLAG } },
  async func({ group }: { group?: string }, ...references: string[]): Promise<void> {
    using client = openLocalClient();
    await forEachRun(client, { references, group }, async (run) => {
      await run.removeRun();
      return `${run.report.id}\n`;
    });
  },
});
