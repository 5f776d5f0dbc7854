import type { RunInfo } from "../../client/run_info.ts";
import type { WireStep } from "../../model/text_wire.ts";
import { escapeControlCharacters } from "../../text/escapes.ts";
import { createElement, setText } from "../dom.ts";
import type { LogSource } from "../log/log_source.ts";
import { type TaskContext, ThrottledTask } from "../throttled_task.ts";
import { AnswerBar } from "./answer_bar.ts";
import { InputQueue } from "./input_queue.ts";
import { Notice } from "./notice.ts";
import { OutputPanel } from "./output_panel.ts";
import { RunDetails } from "./run_details.ts";
import type { ViewUpdate } from "./run_updates.ts";
import type { RunViewApi } from "./run_view_api.ts";
import { Toolbar } from "./toolbar.ts";

/** Where the user types into a text field instead of the terminal. */
const PHONE_QUERY = "(pointer: coarse), (max-width: 720px)";

const STEPS_PAUSE_MS = 250;

/** The output, question, input controls and details of a run. */
export class RunBody {
  readonly element: HTMLElement;
  readonly panel: OutputPanel;
  readonly toolbar: Toolbar;
  readonly details: RunDetails;
  readonly #question = createElement("p.question", { role: "status" });
  readonly #input: { queue: InputQueue; bar: AnswerBar } | undefined;
  readonly #phoneQuery = matchMedia(PHONE_QUERY);
  readonly #stepsTask: ThrottledTask;
  readonly #steps: WireStep[] = [];
  #lastStepSeq = 0;
  #run: RunInfo | undefined;

  constructor(root: ShadowRoot, api: RunViewApi, source: LogSource, context: TaskContext) {
    const panel = this.panel = new OutputPanel(root, api, source, context), notice = new Notice(() => panel.focus());
    this.toolbar = new Toolbar(root, api, panel, notice);
    this.details = new RunDetails(api.getRunUrl, (offset) => panel.showOffset(offset));
    this.#stepsTask = new ThrottledTask(() => this.#loadSteps(source, context.signal), STEPS_PAUSE_MS, context);
    panel.element.append(notice.element, this.#question);
    if (api.sendInput) {
      const queue = new InputQueue(api.sendInput, (message) => notice.showFailure(message));
      this.#input = { queue, bar: new AnswerBar(queue, () => notice.clearNotice()) };
      panel.element.append(this.#input.bar.element);
      this.#phoneQuery.addEventListener("change", () => this.#showRun(this.#run!), { signal: context.signal });
    }
    this.element = createElement("div.panes", {}, panel.element, this.details.element);
    this.#stepsTask.requestCall();
  }

  /** Applies an update of the run itself. After `end`, the result resolves once the last output is displayed. */
  applyUpdate(update: ViewUpdate): Promise<unknown> | undefined {
    const { store } = this.panel.log, follower = this.panel.screen?.follower;
    switch (update.type) {
      case "output": {
        const { offset, bytes } = update;
        if (offset !== undefined) follower?.addOutput({ offset, bytes });
        return void store.refreshLines(offset === undefined ? 0 : offset + bytes.length);
      }
      case "step":
        return void this.#stepsTask.requestCall();
      case "status": {
        const getGeometry = (run: RunInfo | undefined) => JSON.stringify([run?.attempt, run?.terminal]);
        if (getGeometry(update.run) !== getGeometry(this.#run)) {
          store.refreshLines();
          follower?.reloadScreen();
        }
        return void this.#showRun(update.run);
      }
      case "gap":
      case "skip":
      case "end": {
        const refreshed = Promise.all([store.refreshLines(), this.#stepsTask.requestCall(), follower?.reloadScreen()]);
        return update.type === "end" ? refreshed : undefined;
      }
    }
  }

  #showRun(run: RunInfo): void {
    this.#run = run;
    const activity = run.activity?.state === "waiting" ? run.activity : null;
    const input = run.acceptsInput ? this.#input : undefined;
    const hasLiveTerminal = input && run.terminal && !this.#phoneQuery.matches;
    this.panel.setRun(run, hasLiveTerminal ? (text) => input.queue.sendCharacters(text) : undefined);
    this.toolbar.setRun(run);
    this.details.showRun(run);
    const prompt = activity?.prompt?.split("\n").map(escapeControlCharacters).join("\n").trim();
    setText(this.#question, activity ? prompt || "The command is waiting for input." : "");
    if (!this.#input) return;
    this.#input.queue.questionSince = activity?.since;
    this.#input.bar.setActivity(activity);
    this.#input.bar.element.hidden = !input || !!hasLiveTerminal;
  }

  async #loadSteps(source: LogSource, signal: AbortSignal): Promise<void> {
    for (let hasMore = true; hasMore;) {
      const { steps, next } = await source.getSteps(this.#lastStepSeq, signal);
      [this.#lastStepSeq, hasMore] = [next ?? steps.at(-1)?.seq ?? this.#lastStepSeq, next !== null];
      // The header already displays the exit code.
      for (const step of steps.filter(({ step }) => step !== "exit")) {
        this.#steps.push(step);
        this.details.addStep(step);
      }
      if (steps.length > 0) this.panel.log.setSteps(this.#steps);
    }
  }
}
