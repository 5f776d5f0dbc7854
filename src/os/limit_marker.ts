/**
 * Marks a process tree on Linux with a unique soft limit of the resident set size. The kernel does not enforce that
 * limit, every descendant inherits it, and `/proc/PID/limits` shows it. It therefore identifies a daemon that has lost
 * its parent, left its session and cleared its environment, where no subreaper is available.
 *
 * @module
 */

/** A marker, as a shell command that sets it and a regular expression, in any dialect, for `/proc/PID/limits`. */
export interface LimitMarker {
  shellCommand: string;
  pattern: string;
}

/** One pebibyte. Programs that derive a buffer size from the limit treat it as unlimited. */
const MIN_LIMIT_KIB = 2 ** 40;

/** Returns a new, random marker. */
export function createLimitMarker(): LimitMarker {
  const limitKib = MIN_LIMIT_KIB + Math.floor(Math.random() * MIN_LIMIT_KIB);
  return {
    // Other systems may enforce the limit.
    shellCommand: `[ ! -f /proc/self/limits ] || ulimit -S -m ${limitKib} 2>/dev/null`,
    pattern: `Max resident set  *${limitKib * 1024} `,
  };
}
