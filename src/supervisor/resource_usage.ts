import type { Run } from "../model/run.ts";
import { childUsage } from "../os/child_usage.ts";
import { listChildren, listProcDirectory, readCpuMs, readProcFile, readStatFields } from "../os/proc_files.ts";

/** The CPU time of a command's processes, and the peak memory of the largest. An unknown value is absent. */
export type ResourceUsage = NonNullable<Run["resourceUsage"]>;

/** Returns the peak resident size of process `pid`, or 0 without `/proc`. */
function readPeakRssBytes(pid: number): number {
  return 1024 * Number(/^VmHWM:\s*(\d+)/m.exec(readProcFile(`${pid}/status`))?.[1] ?? 0);
}

/** Call right after spawning the command. Returns a function that gives the usage of the processes reaped since. */
export function trackResourceUsage(): () => ResourceUsage {
  // The kernel reports at least the supervisor's own peak, so a value up to it says nothing about the command.
  const inheritedBytes = readPeakRssBytes(Deno.pid) * 1.05, startCpuMs = childUsage.cpuMs;
  return () => ({
    cpuMs: Math.round(childUsage.cpuMs - startCpuMs),
    ...childUsage.maxRssBytes > inheritedBytes && { maxRssBytes: childUsage.maxRssBytes },
  });
}

/** Returns the usage so far of the live process `commandPid` and its descendants, or undefined without `/proc`. */
export function readLiveUsage(commandPid: number): ResourceUsage | undefined {
  const pids = new Set([commandPid]);
  let cpuMs = 0, maxRssBytes = 0;
  for (const pid of pids) {
    cpuMs += readCpuMs(readStatFields(pid));
    maxRssBytes = Math.max(maxRssBytes, readPeakRssBytes(pid));
    for (const childPid of listChildren(pid, listProcDirectory(`${pid}/task`))) pids.add(childPid);
  }
  return maxRssBytes > 0 ? { cpuMs, maxRssBytes } : undefined;
}
