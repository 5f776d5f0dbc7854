import { getSizeAt } from "../../control/text/log_renderer.ts";
import type { TerminalSize } from "../../model/run.ts";
import { Emulator } from "../../terminal/emulator.ts";
import { EscapeScanner } from "../../terminal/escape_scanner.ts";
import { createBlankScreen, DEFAULT_TERMINAL_SIZE, MAX_TERMINAL_CELLS } from "../../terminal/screen_state.ts";
import { isScreenScrolledOut } from "../../terminal/scroll_checkpoint.ts";
import { toText } from "../../text/bytes.ts";
import { getChunkLength } from "../../text/output_chunk.ts";
import { findFirstChange, type StoredLog } from "./stored_log.ts";
import { readSlices } from "./read_slices.ts";

/** Less new output than this is emulated whole. More is first scanned for a point at which a replay can start. */
const MAX_UNSCANNED_BYTES = 1 << 20;

/** Returns the size of the screen at `offset`. A client can report any size, so it is clamped to bound the memory. */
function getScreenSize({ layout }: StoredLog, offset: number): TerminalSize {
  const { cols, rows } = getSizeAt(layout, offset) ?? DEFAULT_TERMINAL_SIZE;
  return { cols: Math.min(cols, MAX_TERMINAL_CELLS), rows: Math.min(rows, MAX_TERMINAL_CELLS) };
}

/** Keeps the screen of a run that has no supervisor on this machine, by replaying the output since the last read. */
export class ScreenReplay {
  #state?: { emulator: Emulator; log: StoredLog };
  #queue: Promise<unknown> = Promise.resolve();

  /** The approximate memory of the emulator. */
  get retainedBytes(): number {
    return this.#state?.emulator.estimateBytes() ?? 0;
  }

  /** Returns the result of `read` for the screen at the end of `log`. After an abort, the next call continues. */
  readScreen<T>(log: StoredLog, signal: AbortSignal, read: (emulator: Emulator) => T): Promise<T> {
    const result = this.#queue.then(async () => read(await this.#replayLog(log, signal)));
    this.#queue = result.catch(() => {});
    return result;
  }

  async #replayLog(log: StoredLog, signal: AbortSignal): Promise<Emulator> {
    const { logStart } = log.layout.attempts.at(-1)!, { logBytes } = log.report;
    let emulator = this.#state?.emulator;
    if (emulator && emulator.offset > logBytes) return emulator;
    // Output that was deleted after it had been replayed is still on the screen.
    const changeOffset = this.#state ? findFirstChange(this.#state.log, { ...log, discardedRanges: [] }) : 0;
    const isNewAttempt = this.#state?.log.layout.attempts.length !== log.layout.attempts.length;
    if (!emulator || isNewAttempt || changeOffset < emulator.offset) emulator = createEmulator(log, logStart, "");
    if (logBytes - emulator.offset > MAX_UNSCANNED_BYTES) emulator = await skipScrolledOutput(log, emulator, signal);
    this.#state = { emulator, log };
    for (const to of [...log.layout.earlierSizes.map(({ endOffset }) => endOffset), logBytes]) {
      emulator.resize(getScreenSize(log, emulator.offset));
      for await (const slice of readSlices(log, { from: emulator.offset, to, signal })) {
        if (slice instanceof Uint8Array) await emulator.write(slice);
        emulator.offset += getChunkLength(slice);
      }
    }
    emulator.resize(getScreenSize(log, Infinity));
    await emulator.write(new Uint8Array());
    return emulator;
  }
}

function createEmulator(log: StoredLog, offset: number, modes: string): Emulator {
  return new Emulator({ ...createBlankScreen(offset, getScreenSize(log, offset)), paint: modes }, !log.layout.terminal);
}

/** Returns an emulator at a late slice that scrolls all earlier output away, or `emulator` if there is none. */
async function skipScrolledOutput(log: StoredLog, emulator: Emulator, signal: AbortSignal): Promise<Emulator> {
  const scanner = new EscapeScanner();
  scanner.push(emulator.serializeScannerState(), () => false);
  let offset = emulator.offset, start: { offset: number; modes: string } | undefined;
  for await (const slice of readSlices(log, { from: offset, signal })) {
    if (slice instanceof Uint8Array) {
      scanner.push(slice, () => false);
      const isDue = !start || offset - start.offset >= MAX_UNSCANNED_BYTES;
      if (isDue && isScreenScrolledOut(scanner.modes, getScreenSize(log, offset), () => toText(slice))) {
        start = { offset, modes: scanner.modes.serializeModes() };
      }
    }
    offset += getChunkLength(slice);
  }
  return start ? createEmulator(log, start.offset, start.modes) : emulator;
}
