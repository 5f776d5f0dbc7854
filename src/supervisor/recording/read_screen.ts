import type { Run } from "../../model/run.ts";
import { LogFileReader } from "../../store/state/log_file_reader.ts";
import { Emulator } from "../../terminal/emulator.ts";
import { loadScreenState } from "./screen_file.ts";

/** Replay limit. A checkpoint is normally much closer to the end of the log, but a run on pipes has none. */
const MAX_REPLAY_BYTES = 2 << 20;

/** Returns the screen of a live or finished run, using only the files in `runDirectory`. */
export async function replayScreen(runDirectory: string, run: Run): Promise<Emulator> {
  using log = new LogFileReader(runDirectory);
  const screen = loadScreenState(runDirectory, run);
  const emulator = new Emulator(screen, run.terminal === null);
  await emulator.replayLog(log, screen, log.getEndOffset(), MAX_REPLAY_BYTES);
  return emulator;
}

/** Returns the text of {@linkcode replayScreen}. */
export async function readScreen(runDirectory: string, run: Run): Promise<string> {
  return (await replayScreen(runDirectory, run)).getText();
}
