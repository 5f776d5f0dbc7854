import { toBytes } from "../../text/bytes.ts";
import type { Activity } from "../../model/activity.ts";
import { formatExitMessage, getOutcome, type Run } from "../../model/run.ts";
import { createRunEvent } from "../../model/run_event.ts";
import { toRunReport } from "../../model/run_report.ts";
import { reapChildOnExit } from "../../os/child_exit.ts";
import { openPipe } from "../../os/descriptor.ts";
import { type FfiBuffer, libc } from "../../os/libc.ts";
import { spawnProcess } from "../../os/spawn.ts";
import { startTimer, type Timer } from "../../os/timers.ts";
import { NOTIFY_HOOK_VARIABLE } from "../process_tree.ts";
import type { RunRecordWriter } from "../run_record_writer.ts";
import type { ActivityMonitor } from "./activity_monitor.ts";

/** A question that is answered within this time, as by a script, causes no notification. */
const DEBOUNCE_MS = 500;

/** A question that follows a viewer's keystroke within this time is on that viewer's screen. */
const TYPING_WINDOW_MS = 3000;

/** Runs the `--notify` command for a run's questions and its end. It never waits for the command. */
export class Notifier {
  readonly #command: string;
  readonly #env: Record<string, string>;
  readonly #recordWriter: RunRecordWriter;
  #timer?: Timer;
  #question?: Activity;
  #notified?: { prompt: string | null; inputTime: number; endTime?: number };

  /** `command` is a script for `sh -c`, and `callerEnv` its environment. */
  constructor(
    command: string,
    callerEnv: Record<string, string>,
    recordWriter: RunRecordWriter,
    monitor: ActivityMonitor,
  ) {
    // A run that the command starts must not notify again, which could repeat without end.
    const { RUNWATCH_NOTIFY: _command, ...env } = callerEnv;
    [this.#command, this.#env, this.#recordWriter] = [command, env, recordWriter];
    monitor.addListener((activity) => this.#handleActivity(activity, monitor));
  }

  /** Notifies of the end of the attempt, whose outcome is in the record. */
  notifyEnded(): void {
    this.#timer?.cancel();
    this.#spawnCommand("ended");
  }

  #handleActivity(activity: Activity, monitor: ActivityMonitor): void {
    if (activity.since === this.#question?.since) return;
    this.#timer?.cancel();
    this.#question = activity;
    const now = performance.now(), notified = this.#notified;
    if (notified) notified.endTime ??= now;
    if (activity.state !== "waiting" || now - monitor.lastViewerInputTime < TYPING_WINDOW_MS) return;
    // A redraw, as after a resize, interrupts a question that nobody has answered.
    const isRedraw = notified?.inputTime === monitor.lastInputTime && notified.prompt === activity.prompt &&
      now - notified.endTime! < TYPING_WINDOW_MS;
    if (isRedraw) return void (notified.endTime = undefined);
    this.#timer = startTimer(DEBOUNCE_MS, () => {
      this.#notified = { prompt: monitor.activity.prompt, inputTime: monitor.lastInputTime };
      this.#spawnCommand("waiting");
    });
  }

  #spawnCommand(type: "waiting" | "ended"): void {
    const { run } = this.#recordWriter;
    const env = {
      ...this.#env,
      [NOTIFY_HOOK_VARIABLE]: run.id,
      RUNWATCH_EVENT: type,
      RUNWATCH_RUN_ID: run.id,
      RUNWATCH_RUN_NAME: run.name ?? "",
      RUNWATCH_MESSAGE: formatMessage(run),
    };
    const { reader, writer } = openPipe(),
      input = toBytes(`${JSON.stringify(createRunEvent(type, toRunReport(run)))}\n`);
    // An event is smaller than a pipe's capacity, so this write does not block.
    libc.write(writer, input as FfiBuffer, input.length);
    libc.close(writer);
    const argv = ["sh", "-c", 'cd "$1"; exec /bin/sh -c "$2"', "sh", run.cwd, this.#command];
    try {
      reapChildOnExit(spawnProcess("/bin/sh", argv, env, [reader, "/dev/null", "/dev/null"]));
    } catch {
      // A notification that cannot be sent, as at the process limit, must not affect the run.
    } finally {
      libc.close(reader);
    }
  }
}

/** Returns a sentence for a person. It never starts with output, which a program could take for an option. */
function formatMessage(run: Run): string {
  const outcome = getOutcome(run), subject = `Run ${run.name ?? run.id.slice(0, 8)}`;
  if (outcome) return `${subject} ended: ${outcome.status} (${formatExitMessage(outcome).replace("ended: ", "")})`;
  return `${subject} is waiting for input${run.activity?.prompt ? `: ${run.activity.prompt}` : ""}`;
}
