import { type BlockedCall, readBlockedCall } from "../../os/blocked_call.ts";
import { listChildren, listProcDirectory, readCpuMs, readStatFields } from "../../os/proc_files.ts";

/** A process in the foreground of a run's terminal, or a descendant of one that has left that terminal. */
export interface ForegroundProcess {
  pid: number;
  parentPid: number;
  /** Its controlling terminal is another pty, as under `script` or `sudo`. */
  isOnNestedTerminal: boolean;
  isStopped: boolean;
  /** The CPU time of the process and of the children that it has reaped. */
  cpuMs: number;
  /** The call of each thread, with the main thread first. */
  calls: BlockedCall[];
}

/** Limits on the cost of one scan. A run that exceeds the first is not scanned. */
const MAX_PROCESSES = 256, MAX_THREADS = 256;

/**
 * Lists the foreground processes of the terminal of the process `commandPid`. Returns undefined if that process
 * has exited or the run has too many processes.
 */
export function listForegroundProcesses(commandPid: number): ForegroundProcess[] | undefined {
  const [, , , , terminal, foregroundGroup] = readStatFields(commandPid);
  if (terminal === undefined) return undefined;
  const processes: ForegroundProcess[] = [];
  // The supervisor is the parent of the run's orphans.
  const pids = new Set([commandPid, ...listChildren(Deno.pid, [Deno.pid])]);
  for (const pid of pids) {
    if (pids.size > MAX_PROCESSES) return undefined;
    const fields = readStatFields(pid), [state, parent, group, , ownTerminal] = fields, parentPid = Number(parent);
    const isOnTerminal = ownTerminal === terminal;
    const isForeground = isOnTerminal ? group === foregroundGroup : processes.some(({ pid }) => pid === parentPid);
    if (state === "" || state === "Z" || !(isOnTerminal || isForeground)) continue;
    const threadIds = fields[17] === "1" ? [pid] : listProcDirectory(`${pid}/task`).slice(0, MAX_THREADS);
    for (const childPid of listChildren(pid, threadIds)) pids.add(childPid);
    if (!isForeground) continue;
    const calls = threadIds.map((threadId) => readBlockedCall(pid, threadId));
    if (calls[0] && "RD".includes(state) && calls[0].type !== "read") calls[0].type = "running";
    processes.push({
      pid,
      parentPid,
      isOnNestedTerminal: !isOnTerminal && ownTerminal !== "0",
      isStopped: state === "T",
      cpuMs: readCpuMs(fields),
      calls,
    });
  }
  return processes;
}
