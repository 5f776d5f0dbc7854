import { getDisplayName } from "../control/display_name.ts";
import type { RunController } from "../control/run_controller.ts";
import { readText } from "../control/text/read_text.ts";
import { type LineSelection, renderLog } from "../control/text/render_log.ts";
import { LineTimestamper, TimeLookup } from "../control/text/time_lookup.ts";
import type { LineBatch } from "../text/rendering/line_batch.ts";
import { formatJson } from "./format/output_format.ts";
import { printDiagnostic, writeStdout } from "./print.ts";

/** Options of {@linkcode printText}. `follow` excludes `json` and `maxBytes`. */
export interface PrintTextOptions extends LineSelection {
  follow?: boolean;
  timestamps?: boolean;
  json?: boolean;
  maxBytes?: number;
}

function createTimestampFormatter(run: RunController): (batch: LineBatch) => Promise<Uint8Array> {
  let hasWarned = false;
  const timestamper = new LineTimestamper(new TimeLookup((offset) => run.readTimeMarks(offset)), () => {
    const name = getDisplayName(run.report);
    if (!hasWarned) printDiagnostic(`Run "${name}" has no timestamps for output that an earlier version recorded.`);
    hasWarned = true;
  });
  return (batch) => timestamper.formatBatch(batch);
}

/** Writes the selected lines of `run` to stdout as plain text, or as the object of `logs --json`. */
export async function printText(run: RunController, options: PrintTextOptions): Promise<void> {
  const formatBatch = options.timestamps ? createTimestampFormatter(run) : undefined;
  if (options.json || options.maxBytes !== undefined) {
    const result = await readText(run, { ...options, formatBatch });
    return writeStdout(options.json ? `${formatJson(result)}\n` : result.output);
  }
  for await (const batch of renderLog(run, options)) writeStdout(await formatBatch?.(batch) ?? batch.bytes);
}
