import type { Run } from "../../model/run.ts";

/** The most runs in one cache. */
const MAX_ENTRY_COUNT = 64;

/** State that is derived from the logs of recently read runs. It evicts the least recently used. */
export class RunCache<Value extends { retainedBytes: number }> implements Disposable {
  readonly #entries = new Map<string, Value>();
  readonly #maxBytes: number;
  readonly #controller = new AbortController();

  /** `maxBytes` limits the sum of the values' `retainedBytes`, apart from the value that was used last. */
  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** Returns the value of `run`, calling `createValue` if there is none. Disposing of the cache aborts `signal`. */
  getValue(run: Run, createValue: (signal: AbortSignal) => Value): Value {
    // A client can register a new run under the id of a deleted one.
    const key = `${run.org} ${run.id} ${run.createdAt}`, entries = this.#entries;
    const value = entries.get(key) ?? createValue(this.#controller.signal);
    entries.delete(key);
    let totalBytes = entries.values().reduce((sum, { retainedBytes }) => sum + retainedBytes, 0);
    for (const [oldestKey, { retainedBytes }] of entries) {
      if (entries.size < MAX_ENTRY_COUNT && totalBytes <= this.#maxBytes) break;
      entries.delete(oldestKey);
      totalBytes -= retainedBytes;
    }
    entries.set(key, value);
    return value;
  }

  [Symbol.dispose](): void {
    this.#controller.abort();
  }
}
