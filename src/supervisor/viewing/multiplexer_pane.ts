import { writeToSharedDescriptor } from "../../os/descriptor.ts";
import { withTimeout } from "../../os/timers.ts";
import { toBytes } from "../../text/bytes.ts";
import { addSignalListeners, getTerminalSize } from "./process_terminal.ts";
import type { Run, TerminalSize } from "../../model/run.ts";
import { openView } from "./view.ts";

/** Timeout for the pane to display the run's final output. */
const CLOSE_TIMEOUT_MS = 500;

/** Timeout for screen to resize the window. */
const RESIZE_TIMEOUT_MS = 2000;

/** Resizes this process's screen window, which starts at 80x24. screen's `width` command needs an attached display. */
async function resizeScreenWindow({ cols, rows }: TerminalSize): Promise<void> {
  const size = getTerminalSize(), resized = Promise.withResolvers<unknown>();
  if (size.cols === cols && size.rows === rows) return;
  using _listener = addSignalListeners(["SIGWINCH"], resized.resolve);
  await writeToSharedDescriptor(1, toBytes(`\x1b[8;${rows};${cols}t`));
  await withTimeout(RESIZE_TIMEOUT_MS, resized.promise);
}

/** Displays the run in the supervisor's own terminal, a tmux or screen pane, which attaches as an ordinary viewer. */
export async function openPaneView(runDirectory: string, run: Run): Promise<{ waitForClose(): Promise<unknown> }> {
  if (run.backend === "screen" && run.terminal) await resizeScreenWindow(run.terminal);
  const view = await openView(runDirectory, run, { readOnly: false, inMultiplexerPane: true });
  return { waitForClose: () => withTimeout(CLOSE_TIMEOUT_MS, Promise.resolve(view?.closed)) };
}
