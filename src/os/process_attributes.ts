/**
 * The attributes that a command inherits from its caller. A supervisor cannot pass on its own: Deno changes some, and
 * under tmux it inherits the server's.
 *
 * @module
 */
import { libc } from "./libc.ts";
import { C, getSignalNumber } from "./platform.ts";
import { getLauncherValue } from "./runtime_environment.ts";
import { isSignalIgnored } from "./signal_disposition.ts";

/** The inheritable attributes of a process, in a form that JSON preserves. */
export interface ProcessAttributes {
  umask: number;
  niceness: number;
  /** The soft and hard limit of each resource, indexed by its `RLIMIT_*` value, as decimal strings. */
  limits: [soft: string, hard: string][];
  ignoredSignals: number[];
}

/** A shell ignores these in background jobs and command substitutions, on account of its own terminal. */
const TERMINAL_SIGNALS = (["SIGINT", "SIGQUIT", "SIGTSTP", "SIGTTIN", "SIGTTOU"] as const).map(getSignalNumber);

const STANDARD_SIGNAL_COUNT = 31;

function readLimit(resource: number): BigUint64Array<ArrayBuffer> {
  const limit = new BigUint64Array(2);
  libc.getrlimit(resource, limit);
  return limit;
}

/** Returns the attributes that this process inherited. With `isDetached`, none of `TERMINAL_SIGNALS` is ignored. */
export function readCallerAttributes(isDetached: boolean): ProcessAttributes {
  const limits = Array.from({ length: C.RLIMIT_COUNT }, (_, resource): [string, string] => {
    const [soft, hard] = readLimit(resource);
    return [`${soft}`, `${hard}`];
  });
  // At start-up Deno raises the soft limit on open files and ignores SIGPIPE.
  const fileLimit = getLauncherValue("FILE_LIMIT") ?? "";
  if (/^\d+$/.test(fileLimit)) limits[C.RLIMIT_NOFILE][0] = fileLimit;
  const sigpipe = getSignalNumber("SIGPIPE"), sigchld = getSignalNumber("SIGCHLD");
  const ignoredSignals = Array.from({ length: STANDARD_SIGNAL_COUNT }, (_, index) => index + 1).filter((signal) => {
    // With SIGCHLD ignored during the spawn, the kernel could discard the command's exit status.
    if (signal === sigchld || (isDetached && TERMINAL_SIGNALS.includes(signal))) return false;
    return signal === sigpipe ? getLauncherValue("SIGPIPE") === "ignored" : isSignalIgnored(signal);
  });
  return { umask: Deno.umask(), niceness: libc.getpriority(C.PRIO_PROCESS, 0), limits, ignoredSignals };
}

/**
 * Gives this process the umask, niceness and limits of `attributes`, as far as its privileges allow. Disposing of the
 * result restores only the soft limit on open files, which a supervisor needs for its viewers.
 */
export function applyProcessAttributes({ umask, niceness, limits }: ProcessAttributes): Disposable {
  Deno.umask(umask);
  libc.setpriority(C.PRIO_PROCESS, 0, niceness);
  limits.forEach((values, resource) => {
    const limit = BigUint64Array.from(values, BigInt);
    if (libc.setrlimit(resource, limit) === 0) return;
    const [, maxValue] = readLimit(resource);
    libc.setrlimit(resource, limit.map((value) => value < maxValue ? value : maxValue));
  });
  return {
    [Symbol.dispose]: () => {
      const limit = readLimit(C.RLIMIT_NOFILE);
      libc.setrlimit(C.RLIMIT_NOFILE, limit.fill(limit[1]));
    },
  };
}
