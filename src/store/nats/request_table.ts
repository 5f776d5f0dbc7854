/**
 * A map from consecutive ids to the values of pending requests, oldest first.
 *
 * A plain `Map` is slow for this. Each rehash leaves the old table linked to the new one, and V8 keeps that chain until
 * the next major collection, so every finished request would be copied to the old generation with all that it
 * references. This table empties an entry when it deletes it.
 */
export class RequestTable<Value> {
  readonly #entries = new Map<number, { value?: Value }>();
  #lastId = 0;

  /** Adds `value`, and returns its id. */
  add(value: Value): number {
    this.#entries.set(++this.#lastId, { value });
    return this.#lastId;
  }

  get(id: number): Value | undefined {
    return this.#entries.get(id)?.value;
  }

  delete(id: number): void {
    const entry = this.#entries.get(id);
    if (entry) entry.value = undefined;
    this.#entries.delete(id);
  }

  *[Symbol.iterator](): Generator<[id: number, value: Value]> {
    for (const [id, { value }] of this.#entries) yield [id, value!];
  }
}
