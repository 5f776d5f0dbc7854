import type { Run } from "../../model/run.ts";
import { ignoreNotFound } from "../../store/state/state_directory.ts";
import { createBlankScreen, DEFAULT_TERMINAL_SIZE, type ScreenState } from "../../terminal/screen_state.ts";

/** Writes `screen.json` atomically. Write errors are ignored, because only viewers use the file. */
export function saveScreenState(runDirectory: string, screen: ScreenState): void {
  try {
    Deno.writeTextFileSync(`${runDirectory}/screen.next`, JSON.stringify(screen), { mode: 0o600 });
    Deno.renameSync(`${runDirectory}/screen.next`, `${runDirectory}/screen.json`);
  } catch {
    // Readers replay the log from an earlier checkpoint.
  }
}

/** Loads the latest checkpoint of the run's current attempt, or a blank screen if there is none. */
export function loadScreenState(runDirectory: string, run: Pick<Run, "logStart" | "terminal">): ScreenState {
  const text = ignoreNotFound(() => Deno.readTextFileSync(`${runDirectory}/screen.json`));
  const stored: ScreenState | undefined = text ? JSON.parse(text) : undefined;
  return stored && stored.offset >= run.logStart
    ? stored
    : createBlankScreen(run.logStart, run.terminal ?? DEFAULT_TERMINAL_SIZE);
}
