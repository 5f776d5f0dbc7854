import { buildCommand } from "@stricli/core";
import { pruneStore } from "../../control/prune_runs.ts";
import { openStore } from "../../store/open_store.ts";
import { parseDuration } from "../../text/units.ts";
import { createCommandDocs, defineBooleanFlag } from "../flags.ts";
import { printDiagnostic, writeStdout } from "../print.ts";
import { STORE_FLAG } from "../registry_flags.ts";
import { getStateDirectory, openLocalClient } from "../run_client.ts";

interface PruneFlags {
  olderThan: number;
  dryRun: boolean;
  store?: string;
}

export default buildCommand({
  docs: createCommandDocs("Delete finished runs by age", "prune --older-than 7d --dry-run", "prune --older-than 30d"),
  parameters: {
    flags: {
      olderThan: {
        kind: "parsed",
        placeholder: "DURATION",
        brief: "The minimum time since the run ended",
        parse: parseDuration,
      },
      dryRun: defineBooleanFlag("Print the ids without deleting the runs"),
      store: STORE_FLAG,
    },
  },
  async func(flags: PruneFlags): Promise<void> {
    const options = { olderThanMs: flags.olderThan, dryRun: flags.dryRun };
    using client = openLocalClient();
    await using store = flags.store === undefined ? undefined : await openStore(flags.store, getStateDirectory);
    let runCount = 0;
    for await (const { id, error } of store ? pruneStore(store, options) : client.pruneRuns(options)) {
      if (error) {
        printDiagnostic(error);
        Deno.exitCode = 1;
      } else {
        writeStdout(`${id}\n`);
        runCount++;
      }
    }
    printDiagnostic(`${flags.dryRun ? "Would delete" : "Deleted"} ${runCount} ${runCount === 1 ? "run" : "runs"}.`);
  },
});
