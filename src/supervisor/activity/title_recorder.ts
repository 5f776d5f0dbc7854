import { startTimer, type Timer } from "../../os/timers.ts";
import type { RunRecordWriter } from "../run_record_writer.ts";

/** Programs animate their title, so it is stored at most once in this time. */
const STORE_INTERVAL_MS = 1000;

const MAX_TITLE_LENGTH = 256;

/** Stores a run's terminal title in its record. */
export class TitleRecorder implements Disposable {
  readonly #recordWriter: RunRecordWriter;
  readonly #maskSecrets: (text: string) => string;
  #title?: string;
  #timer?: Timer;

  constructor(recordWriter: RunRecordWriter, maskSecrets: (text: string) => string) {
    this.#recordWriter = recordWriter;
    this.#maskSecrets = maskSecrets;
  }

  /** Sets the title, which is not masked. An empty one removes it. */
  setTitle(title: string): void {
    this.#title = title;
    if (!this.#timer) this.#storeTitle();
  }

  /** Stores the last title. */
  [Symbol.dispose](): void {
    this.#timer?.cancel();
    this.#storeTitle();
    this.#timer?.cancel();
  }

  #storeTitle(): void {
    this.#timer = undefined;
    if (this.#title === undefined) return;
    const terminalTitle = this.#maskSecrets(this.#title).slice(0, MAX_TITLE_LENGTH).toWellFormed() || undefined;
    if (terminalTitle === this.#recordWriter.run.terminalTitle) return;
    this.#recordWriter.update((run) => ({ ...run, terminalTitle, updatedAt: Date.now() }));
    this.#timer = startTimer(STORE_INTERVAL_MS, () => this.#storeTitle());
  }
}
