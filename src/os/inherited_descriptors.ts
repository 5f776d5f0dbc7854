import { libc } from "./libc.ts";
import { C } from "./platform.ts";

/**
 * Sets `FD_CLOEXEC` on the inheritable descriptors above 2, and clears it again when the result is disposed of. Hold
 * it only around a synchronous spawn, so that no other code in this process observes the flags.
 */
export function hideInheritedDescriptors(): Disposable {
  const fds = Array.from(Deno.readDirSync("/dev/fd"), ({ name }) => Number(name))
    .filter((fd) => fd > 2 && libc.fcntl(fd, C.F_GETFD, 0) === 0);
  const setFlags = (flags: number): void => fds.forEach((fd) => libc.fcntl(fd, C.F_SETFD, flags));
  setFlags(C.FD_CLOEXEC);
  return { [Symbol.dispose]: () => setFlags(0) };
}
