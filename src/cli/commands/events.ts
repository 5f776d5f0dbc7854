import { buildCommand } from "@stricli/core";
import { createCommandDocs, GROUP_FLAG, MULTIPLE_RUNS_POSITIONAL, REGISTRY_FLAG } from "../flags.ts";
import { formatJsonLine } from "../format/output_format.ts";
import { writeStdout } from "../print.ts";
import { openSelectedClient } from "../run_client.ts";

export default buildCommand({
  docs: createCommandDocs(
    "Print a line of JSON whenever a run starts, waits for input, works again or ends",
    "events",
    "events --group agents",
  ),
  parameters: { positional: MULTIPLE_RUNS_POSITIONAL, flags: { group: GROUP_FLAG, registry: REGISTRY_FLAG } },
  async func(flags: { group?: string; registry?: string }, ...references: string[]): Promise<void> {
    using client = await openSelectedClient(flags);
    const ids = await Promise.all(references.map(async (reference) => (await client.getRun(reference)).report.id));
    // A script that starts this command and then a run must not miss that run's first events.
    const since = Math.floor(performance.timeOrigin);
    for await (const event of client.subscribeEvents({ ids, group: flags.group, since })) {
      writeStdout(formatJsonLine(event));
    }
  },
});
