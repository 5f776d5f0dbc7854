import { isWaiting } from "../../model/run_report.ts";
import { sleep } from "../../os/timers.ts";
import { connectToSupervisor } from "../../supervisor/ipc/socket.ts";
import { raceAbort } from "../race_abort.ts";
import type { QuestionWaitOptions, RunController } from "../run_controller.ts";

/** For a run whose activity no supervisor reports, such as one that a registry's client owns. */
const POLL_INTERVAL_MS = 200;

/** Implements `RunController.waitForQuestion` for the run in `runDirectory`. */
export async function waitForQuestion(
  run: RunController,
  runDirectory: string,
  { knownQuestionSince, signal }: QuestionWaitOptions,
): Promise<boolean> {
  for (;; await sleep(POLL_INTERVAL_MS, signal)) {
    using channel = await connectToSupervisor(runDirectory, { op: "watch" });
    for (let message; (message = channel && await raceAbort(channel.receiveMessage("activity"), signal));) {
      const { activity } = message;
      if (activity?.state === "waiting" && new Date(activity.since).toISOString() !== knownQuestionSince) return true;
    }
    const { report } = await run.reloadRun({ signal });
    if (report.endedAt || report.attempt !== run.report.attempt) return false;
    if (isWaiting(report) && report.activity!.since !== knownQuestionSince) return true;
  }
}
