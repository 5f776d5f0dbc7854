import assert from "node:assert/strict";
import { withDeadline } from "./wait.ts";

/** Waits for patterns in a text whose owner reports each change. */
export class TextWatcher {
  #nextChange = Promise.withResolvers<void>();
  #hasEnded = false;

  /** Wakes all pending waits, which read the text again. */
  notifyChange() {
    this.#nextChange.resolve();
    this.#nextChange = Promise.withResolvers();
  }

  /** Marks the text as final, so that a wait without a match fails instead of timing out. */
  notifyEnd() {
    this.#hasEnded = true;
    this.notifyChange();
  }

  /** Resolves to the match once `getText()` matches `pattern`. `describeText` completes the error message. */
  waitForMatch(pattern: RegExp | string, getText: () => string, describeText: () => string): Promise<string[]> {
    const describeWait = () => `${pattern} ${describeText()}`;
    const findMatch = async () => {
      for (;;) {
        const text = getText();
        const match = typeof pattern === "string" ? text.includes(pattern) && [pattern] : pattern.exec(text);
        if (match) return match;
        assert(!this.#hasEnded, `Output ended without ${describeWait()}`);
        await this.#nextChange.promise;
      }
    };
    return withDeadline(describeWait, findMatch());
  }
}
