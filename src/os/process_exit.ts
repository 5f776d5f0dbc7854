import { getErrno, libc } from "./libc.ts";
import { C } from "./platform.ts";

/** The number of `pidfd_open`, which is the same on every Linux architecture. */
const SYS_PIDFD_OPEN = 434;

const ESRCH = 3;

/**
 * Resolves to true when the Linux process `pid`, which need not be a child, has exited, or at once to false if it
 * cannot be watched. It uses no timer.
 */
export async function waitForProcessExit(pid: number): Promise<boolean> {
  const fd = libc.syscall(SYS_PIDFD_OPEN, pid, 0);
  if (fd < 0) return getErrno() === ESRCH;
  while (await libc.pollAsync(new Int32Array([fd, C.POLLIN]), 1, -1) <= 0);
  libc.close(fd);
  return true;
}
