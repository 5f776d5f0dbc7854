import { libc, toCString } from "../os/libc.ts";
import { type FilterIo, type FilterState, readFilterState } from "../os/output_filters.ts";
import { C } from "../os/platform.ts";

const denoIo: FilterIo = {
  ownPid: Deno.pid,
  readTextFile: Deno.readTextFileSync,
  readDirectory: (path) => Array.from(Deno.readDirSync(path), ({ name }) => name),
  readLink: Deno.readLinkSync,
  stat: Deno.statSync,
  lstat: Deno.lstatSync,
  countUnreadBytes(path) {
    const fd = libc.open(toCString(path), C.O_NONBLOCK), byteCount = new Int32Array(1);
    if (fd < 0) return 0;
    libc.ioctl(fd, C.FIONREAD, byteCount);
    libc.close(fd);
    return byteCount[0];
  },
};

/** Calls {@linkcode readFilterState} through Deno's own APIs. */
export function readRunFilterState(pids: number[], ignoredSignals: readonly number[]): FilterState | undefined {
  return readFilterState(denoIo, pids, ignoredSignals);
}
