import { EMPTY_BYTES, toBytes } from "../../text/bytes.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import { formatGapMarker } from "../../text/escapes.ts";
import { type DataFrame, FrameType } from "../ipc/protocol.ts";
import { EscapeScanner } from "../../terminal/escape_scanner.ts";

/**
 * Filters a run's output for a real terminal. Removes the queries that the terminal must not answer, and tracks the
 * modes that the output sets so that they can be reset.
 */
export class DisplayFilter {
  /** The log offset of the next byte to display. */
  offset = 0;
  readonly #scanner = new EscapeScanner();
  /** Echo that was displayed before it reached the log. */
  #earlyEcho: Uint8Array = EMPTY_BYTES;

  /** Returns the bytes to write for `output`, without advancing {@linkcode offset}. */
  filterOutput(output: OutputChunk, keepQueries = false): Uint8Array {
    return this.#scanner.push(
      output instanceof Uint8Array ? output : toBytes(formatGapMarker(output.gap)),
      () => !keepQueries,
    );
  }

  /** Returns the bytes to write for the next log chunk, and advances {@linkcode offset}. */
  filterLogChunk(output: OutputChunk, keepQueries = false): Uint8Array {
    this.offset += output instanceof Uint8Array ? output.length : output.gap;
    return this.filterOutput(output instanceof Uint8Array ? this.#dropEarlyEcho(output) : output, keepQueries);
  }

  /** Returns the bytes to write for a data frame, whose `offset` must not exceed {@linkcode offset}. */
  filterFrame({ stream, offset, bytes }: DataFrame): Uint8Array {
    if (stream !== FrameType.echo) {
      return this.filterLogChunk(bytes.subarray(this.offset - offset), stream === FrameType.logToAnswer);
    }
    const newBytes = this.#dropEarlyEcho(bytes);
    this.#earlyEcho = bytes.slice();
    return this.filterOutput(newBytes);
  }

  /** Continues from `offset`. Returns the bytes that set `modes`, a result of `TerminalModes.serializeModes`. */
  skipTo(offset: number, modes: string): Uint8Array {
    [this.offset, this.#earlyEcho, this.#scanner.incompleteEscape] = [offset, EMPTY_BYTES, EMPTY_BYTES];
    return this.filterOutput(toBytes(this.#scanner.modes.getTransitionSequence(modes)));
  }

  /** Returns the bytes that reset every mode that the output set. */
  resetModes(): Uint8Array {
    this.#scanner.incompleteEscape = EMPTY_BYTES;
    return this.filterOutput(toBytes(this.#scanner.modes.getResetSequence()));
  }

  #dropEarlyEcho(bytes: Uint8Array): Uint8Array {
    let matchedLength = 0;
    while (matchedLength < this.#earlyEcho.length && bytes[matchedLength] === this.#earlyEcho[matchedLength]) {
      matchedLength++;
    }
    this.#earlyEcho = matchedLength === bytes.length ? this.#earlyEcho.subarray(matchedLength) : EMPTY_BYTES;
    return bytes.subarray(matchedLength);
  }
}
