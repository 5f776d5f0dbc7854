import { buildCommand } from "@stricli/core";
import type { LocalRunController } from "../../control/local/local_run_controller.ts";
import { createCommandDocs, GROUP_FLAG, MULTIPLE_RUNS_POSITIONAL, STOP_TIMEOUT_FLAG } from "../flags.ts";
import { forEachRun } from "../for_each_run.ts";
import { openLocalClient } from "../run_client.ts";

export default buildCommand({
  docs: createCommandDocs("Stop a run if it is live, then resume it", "restart server", "restart --group dev"),
  parameters: { positional: MULTIPLE_RUNS_POSITIONAL, flags: { timeout: STOP_TIMEOUT_FLAG, group: GROUP_FLAG } },
  async func({ timeout, group }: { timeout?: number; group?: string }, ...references: string[]): Promise<void> {
    using client = openLocalClient();
    await forEachRun<LocalRunController>(client, { references, group, isConcurrent: true }, async (run) => {
      await run.restartRun({ timeoutMs: timeout });
      return `${run.report.id}\n`;
    });
  },
});
