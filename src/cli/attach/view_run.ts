import { type AttachPlan, createNotRunningError } from "../../backends/attach_plan.ts";
import { getDisplayName } from "../../control/display_name.ts";
import type { LocalRunController } from "../../control/local/local_run_controller.ts";
import type { RunController } from "../../control/run_controller.ts";
import { getSignalNumber } from "../../os/platform.ts";
import { connectToSupervisor } from "../../supervisor/ipc/socket.ts";
import { addSignalListeners, forwardKeys, isInteractiveTerminal } from "../../supervisor/viewing/process_terminal.ts";
import { openView } from "../../supervisor/viewing/view.ts";
import { type ControlKey, DEFAULT_DETACH_KEY, formatControlKey } from "../../terminal/control_key.ts";
import { formatStatus } from "../format/run_text.ts";
import { printDiagnostic, writeStdout } from "../print.ts";
import { printOutput } from "../print_output.ts";

/** Prints the log from offset `from` until the attempt ends or `signal` is aborted. */
async function printUntilDetached(
  controller: RunController,
  from: number,
  signal: AbortSignal,
  { handlesInterrupt = false } = {},
): Promise<void> {
  try {
    await printOutput(controller.readOutput({ from, follow: true, signal }), { handlesInterrupt });
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

/** Prints the log until the attempt ends or, on a terminal, until SIGINT or SIGQUIT. Returns the exit code. */
export async function viewLog(controller: RunController, { message }: AttachPlan): Promise<number> {
  if (!Deno.stdout.isTerminal()) {
    await printOutput(controller.readOutput({ follow: true }));
    return 0;
  }
  printDiagnostic(`${message}; Ctrl-C detaches.`);
  const detach = new AbortController();
  using _listeners = addSignalListeners(["SIGINT", "SIGQUIT"], () => detach.abort());
  await printUntilDetached(controller, 0, detach.signal, { handlesInterrupt: true });
  if (detach.signal.aborted) writeStdout("\n");
  return 0;
}

/** Attaches through the supervisor's control socket, and returns the exit code. */
export async function viewOverSocket(
  controller: LocalRunController,
  { readOnly, detachKey = DEFAULT_DETACH_KEY }: { readOnly: boolean; detachKey?: ControlKey },
): Promise<number> {
  const { run, runDirectory } = controller;
  if (!isInteractiveTerminal()) {
    using channel = readOnly
      ? undefined
      : await connectToSupervisor(runDirectory, { op: "attach", readOnly, output: false });
    await channel?.receiveMessage("attached");
    const detach = new AbortController();
    if (channel) forwardKeys(channel, [detachKey]).then((isDetachKey) => isDetachKey && detach.abort());
    await printUntilDetached(controller, controller.logStart, detach.signal);
    return 0;
  }
  const name = getDisplayName(run);
  printDiagnostic(`Attaching to ${name}${readOnly ? " read-only" : ""}; ${formatControlKey(detachKey)} detaches.`);
  const closeReason = await (await openView(runDirectory, run, { readOnly, detachKey }))?.closed;
  if (!closeReason) throw createNotRunningError(run, { state: "missing" });
  if (closeReason === "detached") printDiagnostic(`Detached; ${name} is still running.`);
  else if (closeReason === "ended") {
    printDiagnostic(`${name} has ended: ${formatStatus((await controller.waitForExit()).report)}.`);
  } else return 128 + getSignalNumber(closeReason);
  return 0;
}
