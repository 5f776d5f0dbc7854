import { IS_LINUX } from "./platform.ts";

/** The resource usage of the children that this process has reaped, apart from its helpers. */
export const childUsage = {
  /** User and system time, including that of the descendants that they reaped. */
  cpuMs: 0,
  /** The peak resident size of the largest process. On Linux, each child inherits this process's peak at its spawn. */
  maxRssBytes: 0,
};

/** The children that work for this process, such as a terminal emulator, and have not been reaped. */
export const helperPids = new Set<number>();

/** Adds the `struct rusage` of the reaped child `pid` to {@linkcode childUsage}. */
export function recordChildUsage(pid: number, rusage: Uint8Array): void {
  if (helperPids.delete(pid)) return;
  const view = new DataView(rusage.buffer);
  const readTimeMs = (offset: number): number =>
    Number(view.getBigInt64(offset, true)) * 1000 + view.getInt32(offset + 8, true) / 1000;
  childUsage.cpuMs += readTimeMs(0) + readTimeMs(16);
  const maxRssBytes = Number(view.getBigInt64(32, true)) * (IS_LINUX ? 1024 : 1);
  childUsage.maxRssBytes = Math.max(childUsage.maxRssBytes, maxRssBytes);
}
