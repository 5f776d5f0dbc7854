import { recordChildUsage } from "./child_usage.ts";
import { allocateStruct, type FfiBuffer, libc, OsError, toCString } from "./libc.ts";
import { C, getSignalName, getSignalNumber } from "./platform.ts";
import { overrideSignals } from "./signal_disposition.ts";

/** The target of a child's standard stream: a descriptor of this process, or a path that the child opens. */
export type StdioTarget = number | string;

/** The exit status of a process. */
export interface ProcessExit {
  /** 128+n after signal n. */
  exitCode: number;
  signal: string | null;
}

/** Options of {@linkcode spawnProcess}. */
export interface SpawnOptions {
  /** The child's working directory. Deno cannot start in one that has been deleted. */
  cwd?: string;
  /** The signals that the child ignores. */
  ignoredSignals?: readonly number[];
  /** A descriptor of this process's controlling terminal. The child leads its foreground group, not a new session. */
  foregroundTerminal?: number;
}

/** Builds a NULL-terminated `char *[]`. The strings share the array's buffer, and therefore its lifetime. */
function toCStringArray(strings: readonly string[]): FfiBuffer {
  const encoded = strings.map(toCString);
  let offset = (strings.length + 1) * 8;
  const memory = new Uint8Array(new ArrayBuffer(encoded.reduce((sum, { length }) => sum + length, offset)));
  const base = BigInt(Deno.UnsafePointer.value(Deno.UnsafePointer.of(memory)));
  const pointers = new BigUint64Array(memory.buffer, 0, strings.length);
  encoded.forEach((bytes, index) => {
    pointers[index] = base + BigInt(offset);
    memory.set(bytes, offset);
    offset += bytes.length;
  });
  return memory;
}

/**
 * Spawns the program at `path` as a session leader with default signal dispositions, and returns its pid. A terminal in
 * `stdio` becomes its controlling terminal. Unlike `Deno.Command`, this accepts any descriptor and does not reap the
 * child: see {@linkcode waitForChild}.
 *
 * @throws {OsError} If the program cannot be executed.
 */
export function spawnProcess(
  path: string,
  argv: readonly string[],
  env: Record<string, string>,
  stdio: readonly [StdioTarget, StdioTarget, StdioTarget],
  { cwd, ignoredSignals = [], foregroundTerminal }: SpawnOptions = {},
): number {
  const attributes = allocateStruct(), actions = allocateStruct();
  libc.posix_spawnattr_init(attributes);
  // `sigfillset` omits two signals, which glibc would then set to ignored in the child.
  const defaultSignals = allocateStruct().fill(0xff);
  for (const signal of ignoredSignals) defaultSignals[(signal - 1) >> 3] &= ~(1 << ((signal - 1) & 7));
  libc.posix_spawnattr_setsigdefault(attributes, defaultSignals);
  const groupFlag = foregroundTerminal === undefined ? C.POSIX_SPAWN_SETSID : C.POSIX_SPAWN_SETPGROUP;
  libc.posix_spawnattr_setflags(attributes, groupFlag | C.POSIX_SPAWN_SETSIGDEF | C.POSIX_SPAWN_SETSIGMASK);
  libc.posix_spawn_file_actions_init(actions);
  if (cwd) libc.posix_spawn_file_actions_addchdir_np?.(actions, toCString(cwd));
  const addForegroundAction = libc.posix_spawn_file_actions_addtcsetpgrp_np;
  if (foregroundTerminal !== undefined) addForegroundAction?.(actions, foregroundTerminal);
  stdio.forEach((stream, fd) => {
    if (typeof stream === "string") libc.posix_spawn_file_actions_addopen(actions, fd, toCString(stream), C.O_RDWR, 0);
    else libc.posix_spawn_file_actions_adddup2(actions, stream, fd);
  });
  const pid = new Int32Array(1);
  const envp = toCStringArray(Object.entries(env).map(([name, value]) => `${name}=${value}`));
  using _signals = overrideSignals(ignoredSignals, "ignore");
  const errorNumber = libc.posix_spawn(pid, toCString(path), actions, attributes, toCStringArray(argv), envp);
  libc.posix_spawn_file_actions_destroy(actions);
  if (errorNumber !== 0) throw new OsError(errorNumber);
  if (foregroundTerminal !== undefined && !addForegroundAction) {
    // The child may already have been stopped for using the terminal from the background.
    using _sigttou = overrideSignals([getSignalNumber("SIGTTOU")], "ignore");
    libc.tcsetpgrp(foregroundTerminal, pid[0]);
    libc.kill(-pid[0], getSignalNumber("SIGCONT"));
  }
  return pid[0];
}

/**
 * Resolves when the child `pid` has exited. It blocks a thread in `wait4` until then.
 *
 * With `reapOthers` it also reaps every other child, as a subreaper must. Such a process cannot use `Deno.Command`,
 * whose exit statuses this would consume.
 */
export async function waitForChild(pid: number, reapOthers = false): Promise<ProcessExit> {
  const status = new Int32Array(1), rusage = allocateStruct();
  for (let reapedPid = 0; reapedPid !== pid;) {
    reapedPid = await libc.wait4Async(reapOthers ? -1 : pid, status, 0, rusage);
    if (reapedPid > 0) recordChildUsage(reapedPid, rusage);
  }
  const signal = status[0] & 0x7f;
  return signal
    ? { exitCode: 128 + signal, signal: getSignalName(signal) }
    : { exitCode: status[0] >> 8, signal: null };
}

/** Reaps exited children with `wait4(-1, WNOHANG)`. PID 1 in a container may never reap them. */
export function reapChildren(): void {
  const rusage = allocateStruct();
  for (let pid; (pid = libc.wait4(-1, null, C.WNOHANG, rusage)) > 0;) recordChildUsage(pid, rusage);
}

/**
 * Resolves `name` in `searchPath` as a shell does. Prefers an executable file, and otherwise returns any file, so that
 * spawning it fails with the actual error.
 */
export function findProgram(name: string, searchPath = "/usr/local/bin:/usr/bin:/bin"): string | undefined {
  const candidates =
    (name.includes("/") ? [name] : searchPath.split(":").map((directory) => `${directory || "."}/${name}`))
      .filter((path) => libc.access(toCString(path), C.F_OK) === 0 && (path === name || Deno.statSync(path).isFile));
  return candidates.find((path) => libc.access(toCString(path), C.X_OK) === 0) ?? candidates[0];
}
