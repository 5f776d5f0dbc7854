import { spawn } from "node:child_process";
import { once } from "node:events";
import { lstatSync, readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { constants } from "node:os";
import process from "node:process";
import type { Readable } from "node:stream";
import { createLimitMarker } from "../../os/limit_marker.ts";
import { nodeProcessTable } from "../../os/node_process_table.ts";
import { type FilterIo, type FilterState, readFilterState } from "../../os/output_filters.ts";
import { isSameProcess, isStartedSince, type ProcessInfo } from "../../os/process_table_reader.ts";
import { collectProcessTree, createTreeTarget, isSharedProcess } from "../../os/signal_process_tree.ts";
import { escalateStop } from "../../os/stop_escalation.ts";

/** The time from SIGINT to SIGKILL. */
const STOP_TIMEOUT_MS = 3000;

/**
 * Runs its arguments with stdout and stderr on one pipe, which keeps their order, and prints the exit code on its own
 * stderr. Node's stdio would be two sockets, on which `> /dev/stderr` fails, and Node reports some signals as exit 0.
 * The first background job stops the process group if stdin closes without a line, which means that this process has
 * died. The second `cat` discards the output of a daemon, which would otherwise receive SIGPIPE.
 */
const WRAPPER_SCRIPT = `trap : INT TERM
exec 3<&0 </dev/null
{ read -r line <&3 || { trap '' TERM; kill -s TERM 0; command -p sleep 3; kill -s KILL 0; }; } >/dev/null 2>&1 &
exec 3<&-
{ trap : INT TERM; (exec "$@" 2>&1); echo "exit $?" >&2; } |
  { trap '' INT TERM; command -p cat || command -p cat >/dev/null; } 2>/dev/null
exec >/dev/null 2>&1
wait`;

const nodeIo: FilterIo = {
  ownPid: process.pid,
  readTextFile: (path) => readFileSync(path, "utf8"),
  readDirectory: (path) => readdirSync(path),
  readLink: (path) => readlinkSync(path),
  stat: (path) => statSync(path),
  lstat: (path) => lstatSync(path),
};

/** A started command. */
export interface CommandProcess {
  /** Its stdout and stderr. */
  output: Readable;
  /** Resolves to its exit code, which is 128 + n after signal n. */
  exited: Promise<number>;
  /** Returns the state of the filters among its descendants, or undefined if there is none. */
  readFilterState(): FilterState | undefined;
  /** Stops the command and all its descendants, escalating to SIGKILL. Rejects if one survives. */
  stopTree(): Promise<void>;
  /** Closes the pipes, and leaves any remaining descendant running. */
  detach(): void;
}

/** Starts `argv` in a new session. Rejects if `cwd` or an argument is invalid; a missing program exits with 127. */
export async function startCommandProcess(
  argv: readonly string[],
  cwd: string | URL | undefined,
  env: Record<string, string>,
): Promise<CommandProcess> {
  // Identifies the descendants that have left both the session and the ancestry. A unique name survives nesting.
  const marker = `RUNWATCH_COMMAND_${crypto.randomUUID().replaceAll("-", "")}`;
  const limitMarker = createLimitMarker(), limitPattern = new RegExp(limitMarker.pattern);
  const hasLimitMarker = (pid: number): boolean => limitPattern.test(nodeProcessTable.readLimits(pid));
  const child = spawn("/bin/sh", ["-c", `${limitMarker.shellCommand}\n${WRAPPER_SCRIPT}`, "sh", ...argv], {
    cwd,
    env: { ...env, [marker]: "1" },
    detached: true,
  });
  await once(child, "spawn");
  const wrapper = nodeProcessTable.getProcessId(child.pid!);
  child.stdin.on("error", () => {});

  const { promise: exited, resolve } = Promise.withResolvers<number>();
  let hasExited = false, statusText = "";
  const recordExit = (exitCode: number): void => {
    hasExited = true;
    resolve(exitCode);
  };
  child.stderr.on("data", (chunk) => {
    const match = /^exit (\d+)\n/m.exec(statusText += chunk);
    if (match) recordExit(Number(match[1]));
  });
  // Without an exit line, the wrapper was killed together with the command.
  child.stderr.on("end", () => recordExit(128 + constants.signals[child.signalCode ?? "SIGKILL"]));

  let members: ProcessInfo[] = [];
  const findProcesses = (): { own: ProcessInfo[]; nested: [] } => {
    const candidates = nodeProcessTable.listProcesses().filter((info) => isStartedSince(info, wrapper));
    members = collectProcessTree(candidates, {
      // A member stays one after its parent has exited. A shared server's children inherit its limit, and are not roots.
      isRoot: (info) =>
        members.some((member) => isSameProcess(info, member)) || info.readEnvironment().includes(` ${marker}=`) ||
        (hasLimitMarker(info.pid) && !hasLimitMarker(info.parentPid)),
      isIncluded: (info) => !isSharedProcess(info.readCommandLine(), info.readEnvironment()),
      groupId: wrapper.pid,
    });
    return { own: members, nested: [] };
  };

  return {
    output: child.stdout,
    exited,
    readFilterState: () => readFilterState(nodeIo, findProcesses().own.map(({ pid }) => pid), []),
    stopTree() {
      const deadline = performance.now() + STOP_TIMEOUT_MS;
      const target = createTreeTarget(findProcesses, () => hasExited ? null : wrapper, sendSignal);
      return escalateStop(target, () => deadline, exited);
    },
    detach() {
      child.stdin.end("\n");
      child.stdout.destroy();
      child.stderr.destroy();
      child.unref();
    },
  };
}

function sendSignal(pid: number, name: string): void {
  try {
    process.kill(pid, name);
  } catch {
    // The process has exited, or belongs to another user, which `escalateStop` reports.
  }
}
