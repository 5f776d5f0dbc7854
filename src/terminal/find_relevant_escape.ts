/**
 * Skips text, styles and cursor movements with an automaton that takes one branch for every four bytes.
 *
 * A state is a bit offset. The table entry of a byte holds, at each state's offset, the state that follows. A shift uses
 * only the low five bits of its count, so a transition is a single shift.
 *
 * @module
 */
import { ESC } from "../text/bytes.ts";

const TEXT = 0, INTRODUCER = 5, PARAMETERS = 10, RELEVANT = 15, STATE_MASK = 31;

/** Returns whether a control sequence that ends in `byte` can set a mode or form a query without a private marker. */
export function isRelevantFinal(byte: number): boolean {
  return "chlnpqrtu".includes(String.fromCharCode(byte));
}

function getStateAfterParameters(byte: number): number {
  if (byte >= 0x30 && byte <= 0x3b) return PARAMETERS;
  return byte >= 0x40 && byte <= 0x7e && !isRelevantFinal(byte) ? TEXT : RELEVANT;
}

const TRANSITIONS = new Int32Array(256).map((_, byte) =>
  (byte === ESC ? INTRODUCER : TEXT) << TEXT | (byte === 0x5b ? PARAMETERS : RELEVANT) << INTRODUCER |
  getStateAfterParameters(byte) << PARAMETERS | RELEVANT << RELEVANT
);

/**
 * Returns the index of an escape from `start` on, before which none sets a mode or forms a query, or -1 if there is no
 * such escape. `view` is a view of `data`.
 */
export function findRelevantEscape(data: Uint8Array, view: DataView, start: number): number {
  let index = start, state = TEXT;
  for (const lastIndex = data.length - 4; index <= lastIndex; index += 4) {
    const word = view.getInt32(index, true);
    const nextState = STATE_MASK & TRANSITIONS[word >>> 24] >>
        (TRANSITIONS[word >> 16 & 0xff] >> (TRANSITIONS[word >> 8 & 0xff] >> (TRANSITIONS[word & 0xff] >> state)));
    if (nextState === RELEVANT) break;
    state = nextState;
  }
  return state === TEXT ? data.indexOf(ESC, index) : data.lastIndexOf(ESC, index - 1);
}
