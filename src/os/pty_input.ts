import { isReadable, setCloseOnExec } from "./descriptor.ts";
import { allocateStruct, checkResult, libc, toCString } from "./libc.ts";
import { C, getSignalNumber, IS_LINUX } from "./platform.ts";
import { overrideSignals } from "./signal_disposition.ts";

/** The longest line that a terminal in canonical mode accepts. The kernel discards the excess without an error. */
export const MAX_CANONICAL_LINE_BYTES: number = IS_LINUX ? 4095 : 1023;

/** The byte offset of `c_lflag` in `termios`, its ICANON bit, and the `tcflush` selector of the input queue. */
const [LFLAG_OFFSET, ICANON, TCIFLUSH] = IS_LINUX ? [12, 2, 0] : [24, 0x100, 1];

/** The byte offsets of `c_cc[VMIN]` and `c_cc[VTIME]` in `termios`, and the ECHO bit of `c_lflag`. */
const [VMIN_OFFSET, VTIME_OFFSET, ECHO] = IS_LINUX ? [23, 22, 8] : [48, 49, 8];

/** How a terminal delivers input. */
export interface LineDiscipline {
  /** The program receives its input a line at a time. */
  isCanonical: boolean;
  echoes: boolean;
  /** The time after which a `read` returns without input, or `Infinity`. */
  readTimeoutMs: number;
}

/** The input queue of a pty, as the program on its slave side sees it. */
export class PtyInputQueue implements Disposable {
  readonly #fd: number;

  /** Opens the slave device at `path`, without making it the controlling terminal. */
  constructor(path: string) {
    this.#fd = setCloseOnExec(checkResult(libc.open(toCString(path), C.O_RDWR | C.O_NOCTTY | C.O_NONBLOCK)));
  }

  /** True if the program receives its input a line at a time. */
  get isCanonical(): boolean {
    return this.readLineDiscipline().isCanonical;
  }

  /** True if there is input that the program could read. Unlike FIONREAD, `poll` counts bytes still in transit. */
  get hasUnreadInput(): boolean {
    return isReadable(this.#fd);
  }

  /** Returns the terminal's current input settings. */
  readLineDiscipline(): LineDiscipline {
    const termios = allocateStruct();
    libc.tcgetattr(this.#fd, termios);
    const flags = new DataView(termios.buffer).getUint32(LFLAG_OFFSET, true), isCanonical = (flags & ICANON) !== 0;
    const readTimeoutMs = isCanonical || termios[VMIN_OFFSET] > 0 ? Infinity : 100 * termios[VTIME_OFFSET];
    return { isCanonical, echoes: (flags & ECHO) !== 0, readTimeoutMs };
  }

  /** Discards the input that the program has not read. */
  discardInput(): void {
    // The supervisor is in a background process group of this terminal.
    using _signals = overrideSignals([getSignalNumber("SIGTTOU")], "ignore");
    libc.tcflush(this.#fd, TCIFLUSH);
  }

  [Symbol.dispose](): void {
    libc.close(this.#fd);
  }
}
