import { sleep, startTimer, type Timer, withTimeout } from "../os/timers.ts";
import type { Run, SupervisedRun, Supervision } from "../model/run.ts";
import type { RunTable } from "../store/state/run_table.ts";

/** How long a reply waits for a write to the database. */
export const COMMIT_TIMEOUT_MS = 2000;

/** Maximum retry delay while the database is locked or the disk is full. */
const MAX_BACKOFF_MS = 2000;

/**
 * Write-behind cache of a supervisor's run record. Updates apply to `run` immediately and are retried until the
 * database accepts them, so a busy database never blocks the supervisor.
 */
export class RunRecordWriter implements Disposable {
  run: SupervisedRun;
  readonly #runs: RunTable;
  readonly #listeners: (() => void)[] = [];
  #pendingUpdates: ((run: SupervisedRun) => SupervisedRun)[] = [];
  #flushed: Promise<void> = Promise.resolve();
  /** Set while all pending updates are deferred. */
  #deferralTimer?: Timer;
  #isClosed = false;

  constructor(runs: RunTable, run: SupervisedRun) {
    this.#runs = runs;
    this.run = run;
  }

  /** Applies an update to the record. Resolves once it is committed, and never rejects. */
  update(applyUpdate: (run: SupervisedRun) => SupervisedRun): Promise<void> {
    if (this.#queueUpdate(applyUpdate) || this.#deferralTimer) this.#startFlush();
    for (const listener of this.#listeners) listener();
    return this.#flushed;
  }

  /** Like {@linkcode update}, but commits with the next update or after `delayMs`, whichever is first. */
  deferUpdate(applyUpdate: (run: SupervisedRun) => SupervisedRun, delayMs: number): void {
    if (this.#queueUpdate(applyUpdate)) this.#deferralTimer = startTimer(delayMs, () => this.#startFlush());
    for (const listener of this.#listeners) listener();
  }

  /** Resolves once other processes can read the updates so far, except deferred ones, or after `COMMIT_TIMEOUT_MS`. */
  async waitForCommit(): Promise<void> {
    if (this.#pendingUpdates.length > 0) await withTimeout(COMMIT_TIMEOUT_MS, this.#flushed);
  }

  /** Calls `listener` after every later update of `run`. */
  addListener(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** Merges `fields` into `run.local`. Resolves like {@linkcode update}. */
  updateLocal(fields: Partial<Supervision>): Promise<void> {
    return this.update((run) => ({ ...run, updatedAt: Date.now(), local: { ...run.local, ...fields } }));
  }

  /** Discards uncommitted updates. The run lock is about to be released, and another attempt may claim the record. */
  [Symbol.dispose](): void {
    this.#isClosed = true;
  }

  /** Returns whether `applyUpdate` is the only pending update. */
  #queueUpdate(applyUpdate: (run: SupervisedRun) => SupervisedRun): boolean {
    this.run = applyUpdate(this.run);
    return this.#pendingUpdates.push(applyUpdate) === 1;
  }

  #startFlush(): void {
    this.#deferralTimer?.cancel();
    this.#deferralTimer = undefined;
    this.#flushed = this.#flushUpdates();
  }

  async #flushUpdates(): Promise<void> {
    for (let backoffMs = 1; !this.#isClosed; backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS)) {
      try {
        const applyPendingUpdates = (stored: Run): Run =>
          stored.local ? this.#pendingUpdates.reduce((run, applyUpdate) => applyUpdate(run), stored) : stored;
        this.#runs.database.runWithoutBusyTimeout(() => this.#runs.update(this.run.id, applyPendingUpdates));
        this.#pendingUpdates = [];
        return;
      } catch {
        await sleep(backoffMs);
      }
    }
  }
}
