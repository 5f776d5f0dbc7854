/**
 * Makes the supervisor the session leader of its command's terminal, in the role of a login shell. The kernel sends
 * SIGHUP to the foreground process group when the session leader exits, so a command that led the session would kill
 * its own output filters and daemons by exiting. Linux only.
 *
 * @module
 */
import { openPipe } from "../os/descriptor.ts";
import { allocateStruct, checkResult, libc } from "../os/libc.ts";
import { C, getSignalNumber } from "../os/platform.ts";
import { overrideSignals } from "../os/signal_disposition.ts";
import { spawnProcess } from "../os/spawn.ts";
import { INTERNAL_VARIABLE, sendSignal } from "./process_tree.ts";

/** Forwards its terminal's signals to its parent until stdin closes. A trapped signal interrupts `read`. */
const SIGNAL_RELAY_SCRIPT = `trap 'kill -s WINCH $PPID; interrupted=1' WINCH; trap 'kill -s HUP $PPID; exit' HUP
trap '' INT QUIT; echo; while interrupted=; read -r line; [ "$interrupted" ]; do :; done`;

/** Indexes of `si_pid` and `si_status` in `siginfo_t`, in 32-bit words. */
const SI_PID_INDEX = 4, SI_STATUS_INDEX = 6;

/** Makes the pty `slave` the controlling terminal of this process, which must be a session leader. */
export function acquireTerminal(slave: number): void {
  if (libc.tcgetpgrp(0) === Deno.pid) releasePaneTerminal();
  checkResult(libc.ioctl(slave, C.TIOCSCTTY, null));
}

/** A session has one controlling terminal, so a shell takes over the multiplexer pane's and relays its signals. */
function releasePaneTerminal(): void {
  const panePath = Deno.readLinkSync("/proc/self/fd/0"), lifetime = openPipe(), ready = openPipe();
  {
    using _signals = overrideSignals([getSignalNumber("SIGHUP")], "ignore");
    libc.ioctl(0, C.TIOCNOTTY, null);
  }
  const env = { [INTERNAL_VARIABLE]: "1" };
  spawnProcess("/bin/sh", ["sh", "-c", SIGNAL_RELAY_SCRIPT], env, [lifetime.reader, ready.writer, panePath]);
  for (const fd of [lifetime.reader, ready.writer]) libc.close(fd);
  libc.read(ready.reader, new Uint8Array(1), 1);
  libc.close(ready.reader);
}

/** Continues the process group of the command `pid` whenever Ctrl-Z stops it, because no shell could resume it. */
export function continueAfterSuspendKey(pid: number): void {
  const continueIfSuspended = (): void => {
    const info = new Int32Array(allocateStruct().buffer);
    libc.waitid(C.P_PID, pid, info, C.WSTOPPED | C.WNOHANG);
    const isSuspended = info[SI_PID_INDEX] === pid && info[SI_STATUS_INDEX] === getSignalNumber("SIGTSTP");
    if (isSuspended) sendSignal(-pid, "SIGCONT");
  };
  Deno.addSignalListener("SIGCHLD", continueIfSuspended);
  continueIfSuspended();
}

/** Moves this process to the foreground of the pty `master`, so that its exit hangs up on no other process. */
export function reclaimForeground(master: number): void {
  using _signals = overrideSignals([getSignalNumber("SIGTTOU")], "ignore");
  libc.tcsetpgrp(master, Deno.pid);
}
