import type { Run } from "../../model/run.ts";
import type { RunTable } from "../../store/state/run_table.ts";
import { loadScreenState } from "../../supervisor/recording/screen_file.ts";
import { EscapeScanner } from "../../terminal/escape_scanner.ts";
import { toBytes } from "../../text/bytes.ts";

/** More than a supervisor leaves after its screen's checkpoint. */
const MAX_SCAN_BYTES = 2 << 20;

/** Returns whether the output of `run` up to `endOffset` leaves its terminal on the alternate screen. */
export function isFullScreen(runs: RunTable, run: Run, endOffset: number): boolean {
  if (!run.terminal) return false;
  const { paint, offset } = loadScreenState(runs.getRunDirectory(run.id), run), scanner = new EscapeScanner();
  scanner.push(toBytes(paint), () => false);
  for (const chunk of runs.readOutput(run.id, Math.max(offset, endOffset - MAX_SCAN_BYTES), endOffset)) {
    if (chunk instanceof Uint8Array) scanner.push(chunk, () => false);
  }
  return scanner.modes.isAlternateScreen;
}
