import type { ProcessId } from "../model/run.ts";
import { libc } from "../os/libc.ts";
import { getSignalNumber, IS_LINUX } from "../os/platform.ts";
import { listProcesses } from "../os/process_table.ts";
import { isSameProcess, isStartedSince, type ProcessInfo } from "../os/process_table_reader.ts";
import {
  collectProcessTree,
  createTreeTarget,
  INTERNAL_VARIABLE,
  isSharedProcess,
  type TreeProcesses,
} from "../os/signal_process_tree.ts";
import { escalateStop } from "../os/stop_escalation.ts";
import { EMULATE_SUBCOMMAND, SELF_COMMAND, SUPERVISE_SUBCOMMAND } from "./self_command.ts";

export { INTERNAL_VARIABLE, KILL_SIGNAL, SHARED_SERVER_VARIABLE, STOP_SIGNAL } from "../os/signal_process_tree.ts";

/** Set to a run's id in the environment of its `--notify` command, whose processes are not part of that run. */
export const NOTIFY_HOOK_VARIABLE = "RUNWATCH_NOTIFY_HOOK";

/** Matches a supervisor's command line, and captures the id of its parent run. */
const SUPERVISOR_PATTERN = new RegExp(String.raw` ${SUPERVISE_SUBCOMMAND} (\S+) \S.*/launch-[0-9a-f]+\.sock\b`, "s");

/** The start of an emulator's command line. A command's own arguments may contain the subcommand. */
const EMULATOR_PREFIX = `${SELF_COMMAND.join(" ")} ${EMULATE_SUBCOMMAND} `;

/**
 * Returns `env` for a supervisor that adopts a run whose parent run is `parentId`. Any command can trigger an adoption,
 * even `list` inside another run, so that supervisor belongs to the tree of `parentId` regardless of its ancestry.
 */
export function toAdopterEnvironment(
  { RUNWATCH_RUN_ID: _callerRunId, ...env }: Record<string, string>,
  parentId: string | null,
): Record<string, string> {
  return { ...env, [INTERNAL_VARIABLE]: "1", ...parentId && { RUNWATCH_RUN_ID: parentId } };
}

/** Identifies the local processes of one attempt. */
export interface ProcessTree {
  runId: string;
  supervisor: ProcessId;
  command: ProcessId | null;
}

/** Sends the signal `name` to a process, or to a process group if `pid` is negative. Errors are ignored. */
export function sendSignal(pid: number, name: Deno.Signal): void {
  libc.kill(pid, getSignalNumber(name));
}

/**
 * Finds a run's live processes (`own`) and the supervisors of its child runs (`nested`).
 *
 * On Linux a live supervisor is the subreaper of its run, so ancestry is exact. Otherwise a process belongs to the run
 * if its `RUNWATCH_RUN_ID` is `runId`, or if it descends from or shares the command's group with one that belongs.
 */
export function findRunProcesses(
  { runId, supervisor, command }: ProcessTree,
): TreeProcesses {
  const processes = listProcesses();
  const candidates = processes.filter((info) => isStartedSince(info, supervisor) && !isSameProcess(info, supervisor));
  const isSupervisorAlive = processes.some((info) => isSameProcess(info, supervisor));
  const isAncestryExact = IS_LINUX && isSupervisorAlive;
  const nested: ProcessInfo[] = [];
  const own = collectProcessTree(candidates, {
    groupId: isAncestryExact ? undefined : command?.pid,
    isRoot: (info) =>
      isSameProcess(info, command) || (isSupervisorAlive && info.parentPid === supervisor.pid) ||
      SUPERVISOR_PATTERN.exec(info.readCommandLine())?.[1] === runId ||
      (!isAncestryExact && info.readEnvironment().includes(` RUNWATCH_RUN_ID=${runId} `)),
    isIncluded(info) {
      const commandLine = info.readCommandLine(), environment = info.readEnvironment();
      if (info.pid === Deno.pid || commandLine.trimStart().startsWith(EMULATOR_PREFIX)) return false;
      if (isSharedProcess(commandLine, environment, runId)) return false;
      if (environment.includes(` ${NOTIFY_HOOK_VARIABLE}=${runId} `)) return false;
      if (!SUPERVISOR_PATTERN.test(commandLine)) return true;
      // A screen server's command line contains that of the nested supervisor, and the server exits with it.
      if (!/^\s*\S*screen /i.test(commandLine)) nested.push(info);
      return false;
    },
  });
  return { own, nested };
}

/** Stops every process of `tree` with {@linkcode escalateStop}, and throws like it. */
export function terminateProcessTree(tree: ProcessTree, getDeadline: () => number): Promise<void> {
  return escalateStop(createTreeTarget(() => findRunProcesses(tree), () => tree.command, sendSignal), getDeadline);
}
