import type { TerminalSize } from "../model/run.ts";
import { setCloseOnExec, setNonBlocking } from "./descriptor.ts";
import { allocateStruct, checkResult, libc, toCString } from "./libc.ts";
import { C } from "./platform.ts";

/** A pseudo-terminal. */
export interface Pty {
  /** The non-blocking master descriptor. */
  master: number;
  /** A close-on-exec descriptor of the slave device. The master reports no end of file while it is open. */
  slave: number;
  /** The path of the slave device. */
  path: string;
}

/** Opens a pseudo-terminal of `size` that stays open until this process exits. */
export function openPty(size: TerminalSize): Pty {
  const master = setNonBlocking(setCloseOnExec(checkResult(libc.posix_openpt(C.O_RDWR | C.O_NOCTTY))));
  checkResult(libc.grantpt(master));
  checkResult(libc.unlockpt(master));
  const path = Deno.UnsafePointerView.getCString(libc.ptsname(master)!);
  // Keeping the slave open prevents EIO on the master while the command has its standard streams closed.
  const slave = setCloseOnExec(checkResult(libc.open(toCString(path), C.O_RDWR | C.O_NOCTTY)));
  const termios = allocateStruct();
  libc.tcgetattr(slave, termios);
  new Uint32Array(termios.buffer)[0] |= C.IUTF8;
  libc.tcsetattr(slave, C.TCSANOW, termios);
  resizePty(master, size);
  return { master, slave, path };
}

/** Sets the size of the terminal on `fd`, which sends SIGWINCH to its foreground process group. */
export function resizePty(fd: number, { cols, rows }: TerminalSize): void {
  libc.ioctl(fd, C.TIOCSWINSZ, new Uint16Array([rows, cols, 0, 0]));
}

/**
 * Puts the terminal on `fd` in raw mode until the result is disposed of. With `translateNewlines`, output LF is still
 * translated to CRLF.
 */
export function enableRawMode(fd: number, translateNewlines = false): Disposable {
  const saved = saveTerminalMode(fd);
  const raw = saved.before.slice();
  libc.cfmakeraw(raw);
  if (translateNewlines) raw[C.OFLAG_OFFSET] = saved.before[C.OFLAG_OFFSET];
  libc.tcsetattr(fd, C.TCSANOW, raw);
  return saved;
}

/** Saves the `termios` of `fd`, and restores it when the result is disposed of. */
export function saveTerminalMode(fd: number): Disposable & { before: ReturnType<typeof allocateStruct> } {
  const before = allocateStruct();
  checkResult(libc.tcgetattr(fd, before));
  return { before, [Symbol.dispose]: () => void libc.tcsetattr(fd, C.TCSANOW, before) };
}
