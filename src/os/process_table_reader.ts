import type { ProcessId } from "../model/run.ts";

/** A live process. Zombies are excluded. */
export interface ProcessInfo extends ProcessId {
  parentPid: number;
  groupId: number;
  /** The foreground process group of its controlling terminal. */
  foregroundGroupId: number;
  /** Returns its argv, joined by spaces. */
  readCommandLine(): string;
  /** Returns its initial environment, with a space before each entry. */
  readEnvironment(): string;
}

/** The runtime's synchronous I/O, for a {@linkcode ProcessTableReader}. */
export interface ProcessTableIo {
  /** Selects `/proc`. macOS has none, and uses `ps`. */
  isLinux: boolean;
  readTextFile(path: string): string;
  readDirectory(path: string): string[];
  /** Runs `program` with an empty environment, and returns its stdout for any exit code. */
  readStdout(program: string, args: string[]): string;
}

/** Reads the system's process table. It uses no FFI and no runtime API except through `io`. */
export class ProcessTableReader {
  readonly #io: ProcessTableIo;
  #bootId?: string;

  constructor(io: ProcessTableIo) {
    this.#io = io;
  }

  /** Lists every live process. */
  listProcesses(): ProcessInfo[] {
    if (!this.#io.isLinux) return this.#runPs(["-ax"]);
    return this.#io.readDirectory("/proc").flatMap((name) => /^\d+$/.test(name) ? this.#readStat(Number(name)) : []);
  }

  /** Identifies the process that currently has `pid`. If there is none, the result matches no process. */
  getProcessId(pid: number): ProcessId {
    const [info] = this.#io.isLinux ? this.#readStat(pid) : this.#runPs(["-p", String(pid)]);
    return { pid, startTime: info?.startTime ?? "" };
  }

  /** Returns whether the process is running. `startTime` distinguishes it from a later process with its `pid`. */
  isProcessAlive({ pid, startTime }: ProcessId): boolean {
    return startTime !== "" && this.getProcessId(pid).startTime === startTime;
  }

  /** Returns the text of `/proc/PID/limits`, or "" on macOS. */
  readLimits(pid: number): string {
    return this.#readProcFile(`${pid}/limits`);
  }

  /** Returns "" if the process has exited or belongs to another user. */
  #readProcFile(path: string): string {
    try {
      return this.#io.readTextFile(`/proc/${path}`);
    } catch {
      return "";
    }
  }

  #readStat(pid: number): ProcessInfo[] {
    const stat = this.#readProcFile(`${pid}/stat`);
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    // A process whose main thread has exited has the zombie state while its other threads run.
    if (stat === "" || ("ZX".includes(fields[0]) && fields[17] === "1")) return [];
    this.#bootId ??= this.#readProcFile("sys/kernel/random/boot_id").trim();
    return [{
      pid,
      startTime: `${this.#bootId} ${fields[19]}`,
      parentPid: Number(fields[1]),
      groupId: Number(fields[2]),
      foregroundGroupId: Number(fields[5]),
      readCommandLine: () => this.#readProcFile(`${pid}/cmdline`).replaceAll("\0", " ").trimEnd(),
      readEnvironment: () => ` ${this.#readProcFile(`${pid}/environ`).replaceAll("\0", " ")}`,
    }];
  }

  /** `ps -E` prints the command line and the environment in one column. */
  #runPs(selectionArgs: string[]): ProcessInfo[] {
    const args = ["-wwE", "-o", "pid=,ppid=,pgid=,tpgid=,state=,lstart=,command=", ...selectionArgs];
    // `lstart` is a local time, and a process's identity must not change with the system's time zone.
    return this.#io.readStdout("/usr/bin/env", ["TZ=UTC0", "/bin/ps", ...args]).split("\n").flatMap((line) => {
      const match = /^\s*(\d+)\s+(\d+)\s+(\d+)\s+(-?\d+)\s+[^Z\s]\S*\s+(.{24})\s+(.*)$/.exec(line);
      if (!match) return [];
      const [pid, parentPid, groupId, foregroundGroupId] = match.slice(1, 5).map(Number);
      const readColumn = (): string => ` ${match[6]} `;
      return [{
        pid,
        startTime: `epoch ${Date.parse(`${match[5]} UTC`)}`,
        parentPid,
        groupId,
        foregroundGroupId,
        readCommandLine: readColumn,
        readEnvironment: readColumn,
      }];
    });
  }
}

/** Returns whether both identify the same process. */
export function isSameProcess(process: ProcessId, other: ProcessId | null): boolean {
  return process.pid === other?.pid && process.startTime === other.startTime;
}

/** Returns whether `process` started in the same boot as `other`, and no earlier. */
export function isStartedSince(process: ProcessId, other: ProcessId): boolean {
  const [[bootId, time], [otherBootId, otherTime]] = [process.startTime.split(" "), other.startTime.split(" ")];
  return bootId === otherBootId && Number(time) >= Number(otherTime);
}
