import { getOutputLayout, type OutputLayout } from "../../model/output_layout.ts";
import type { Run } from "../../model/run.ts";
import { sleep } from "../../os/timers.ts";
import type { LogChunkSource } from "../../store/log_reader.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import type { ReadOutputOptions } from "../run_controller.ts";

/** A log that can be rendered as text. A `RunController` is one. */
export interface TextSource {
  readonly layout: OutputLayout;
  readonly report: { readonly logBytes: number };
  readOutput(options: ReadOutputOptions): AsyncIterable<OutputChunk> | Iterable<OutputChunk>;
}

/** Returns the first `logBytes` of the log of `run` in `store`. The source cannot follow. */
export function createStoredSource(store: LogChunkSource, run: Run, logBytes: number): TextSource {
  return {
    layout: getOutputLayout(run),
    report: { logBytes },
    readOutput: ({ from = 0, to = logBytes }) => store.readOutput(run.id, from, Math.min(to, logBytes)),
  };
}

/** The longest time for which a reader keeps the event loop, apart from one chunk. */
const TIME_SLICE_MS = 20;

/** Yields the output of `source`, and lets timers and other clients run: a stored log is read in microtasks. */
export async function* readCooperatively(source: TextSource, options: ReadOutputOptions): AsyncGenerator<OutputChunk> {
  let sliceEnd: number | undefined;
  for await (const chunk of source.readOutput(options)) {
    if (performance.now() > (sliceEnd ??= performance.now() + TIME_SLICE_MS)) {
      await sleep(0);
      sliceEnd = undefined;
    }
    options.signal?.throwIfAborted();
    yield chunk;
  }
}
