/**
 * Finds and signals a tree of local processes, for a supervisor and for the library. It uses no FFI or runtime API.
 *
 * @module
 */
import type { ProcessId } from "../model/run.ts";
import { isSameProcess, type ProcessInfo } from "./process_table_reader.ts";
import type { SignalTarget, StopSignal } from "./stop_escalation.ts";

/** Set in the environment of a tmux server that runwatch started. Other sessions share it, so a stop excludes it. */
export const SHARED_SERVER_VARIABLE = "RUNWATCH_SHARED_SERVER";

/**
 * Set in the environment of runwatch's own processes, such as an adopting supervisor and its subprocesses. They belong
 * only to the run that their `RUNWATCH_RUN_ID` names, regardless of their ancestry.
 */
export const INTERNAL_VARIABLE = "RUNWATCH_INTERNAL";

/** The signals that make a supervisor stop its run, and kill it. SIGUSR1 would start Deno's inspector. */
export const STOP_SIGNAL = "SIGTERM", KILL_SIGNAL = "SIGUSR2";

/** A signal that a stop sends. */
export type TreeSignal = StopSignal | "SIGCONT" | typeof KILL_SIGNAL;

/** The live processes of a tree (`own`), and the supervisors of the runs that it started (`nested`). */
export interface TreeProcesses {
  own: ProcessInfo[];
  nested: ProcessInfo[];
}

/** Returns whether a process serves runs other than `runId`, although that run may have started it. */
export function isSharedProcess(commandLine: string, environment: string, runId?: string): boolean {
  return (environment.includes(` ${INTERNAL_VARIABLE}=`) && !environment.includes(` RUNWATCH_RUN_ID=${runId} `)) ||
    (/^\s*\S*tmux\b/.test(commandLine) && environment.includes(` ${SHARED_SERVER_VARIABLE}=`));
}

/**
 * Returns the `candidates` that satisfy `isRoot`, their descendants, and process group `groupId` if one of them is in
 * it. A process that fails `isIncluded` is omitted, and its children are not followed.
 */
export function collectProcessTree(
  candidates: ProcessInfo[],
  { isRoot, isIncluded, groupId }: {
    isRoot(info: ProcessInfo): boolean;
    isIncluded(info: ProcessInfo): boolean;
    groupId?: number;
  },
): ProcessInfo[] {
  const byParent = Map.groupBy(candidates, ({ parentPid }) => parentPid);
  const group = candidates.filter((info) => info.groupId === groupId);
  const matches = new Set(candidates.filter(isRoot)), members: ProcessInfo[] = [];
  for (const info of matches) {
    if (!isIncluded(info)) continue;
    members.push(info);
    for (const child of byParent.get(info.pid) ?? []) matches.add(child);
    if (info.groupId === groupId) { for (const peer of group) matches.add(peer); }
  }
  return members;
}

/**
 * SIGINT goes to the foreground processes, and the other signals to all. Nested supervisors stop their own runs.
 *
 * @param getCommand Returns the tree's main process, or null if it has exited.
 * @param sendSignal Must ignore a process that has exited.
 */
export function createTreeTarget(
  findProcesses: () => TreeProcesses,
  getCommand: () => ProcessId | null,
  sendSignal: (pid: number, name: TreeSignal) => void,
): SignalTarget {
  const sentSignals = new Set<string>();
  const sendOnce = ({ pid, startTime }: ProcessId, name: TreeSignal): void => {
    const key = `${pid} ${startTime} ${name}`;
    if (sentSignals.has(key)) return;
    sentSignals.add(key);
    sendSignal(pid, name);
    sendSignal(pid, "SIGCONT");
  };
  return {
    pollIntervalMs: { min: 2, max: 50 },
    listPids: () => Object.values(findProcesses()).flat().map(({ pid }) => pid),
    sendSignal(name) {
      let { own, nested } = findProcesses();
      // A scan is not atomic: it misses a process that is forked while its parent exits.
      if (own.length + nested.length === 0) ({ own, nested } = findProcesses());
      for (const supervisor of nested) sendOnce(supervisor, name === "SIGKILL" ? KILL_SIGNAL : STOP_SIGNAL);
      const command = own.find((info) => isSameProcess(info, getCommand()));
      for (const info of own) {
        const isForeground = info.groupId === command?.groupId || info.groupId === command?.foregroundGroupId;
        if (name === "SIGKILL") sendSignal(info.pid, name);
        else if (name === "SIGTERM" || (name === "SIGINT" && isForeground)) sendOnce(info, name);
      }
      return Promise.resolve(command ? "command" : own.length + nested.length > 0 ? "others" : "nothing");
    },
  };
}
