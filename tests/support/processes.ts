// Process inspection through /proc.

/** Reads `/proc/${path}`. Returns "" if the process has exited or belongs to another user. */
export function readProcFile(path: string) {
  try {
    return Deno.readTextFileSync(`/proc/${path}`);
  } catch {
    return "";
  }
}

/** Returns the pid and command line of each process. `variable`, as `NAME=VALUE`, filters by environment. */
export function listProcesses(variable?: string) {
  return [...Deno.readDirSync("/proc")].map(({ name }) => name).filter((name) => /^\d+$/.test(name))
    .filter((pid) => !variable || `\0${readProcFile(`${pid}/environ`)}`.includes(`\0${variable}\0`))
    .map((pid) => ({ pid: Number(pid), command: readProcFile(`${pid}/cmdline`).replaceAll("\0", " ").trim() }));
}

/** Sends SIGKILL to a child process or pid. A process that has already exited is ignored. */
export function killProcess(process: Deno.ChildProcess | number) {
  try {
    if (typeof process === "number") Deno.kill(process, "SIGKILL");
    else process.kill("SIGKILL");
  } catch {
    // The process has already exited.
  }
}

/** Returns whether the process `pid` is stopped by a signal, or is in a frozen cgroup of either version. */
export function isProcessSuspended(pid: number) {
  const cgroups = readProcFile(`${pid}/cgroup`), freezerPath = /^\d+:freezer:(.*)/m.exec(cgroups)?.[1];
  const statePath = freezerPath
    ? `freezer${freezerPath}/freezer.state`
    : `${/^0::(.*)/m.exec(cgroups)?.[1]}/cgroup.events`;
  return readProcFile(`${pid}/stat`).includes(") T ") ||
    /^(FROZEN|frozen 1)$/m.test(readProcFile(`../sys/fs/cgroup/${statePath}`));
}
