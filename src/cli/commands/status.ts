import { buildCommand } from "@stricli/core";
import { createCommandDocs, REGISTRY_FLAG, SINGLE_RUN_POSITIONAL } from "../flags.ts";
import { formatLinoBlock } from "../format/links_notation.ts";
import { FORMAT_FLAGS, type FormatFlags, formatJson, getOutputFormat } from "../format/output_format.ts";
import { formatRunDetails } from "../format/run_text.ts";
import { writeStdout } from "../print.ts";
import { openSelectedClient } from "../run_client.ts";

export default buildCommand({
  docs: createCommandDocs("Print a run's status", "status build", "status build --json"),
  parameters: { positional: SINGLE_RUN_POSITIONAL, flags: { ...FORMAT_FLAGS, registry: REGISTRY_FLAG } },
  async func(flags: FormatFlags & { registry?: string }, reference: string): Promise<void> {
    using client = await openSelectedClient(flags);
    const controller = await client.getRun(reference), { message } = controller;
    const report = { ...controller.report, ...await controller.readLiveUsage?.() };
    const format = getOutputFormat(flags);
    if (format === "text") writeStdout(`${formatRunDetails(report, message)}\n`);
    else writeStdout(`${format === "json" ? formatJson(report) : formatLinoBlock(report.id, report)}\n`);
  },
});
