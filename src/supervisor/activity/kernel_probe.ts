import type { LineDiscipline } from "../../os/pty_input.ts";
import { listProcDirectory, readProcFile } from "../../os/proc_files.ts";
import { type ForegroundProcess, listForegroundProcesses } from "./foreground_processes.ts";
import type { LocalTerminal } from "./local_terminal.ts";

/** A thread that would accept input from the terminal. */
export interface TerminalReader {
  pid: number;
  /** It is in `read`, or polls the terminal alone. */
  isExclusive: boolean;
  isMainThread: boolean;
  /** It forwards the input to a nested terminal, on which a program is blocked. */
  relaysToRead?: boolean;
  /** The time after which its call returns without input, or `Infinity`. */
  timeoutMs: number;
}

/** What Linux shows of the foreground processes of a terminal. */
export interface KernelState {
  pids: number[];
  threadCount: number;
  reader?: TerminalReader;
  /** Some threads cannot be inspected, so there may be a reader that is not shown. */
  isIncomplete: boolean;
  isSuspended: boolean;
  /** A thread is runnable, or is in disk I/O. */
  isRunning: boolean;
  /** A thread other than the reader has a timeout. */
  hasOtherTimer: boolean;
  /** The reader's process has a child in the foreground. */
  hasReaderChild: boolean;
  cpuMs: number;
  /** Returns what else than the terminal and a timeout can wake the reader. */
  inspectWakeSources(): { hasAny: boolean; isServer: boolean };
}

/** Limit on the descriptors that are inspected in one process. */
const MAX_DESCRIPTORS = 512;

function readDescriptorTarget(pid: number, fd: number): string {
  try {
    return Deno.readLinkSync(`/proc/${pid}/fd/${fd}`);
  } catch {
    return "";
  }
}

/** Inspects the foreground processes of a terminal that is in `mode`. */
export function probeKernel(
  { commandPid, path }: LocalTerminal,
  mode: LineDiscipline | undefined,
): KernelState | undefined {
  const processes = listForegroundProcesses(commandPid);
  if (!processes?.length) return undefined;
  const [outer, nested] = [false, true].map((flag) => processes.filter((info) => info.isOnNestedTerminal === flag));
  const calls = processes.flatMap(({ calls }) => calls);
  const isIncomplete = calls.some(({ type }) => type === "denied");
  let reader = findReader(outer, (target) => target === path || target === "/dev/tty", mode?.readTimeoutMs ?? Infinity);
  const timerCount = calls.filter(({ timeoutMs }) => timeoutMs < Infinity).length;
  // A relay such as `script` always polls the terminal. It matters only if the program behind it reads too.
  if (reader && !reader.isExclusive && nested.length > 0 && !isIncomplete) {
    const nestedReader = findReader(nested, (target) => /^\/dev\/(pts\/\d+|tty)$/.test(target), Infinity);
    // A program with several threads may be an agent, which works while a shell that it started is idle.
    const relaysToRead = nestedReader?.isExclusive && nestedReader.timeoutMs === Infinity &&
      outer.every(({ calls }) => calls.length === 1);
    reader = nestedReader && { ...reader, relaysToRead };
  }
  return {
    pids: processes.map(({ pid }) => pid),
    threadCount: calls.length,
    reader,
    isIncomplete,
    isSuspended: !reader && processes.some(({ isStopped }) => isStopped) &&
      processes.every((info) => info.isStopped || isParentStopped(info, processes) || hasChild(info, processes)),
    isRunning: calls.some(({ type }) => type === "running"),
    hasOtherTimer: timerCount > (reader && reader.timeoutMs < Infinity ? 1 : 0),
    hasReaderChild: processes.some(({ parentPid, isOnNestedTerminal }) =>
      parentPid === reader?.pid && !isOnNestedTerminal
    ),
    cpuMs: processes.reduce((sum, { cpuMs }) => sum + cpuMs, 0),
    inspectWakeSources: () => inspectWakeSources(processes, reader?.pid),
  };
}

function hasChild({ pid }: ForegroundProcess, processes: ForegroundProcess[]): boolean {
  return processes.some(({ parentPid }) => parentPid === pid);
}

function isParentStopped({ parentPid }: ForegroundProcess, processes: ForegroundProcess[]): boolean {
  return processes.some(({ pid, isStopped }) => pid === parentPid && isStopped);
}

/** Returns the thread with the strongest evidence of waiting on a descriptor whose target passes `isTerminal`. */
function findReader(
  processes: ForegroundProcess[],
  isTerminal: (target: string) => boolean,
  readTimeoutMs: number,
): TerminalReader | undefined {
  const readers = processes.flatMap(({ pid, calls, isStopped }) =>
    calls.flatMap(({ type, descriptors, timeoutMs }, index) => {
      if (isStopped || type === "running") return [];
      if (!descriptors.some((fd) => isTerminal(readDescriptorTarget(pid, fd)))) return [];
      const isExclusive = descriptors.length === 1;
      return { pid, isExclusive, isMainThread: index === 0, timeoutMs: type === "read" ? readTimeoutMs : timeoutMs };
    })
  );
  return readers.findLast(({ isExclusive, isMainThread }) => isExclusive && isMainThread) ?? readers.at(-1);
}

function inspectWakeSources(
  processes: ForegroundProcess[],
  readerPid: number | undefined,
): { hasAny: boolean; isServer: boolean } {
  const socketIds = new Set<string>();
  let hasAny = processes.some((info) => info.pid !== readerPid && !hasChild(info, processes)) ||
    processes.some(({ parentPid }) => parentPid === readerPid);
  for (const { pid } of processes) {
    for (const fd of listProcDirectory(`${pid}/fd`).slice(0, MAX_DESCRIPTORS)) {
      const target = readDescriptorTarget(pid, fd);
      if (target.startsWith("socket:")) socketIds.add(target.slice(8, -1));
      hasAny ||= pid === readerPid && /^socket:|^anon_inode:.*(inotify|timerfd)/.test(target);
    }
  }
  const isServer = socketIds.size > 0 &&
    ["tcp", "tcp6"].some((table) =>
      // State 0A is LISTEN, and the last captured column is the socket's inode.
      readProcFile(`${processes[0].pid}/net/${table}`).matchAll(/^ *\d+: \S+ \S+ 0A(?: +\S+){5} +(\d+)/gm)
        .some(([, id]) => socketIds.has(id))
    );
  return { hasAny, isServer };
}
