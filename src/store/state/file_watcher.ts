import { withTimeout } from "../../os/timers.ts";

/**
 * Waits for file system events on a file, or on the entries of a directory. All watchers in a process share the
 * runtime's one notification thread, so a wait occupies no thread of its own.
 */
export class FileWatcher implements Disposable {
  readonly #signal?: AbortSignal;
  readonly #onAbort = (): void => this.notifyChange();
  #watcher?: Deno.FsWatcher;
  #change = Promise.withResolvers<true>();

  /** Starts watching `path`. Aborting `signal` makes {@linkcode FileWatcher.waitForChange} reject. */
  constructor(path: string, signal?: AbortSignal) {
    signal?.throwIfAborted();
    this.#signal = signal;
    signal?.addEventListener("abort", this.#onAbort);
    // If `path` is missing or the per-user inotify limit is reached, waits end by timeout, so callers poll.
    this.#forwardEvents(path).catch(() => {});
  }

  /** Ends the pending wait, or the next one, as a file system event does. */
  notifyChange(): void {
    this.#change.resolve(true);
  }

  /** Resolves to true once an event has occurred since the previous wait ended, or to false after `timeoutMs`. */
  async waitForChange(timeoutMs: number): Promise<boolean> {
    this.#signal?.throwIfAborted();
    const hasChanged = await withTimeout(timeoutMs, this.#change.promise) ?? false;
    this.#change = Promise.withResolvers();
    this.#signal?.throwIfAborted();
    return hasChanged;
  }

  [Symbol.dispose](): void {
    this.#signal?.removeEventListener("abort", this.#onAbort);
    const watcher = this.#watcher;
    this.#watcher = undefined;
    watcher?.close();
  }

  async #forwardEvents(path: string): Promise<void> {
    for await (const _event of this.#watcher = Deno.watchFs(path, { recursive: false })) this.notifyChange();
  }
}
