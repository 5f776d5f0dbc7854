import { buildCommand } from "@stricli/core";
import { createCommandDocs, GROUP_FLAG, MULTIPLE_RUNS_POSITIONAL, REGISTRY_FLAG, STOP_TIMEOUT_FLAG } from "../flags.ts";
import { forEachRun } from "../for_each_run.ts";
import { formatStatusLine } from "../format/run_text.ts";
import { openSelectedClient } from "../run_client.ts";

/** Stops the selected runs at once, with SIGKILL after `flags.timeout` milliseconds, and prints their final statuses. */
export async function stopAndPrintStatus(
  flags: { timeout?: number; group?: string; registry?: string },
  ...references: string[]
): Promise<void> {
  using client = await openSelectedClient(flags);
  await forEachRun(client, { references, group: flags.group, isConcurrent: true }, async (run) => {
    const finalReport = await run.stopRun({ timeoutMs: flags.timeout });
    return formatStatusLine(finalReport, run.report.endedAt ? "had already ended: " : "");
  });
}

export default buildCommand({
  docs: createCommandDocs(
    "Stop a run's process tree: interrupt, then TERM, then KILL",
    "stop build",
    "stop api web --timeout 1m",
    "stop --group dev",
  ),
  parameters: {
    positional: MULTIPLE_RUNS_POSITIONAL,
    flags: { timeout: STOP_TIMEOUT_FLAG, group: GROUP_FLAG, registry: REGISTRY_FLAG },
  },
  func: stopAndPrintStatus,
});
