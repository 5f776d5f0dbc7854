import { concatBytes, EMPTY_BYTES, ESC, toText } from "../text/bytes.ts";
import { findRelevantEscape, isRelevantFinal } from "./find_relevant_escape.ts";
import { TerminalModes } from "./terminal_modes.ts";
import { isQuery } from "./queries.ts";

/** Upper bounds on the length of a sequence, and of a title or hyperlink. Longer ones pass through unparsed. */
const MAX_ESCAPE_BYTES = 128, MAX_OSC_BYTES = 2048;

/** Receives a query and the number of bytes after it in the chunk. Returns true to remove it from the output. */
export type QueryHandler = (query: string, following: number) => boolean;

/**
 * Extracts modes and queries from terminal output, across any chunk boundaries. It keeps no cell state and skips SGR
 * and cursor sequences without decoding them, so it is fast enough for the recording path.
 */
export class EscapeScanner {
  readonly modes: TerminalModes = new TerminalModes();
  /** The incomplete escape sequence at the end of the previous chunk. */
  incompleteEscape: Uint8Array = EMPTY_BYTES;

  /** Returns `chunk` without the queries that `onQuery` removes. A trailing incomplete sequence is buffered. */
  push(chunk: Uint8Array, onQuery: QueryHandler): Uint8Array {
    const data = this.incompleteEscape.length > 0 ? concatBytes([this.incompleteEscape, chunk]) : chunk;
    const segments: Uint8Array[] = [];
    let startIndex = 0, endIndex = data.length, view: DataView | undefined;
    for (let index = data.indexOf(ESC); index !== -1;) {
      const end = findEscapeEnd(data, index);
      if (end > data.length) {
        endIndex = index;
        break;
      }
      const finalByte = data[end - 1];
      if (
        data[index + 1] !== 0x5b || isRelevantFinal(finalByte) ||
        (finalByte === 0x6d && data[index + 2] >= 0x3e && end - index > 3)
      ) {
        const escape = toText(data.subarray(index, end));
        if (!isQuery(escape)) this.modes.applyEscape(escape);
        else if (onQuery(escape, data.length - end)) {
          segments.push(data.subarray(startIndex, index));
          startIndex = end;
        }
      }
      index = findRelevantEscape(data, view ??= new DataView(data.buffer, data.byteOffset, data.length), end);
    }
    this.incompleteEscape = endIndex < data.length ? data.slice(endIndex) : EMPTY_BYTES;
    return segments.length > 0
      ? concatBytes([...segments, data.subarray(startIndex, endIndex)])
      : data.subarray(0, endIndex);
  }
}

/** Returns the index after the sequence at `start`, or `data.length + 1` if the sequence is incomplete. */
function findEscapeEnd(data: Uint8Array, start: number): number {
  let index = start + 1;
  const introducer = index < data.length ? data[index] : 0;
  const limit = Math.min(data.length, start + (introducer === 0x5d ? MAX_OSC_BYTES : MAX_ESCAPE_BYTES));
  if (introducer === 0x5d || introducer === 0x50) {
    while (index < limit && data[index] !== 0x07 && data[index] !== ESC) index++;
    if (index < limit && data[index] === ESC && ++index < limit && data[index] !== 0x5c) return index - 1;
  } else {
    const final = introducer === 0x5b ? (index++, 0x40) : 0x30;
    while (index < limit && data[index] >= 0x20 && data[index] < final) index++;
    if (index < limit && (data[index] < 0x20 || data[index] > 0x7e)) return index;
  }
  return index < limit ? index + 1 : limit === data.length ? data.length + 1 : start + 1;
}
