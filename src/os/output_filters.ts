/**
 * Distinguishes the two kinds of process that keep a command's output open after it exits. A filter, such as
 * `>(sort)`, reads a pipe that no longer has a writer, and exits once it has processed that input. Any other process
 * is a daemon. It reads `/proc`, so it finds no filter on macOS.
 *
 * @module
 */

/** The runtime's synchronous I/O, for {@linkcode readFilterState}. */
export interface FilterIo {
  ownPid: number;
  readTextFile(path: string): string;
  readDirectory(path: string): string[];
  readLink(path: string): string;
  stat(path: string): { dev: number; ino: number | null; mode: number | null };
  lstat(path: string): { mode: number | null };
  /** Returns the number of bytes in the pipe at `path`. Absent in a runtime without `ioctl`. */
  countUnreadBytes?(path: string): number;
}

/** A snapshot of a run's filters. */
export interface FilterState {
  /** The input that the filters have not read yet, or 0 without {@linkcode FilterIo.countUnreadBytes}. */
  unreadBytes: number;
  /** The CPU time of the filters and their reaped children, in clock ticks. */
  cpuTicks: number;
}

/** The permission bit that `/proc` sets on the link of a descriptor that is open for writing. */
const OWNER_WRITE_MODE = 0o200;

const S_IFMT = 0o170000, S_IFIFO = 0o010000, SIGINT = 2;

/** Returns the result of `read`, or undefined if its process has exited or belongs to another user. */
function tryRead<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Identifies the pipe or FIFO that `pid` has open as `fd`. Returns undefined for any other file. */
function getPipeId(io: FilterIo, pid: number, fd: number | string): string | undefined {
  const info = tryRead(() => io.stat(`/proc/${pid}/fd/${fd}`));
  return info && (info.mode! & S_IFMT) === S_IFIFO ? `${info.dev} ${info.ino}` : undefined;
}

function listWrittenPipes(io: FilterIo, pid: number): (string | undefined)[] {
  return (tryRead(() => io.readDirectory(`/proc/${pid}/fd`)) ?? [])
    .filter((name) => (tryRead(() => io.lstat(`/proc/${pid}/fd/${name}`).mode) ?? 0) & OWNER_WRITE_MODE)
    .map((name) => getPipeId(io, pid, name));
}

/**
 * Returns the state of the filters among `pids`, the remaining processes of a run, or undefined if there is none.
 * `ignoredSignals` are those with which the command started.
 */
export function readFilterState(
  io: FilterIo,
  pids: number[],
  ignoredSignals: readonly number[],
): FilterState | undefined {
  const excludedPipes = new Set([
    getPipeId(io, io.ownPid, 0),
    ...[io.ownPid, ...pids].flatMap((pid) => listWrittenPipes(io, pid)),
  ]);
  let state: FilterState | undefined;
  for (const pid of pids) {
    const pipeId = getPipeId(io, pid, 0), stat = tryRead(() => io.readTextFile(`/proc/${pid}/stat`));
    if (!pipeId || excludedPipes.has(pipeId) || !stat) continue;
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ").map(Number);
    // `echo password | daemon &` also reads an exhausted pipe. A shell makes such a background job ignore SIGINT.
    const isBackgroundJob = !ignoredSignals.includes(SIGINT) && (fields[30] >> (SIGINT - 1) & 1) === 1;
    const hasOwnSession = fields[3] === pid;
    const isNamedPipe = tryRead(() => io.readLink(`/proc/${pid}/fd/0`))?.startsWith("/");
    if (hasOwnSession || (isBackgroundJob && !isNamedPipe)) continue;
    state ??= { unreadBytes: 0, cpuTicks: 0 };
    state.unreadBytes += io.countUnreadBytes?.(`/proc/${pid}/fd/0`) ?? 0;
    state.cpuTicks += fields[11] + fields[12] + fields[13] + fields[14];
  }
  return state;
}
