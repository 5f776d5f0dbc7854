import { getErrorMessage } from "../../model/errors.ts";
import { isLive } from "../../model/run.ts";
import type { RunInfo } from "../../client/run_info.ts";
import { copyText, createElement, createIconButton } from "../dom.ts";
import { getRunTitle } from "../labels.ts";
import { openStopDialog } from "./dialogs.ts";
import type { Notice } from "./notice.ts";
import type { OutputPanel } from "./output_panel.ts";
import type { RunViewApi } from "./run_view_api.ts";
import { openShareDialog } from "./share_dialog.ts";

/** The buttons of a run view. It has a button only for the operations that `api` provides. */
export class Toolbar {
  readonly element = createElement("div.toolbar");
  readonly #panel: OutputPanel;
  readonly #notice: Notice;
  readonly #stopButton: HTMLButtonElement | undefined;
  #stopDialog: HTMLDialogElement | undefined;
  #isStopRequested = false;
  #run: RunInfo | undefined;

  constructor(root: ShadowRoot, api: RunViewApi, panel: OutputPanel, notice: Notice) {
    [this.#panel, this.#notice] = [panel, notice];
    const { stopRun, createShareLink } = api;
    const copyButton = createIconButton("copy", "Copy", () => {
      this.#runAction(copyButton, "Copying…", "copy", async () => {
        const { text, message } = await panel.readCopiedText();
        if (!copyText(text)) throw new Error("clipboard access was denied");
        notice.showResult(message);
      });
    });
    // A button that took the focus would clear the selection.
    copyButton.onmousedown = (event) => event.preventDefault();
    const downloadButton = createIconButton("download", "Download", () => {
      this.#runAction(downloadButton, "Downloading the log…", "download the log", async () => {
        downloadBlob(await (await api.fetchLog()).blob(), `${this.#run!.name ?? api.session}.log`);
        notice.clearNotice();
      });
    });
    this.element.append(createIconButton("search", "Search", () => panel.openSearch()), copyButton, downloadButton);
    if (createShareLink) {
      this.element.append(createIconButton("share", "Share", () => openShareDialog(root, createShareLink)));
    }
    if (!stopRun) return;
    const stopButton = this.#stopButton = createIconButton("stop", "Stop", () => {
      const run = this.#run!;
      this.#stopDialog = openStopDialog(root, getRunTitle(run), () => {
        this.#isStopRequested = true;
        this.#runAction(stopButton, "Stopping…", "stop the run", () => stopRun(run.attempt));
      });
    });
    stopButton.className = "stop";
    this.element.append(stopButton);
  }

  setRun(run: RunInfo): void {
    const previous = this.#run, stopButton = this.#stopButton;
    this.#run = run;
    if (previous && isLive(previous.status) && (!isLive(run.status) || run.attempt !== previous.attempt)) {
      // The dialog and the notice were about the attempt that has ended.
      this.#stopDialog?.close();
      if (this.#isStopRequested) this.#notice.clearNotice();
      this.#isStopRequested = false;
    }
    if (!stopButton) return;
    if (!isLive(run.status) && stopButton.matches(":focus")) this.#panel.focus();
    stopButton.hidden = !isLive(run.status);
  }

  /** Runs `action` unless `button` is busy with an earlier one. Disabling the button would drop its focus. */
  async #runAction(
    button: HTMLButtonElement,
    progressMessage: string,
    actionName: string,
    action: () => Promise<unknown>,
  ): Promise<void> {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    this.#notice.showProgress(progressMessage);
    try {
      await action();
    } catch (error) {
      this.#notice.showFailure(`Cannot ${actionName}: ${getErrorMessage(error)}`);
    }
    button.ariaBusy = null;
  }
}

function downloadBlob(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  createElement("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
