import { buildCommand } from "@stricli/core";
import { listRunsByPriority } from "../../control/list_by_priority.ts";
import { ALL_STATUSES, type RunStatusName } from "../../model/run.ts";
import {
  createCommandDocs,
  createEnumParser,
  defineBooleanFlag,
  defineValueFlag,
  GROUP_FLAG,
  parseCount,
  REGISTRY_FLAG,
} from "../flags.ts";
import { formatLinoBlock, formatLinoList } from "../format/links_notation.ts";
import { FORMAT_FLAGS, type FormatFlags, formatJson, getOutputFormat } from "../format/output_format.ts";
import { formatRunTable } from "../format/run_text.ts";
import { writeStdout } from "../print.ts";
import { openSelectedClient } from "../run_client.ts";

interface ListFlags extends FormatFlags {
  running: boolean;
  waiting: boolean;
  status?: RunStatusName | "waiting";
  group?: string;
  all: boolean;
  limit?: number;
  registry?: string;
}

const DEFAULT_LIMIT = 50;

export default buildCommand({
  docs: createCommandDocs(
    "List runs: those waiting for input, other live runs, then the rest",
    "list",
    "list --waiting",
    "list --group ci --status error --json",
  ),
  parameters: {
    flags: {
      running: defineBooleanFlag("List only live runs"),
      waiting: defineBooleanFlag("List only runs that are waiting for input"),
      status: defineValueFlag(
        "STATUS",
        `List only runs with this status: ${ALL_STATUSES.join(", ")}`,
        createEnumParser(...ALL_STATUSES, "waiting"),
      ),
      group: GROUP_FLAG,
      all: defineBooleanFlag("Ignore --limit"),
      limit: defineValueFlag("N", `List at most N runs (default: ${DEFAULT_LIMIT})`, parseCount),
      ...FORMAT_FLAGS,
      registry: REGISTRY_FLAG,
    },
    aliases: { a: "all", n: "limit" },
  },
  async func(flags: ListFlags): Promise<void> {
    const format = getOutputFormat(flags);
    using client = await openSelectedClient(flags);
    const { status, group } = flags;
    const options = {
      liveOnly: flags.running,
      waitingOnly: flags.waiting || status === "waiting",
      status: status === "waiting" ? undefined : status,
      group,
      limit: flags.all ? Infinity : flags.limit ?? DEFAULT_LIMIT,
      includeLogStats: format !== "text",
    };
    const { runs, total } = await (format === "text" ? listRunsByPriority(client, options) : client.listRuns(options));
    if (format === "json") writeStdout(`${formatJson({ runs, total })}\n`);
    else if (format === "links-notation") {
      writeStdout(`${formatLinoList("runs", { total }, runs.map((run) => formatLinoBlock(run.id, run)))}\n`);
    } else if (total > 0) writeStdout(formatRunTable(runs, total));
    else if (flags.waiting || status || group) writeStdout("No run matches.\n");
    else writeStdout(flags.running ? "No run is live.\n" : "No runs yet. Start one with: runwatch run -d -- make\n");
  },
});
