import { type LogChunkSource, LogReader } from "../store/log_reader.ts";
import type { OutputChunk } from "../text/output_chunk.ts";
import type { RunController } from "./run_controller.ts";
import { getAttemptRange } from "./text/offset_range.ts";
import type { LineSelection } from "./text/render_log.ts";

/** Yields the exact bytes that `selection` covers: from the offset `after`, and counting line feeds for `tail`. */
export async function* readSelectedOutput(
  run: RunController,
  { after = 0, tail, attempt, follow, signal }: LineSelection & { follow?: boolean },
): AsyncGenerator<OutputChunk> {
  const { from, to } = getAttemptRange(run.layout, attempt), { id, logBytes } = run.report;
  const source: LogChunkSource = { readOutput: (_id, from, to) => run.readOutput({ from, to, signal }) };
  const tailOffset = tail === undefined
    ? 0
    : await new LogReader(source, id).findLastLinesOffset(tail, Math.min(to, logBytes));
  yield* run.readOutput({ from: Math.max(from, after, tailOffset), to, follow: follow && to === Infinity, signal });
}
