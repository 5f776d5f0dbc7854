import { PtyInputQueue } from "../../os/pty_input.ts";
import type { Job } from "../job.ts";

/** A run's terminal on this machine. */
export interface LocalTerminal {
  /** The command's process. */
  commandPid: number;
  /** The path of its slave device, as the run's processes see it. */
  path: string;
  /** Opens its input queue. Returns undefined without access to it. */
  openInputQueue(): PtyInputQueue | undefined;
  /** Returns whether it holds output that is not in the log yet. */
  hasUnreadOutput(): boolean;
  /** Its input and output pass through a container engine, where they cannot be observed. */
  isRelayed: boolean;
}

/** Returns the terminal of `job`, if that is on this machine. */
export function findLocalTerminal(job: Job): LocalTerminal | undefined {
  const { process, containerPid, terminalPath, hasUnreadOutput = () => false } = job;
  const commandPid = containerPid ?? process?.pid, isRelayed = containerPid !== undefined;
  const accessPath = isRelayed ? `/proc/${containerPid}/fd/0` : terminalPath;
  if (commandPid === undefined || !accessPath) return undefined;
  const openInputQueue = (): PtyInputQueue | undefined => {
    try {
      return new PtyInputQueue(accessPath);
    } catch {
      return undefined;
    }
  };
  // A container has its own instance of devpts, in which its terminal is the first.
  return { commandPid, path: isRelayed ? "/dev/pts/0" : accessPath, openInputQueue, hasUnreadOutput, isRelayed };
}
