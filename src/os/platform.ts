/**
 * The libc names and constants that differ between Linux and macOS. The Linux values are tested; the macOS values come
 * from its headers and manual pages.
 *
 * @module
 */

/** False on macOS, the only other system that runwatch supports. */
export const IS_LINUX: boolean = Deno.build.os === "linux";

const SIGNALS = IS_LINUX
  ? "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
  : "HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV SYS PIPE ALRM TERM URG STOP TSTP CONT CHLD TTIN TTOU IO XCPU XFSZ VTALRM PROF WINCH INFO USR1 USR2";

/** Returns the name of `signal`, such as `SIGTERM`, or `SIG34` for an unnamed one. */
export function getSignalName(signal: number): string {
  return `SIG${SIGNALS.split(" ")[signal - 1] ?? signal}`;
}

/** Returns the number of the signal `name`. */
export function getSignalNumber(name: Deno.Signal): number {
  return SIGNALS.split(" ").indexOf(name.slice(3)) + 1;
}

/** Symbol names and constants for {@link ./libc.ts}. */
export const C = {
  library: IS_LINUX ? "libc.so.6" : "/usr/lib/libSystem.B.dylib",
  errno: IS_LINUX ? "__errno_location" : "__error",
  // On Apple silicon, variadic functions take their arguments on the stack. The system call stubs are not variadic.
  ioctl: IS_LINUX ? "ioctl" : "__ioctl",
  fcntl: IS_LINUX ? "fcntl" : "__fcntl",
  O_RDWR: 2,
  O_NOCTTY: IS_LINUX ? 0x100 : 0x20000,
  O_NONBLOCK: IS_LINUX ? 0x800 : 4,
  F_OK: 0,
  X_OK: 1,
  F_GETFD: 1,
  F_SETFD: 2,
  F_SETFL: 4,
  FD_CLOEXEC: 1,
  /** Linux only. */
  F_SETPIPE_SZ: 1031,
  PR_SET_CHILD_SUBREAPER: 36,
  TIOCSCTTY: 0x540e,
  TIOCNOTTY: 0x5422,
  FIONREAD: 0x541b,
  P_PID: 1,
  WSTOPPED: 2,
  SIG_DFL: 0,
  SIG_IGN: 1,
  PRIO_PROCESS: 0,
  RLIMIT_NOFILE: IS_LINUX ? 7 : 8,
  RLIMIT_COUNT: IS_LINUX ? 16 : 9,
  WNOHANG: 1,
  POLLIN: 1,
  POLLOUT: 4,
  TIOCSWINSZ: IS_LINUX ? 0x5414 : 0x80087467,
  TCSANOW: 0,
  /** A `c_iflag` bit. The low 32 bits of `c_iflag` are at offset 0 of `termios` on both systems. */
  IUTF8: 0x4000,
  /** The offset in `termios` of the `c_oflag` byte that contains `OPOST` and `ONLCR`. */
  OFLAG_OFFSET: IS_LINUX ? 4 : 8,
  POSIX_SPAWN_SETSID: IS_LINUX ? 0x80 : 0x400,
  POSIX_SPAWN_SETPGROUP: 2,
  POSIX_SPAWN_SETSIGDEF: 4,
  POSIX_SPAWN_SETSIGMASK: 8,
  ENOENT: 2,
  EINTR: 4,
  ENOEXEC: 8,
  EAGAIN: IS_LINUX ? 11 : 35,
  /** EFBIG, ENOSPC and EDQUOT. */
  NO_SPACE_ERRNOS: [27, 28, IS_LINUX ? 122 : 69] as number[],
  /** Maximum length of a Unix socket path. */
  MAX_SOCKET_PATH_BYTES: IS_LINUX ? 107 : 103,
  /** An upper bound on the size of `termios`, `sigset_t`, `posix_spawnattr_t` and `posix_spawn_file_actions_t`. */
  STRUCT_BYTES: 512,
} as const;

/**
 * Returns the argv prefix that makes the terminal at `path` a command's controlling terminal. On Linux the command
 * inherits the supervisor's. On macOS `posix_spawn` opens files before it calls `setsid`, so a shell reopens it.
 */
export function getControllingTerminalPrefix(path: string): string[] {
  return IS_LINUX ? [] : ["/bin/sh", "-c", 'exec <>"$0" >&0 2>&0; exec "$@"', path];
}
