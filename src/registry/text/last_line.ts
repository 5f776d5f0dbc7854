import { createLogRenderer, renderChunk } from "../../control/text/log_renderer.ts";
import { getOutputLayout } from "../../model/output_layout.ts";
import type { Run } from "../../model/run.ts";
import { LogReader } from "../../store/log_reader.ts";
import type { Store } from "../../store/store.ts";
import { toText } from "../../text/bytes.ts";

/** The size of the output suffix that is rendered. */
const SUFFIX_BYTES = 4096;

/** Returns the last non-blank rendered line of the current attempt before log offset `endOffset`, or "". */
export async function readLastLine(store: Store, run: Run, endOffset: number): Promise<string> {
  const offset = Math.max(run.logStart, endOffset - SUFFIX_BYTES);
  const bytes = await new LogReader(store, run.id).readRetainedBytes(offset, endOffset);
  const layout = { ...getOutputLayout(run), attempts: [] }, renderer = createLogRenderer(layout, { offset });
  let text = "";
  for (const batch of renderChunk(renderer, layout, bytes)) text += toText(batch.bytes);
  text = (text + toText(renderer.peek().bytes)).trimEnd();
  // The suffix can start inside a character.
  return text.slice(text.lastIndexOf("\n") + 1).replace(/^\ufffd+/, "").trim();
}
