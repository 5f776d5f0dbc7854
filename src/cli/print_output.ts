import type { OutputChunk } from "../text/output_chunk.ts";
import { sleep } from "../os/timers.ts";
import { formatGapMarker } from "../text/escapes.ts";
import { writeStdout } from "./print.ts";

/** After a larger chunk, the loop yields to the event loop. */
const YIELD_THRESHOLD_BYTES = 65_536;

/**
 * Writes a run's `output` to stdout unchanged, unless stdout is a terminal. A terminal gets it without queries, and its
 * modes are reset afterwards, also when SIGTERM or SIGINT exits the process. `handlesInterrupt` leaves SIGINT to the
 * caller.
 */
export async function printOutput(
  output: AsyncIterable<OutputChunk>,
  { handlesInterrupt = false } = {},
): Promise<void> {
  if (!Deno.stdout.isTerminal()) {
    for await (const chunk of output) writeStdout(chunk instanceof Uint8Array ? chunk : formatGapMarker(chunk.gap));
    return;
  }
  const filter = new (await import("../supervisor/viewing/display_filter.ts")).DisplayFilter();
  for (const [signalName, signalNumber] of [["SIGINT", 2], ["SIGTERM", 15]] as const) {
    if (signalName === "SIGINT" && handlesInterrupt) continue;
    Deno.addSignalListener(signalName, () => {
      writeStdout(filter.resetModes());
      Deno.exit(128 + signalNumber);
    });
  }
  try {
    for await (const chunk of output) {
      writeStdout(filter.filterOutput(chunk));
      // Signal listeners run only between macrotasks, and reading a stored log uses only microtasks.
      if (chunk instanceof Uint8Array && chunk.length > YIELD_THRESHOLD_BYTES) await sleep(0);
    }
  } finally {
    writeStdout(filter.resetModes());
  }
}
