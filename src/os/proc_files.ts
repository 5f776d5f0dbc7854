import { toText } from "../text/bytes.ts";
import { getErrno, libc, OsError, toCString } from "./libc.ts";

/** The unit of CPU times and start times in `/proc`. */
export const CLOCK_TICK_MS = 10;

const O_RDONLY_CLOEXEC = 0x80000;

const buffer = new Uint8Array(4096);

/**
 * Reads an ASCII file below Linux's `/proc`. It needs fewer than half of the system calls of `Deno.readTextFileSync`.
 *
 * @throws {OsError} If the file cannot be read, as when its process has exited.
 */
export function readProcFileOrThrow(path: string): string {
  const fd = libc.open(toCString(`/proc/${path}`), O_RDONLY_CLOEXEC);
  if (fd < 0) throw new OsError(getErrno());
  try {
    for (let text = "";;) {
      const length = libc.read(fd, buffer, buffer.length);
      if (length < 0) throw new OsError(getErrno());
      if (length === 0) return text;
      text += toText(buffer.subarray(0, length));
    }
  } finally {
    libc.close(fd);
  }
}

/** Like {@linkcode readProcFileOrThrow}, but returns "" for an error. */
export function readProcFile(path: string): string {
  try {
    return readProcFileOrThrow(path);
  } catch {
    return "";
  }
}

/** Returns the numeric entries of a directory in `/proc`, or none if it is inaccessible. */
export function listProcDirectory(path: string): number[] {
  try {
    return Array.from(Deno.readDirSync(`/proc/${path}`), ({ name }) => Number(name));
  } catch {
    return [];
  }
}

/** Returns the fields of `/proc/PID/stat` from the state on. */
export function readStatFields(pid: number): string[] {
  const stat = readProcFile(`${pid}/stat`);
  return stat.slice(stat.lastIndexOf(")") + 2).split(" ");
}

/** Returns the children of the threads `threadIds` of process `pid`. */
export function listChildren(pid: number, threadIds: number[]): number[] {
  return threadIds.flatMap((id) => readProcFile(`${pid}/task/${id}/children`).match(/\d+/g) ?? []).map(Number);
}

/** Returns the CPU time of a process and of the children that it has reaped, from its {@linkcode readStatFields}. */
export function readCpuMs(statFields: string[]): number {
  return CLOCK_TICK_MS * statFields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0);
}
