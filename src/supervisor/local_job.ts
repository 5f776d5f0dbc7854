import { RunwatchError } from "../model/errors.ts";
import type { TerminalSize } from "../model/run.ts";
import { isBareName } from "../text/shell.ts";
import { trackResourceUsage } from "./resource_usage.ts";
import { createSshAgentLink } from "./ssh_agent_link.ts";
import { type Job, type JobContext, OPEN_OUTPUT_NOTICE } from "./job.ts";
import { DescriptorReader, DescriptorWriter, isReadable, openPipe, setNonBlocking } from "../os/descriptor.ts";
import { libc, OsError } from "../os/libc.ts";
import { C, getControllingTerminalPrefix, IS_LINUX } from "../os/platform.ts";
import { getProcessId } from "../os/process_table.ts";
import { applyProcessAttributes } from "../os/process_attributes.ts";
import { openPty, resizePty } from "../os/pty.ts";
import {
  findProgram,
  reapChildren,
  type SpawnOptions,
  spawnProcess,
  type StdioTarget,
  waitForChild,
} from "../os/spawn.ts";
import { waitForTrailingOutput } from "../os/trailing_output.ts";
import { findRunProcesses, sendSignal, terminateProcessTree } from "./process_tree.ts";
import { acquireTerminal, continueAfterSuspendKey, reclaimForeground } from "./terminal_session.ts";

/** Two reads of a pty, which buffers a little more. The command therefore keeps writing while a chunk is recorded. */
const PTY_BUFFER_BYTES = 2 * 4095;

/** A chunk of this size fits in the send buffer of a Linux socket, so a foreground launcher receives it in one write. */
const PIPE_BUFFER_BYTES = 192 << 10;

/** Limit on the output read when recording stops. It exceeds the capacity of a pipe or pty. */
const MAX_DRAIN_BYTES = 2 << 20;

/** The command's standard streams, and the supervisor's operations on them. */
interface StdioSetup
  extends Pick<Job, "terminalPath" | "hasUnreadOutput" | "writeInput" | "closeInput" | "resize" | "needsQueryReplies"> {
  stdio: [StdioTarget, StdioTarget, StdioTarget];
  prefix: string[];
  foregroundTerminal?: number;
  /** Starts reading output, and returns the reader of each descriptor. */
  startReading(): Map<number, DescriptorReader>;
  /** Closes the supervisor's own reference to the output, so that its readers can reach end of file. */
  releaseOutput?(): void;
}

/**
 * Starts the command as a child of this process, on a pty or on pipes.
 *
 * @throws {RunwatchError} `no-program` or `not-executable`.
 */
export async function startLocalJob(context: JobContext): Promise<Job> {
  const { commandSpec, run, callerAttributes } = context, { ignoredSignals } = callerAttributes;
  const env: Record<string, string> = { ...context.callerEnv, PWD: commandSpec.cwd, ...context.commandEnv };
  if (commandSpec.terminal && !context.commandEnv.TERM && (!env.TERM || env.TERM === "dumb")) {
    env.TERM = "xterm-256color";
  }
  if (env.SSH_AUTH_SOCK && commandSpec.terminal) {
    env.SSH_AUTH_SOCK = createSshAgentLink(context.runDirectory, env.SSH_AUTH_SOCK);
  }
  Deno.chdir(commandSpec.cwd);
  const argv = await resolveArgv(commandSpec.argv, env);
  // As a subreaper this process inherits orphaned descendants, so none can leave the process tree.
  libc.prctl?.(C.PR_SET_CHILD_SUBREAPER, 1);
  const { stdio, prefix, foregroundTerminal, startReading, releaseOutput, ...controls } = commandSpec.terminal
    ? setUpPty(context, commandSpec.terminal)
    : setUpPipes(context);
  let pid: number;
  {
    using _attributes = applyProcessAttributes(callerAttributes);
    pid = spawnCommand(prefix, argv, env, stdio, { ignoredSignals, foregroundTerminal });
  }
  if (foregroundTerminal !== undefined) continueAfterSuspendKey(pid);
  Deno.chdir("/");
  const process = getProcessId(pid);
  const tree = { runId: run.id, supervisor: run.local.supervisor, command: process };
  const readers = startReading(), cancellation = Promise.withResolvers<void>();
  let isStopping = false, hasEnded = false, isOutputOpen = false;
  const drainOutput = async (): Promise<void> => {
    releaseOutput?.();
    // On macOS the command leads its terminal's session, and its exit revokes the terminal.
    const isRevoked = !IS_LINUX && commandSpec.terminal !== null;
    await waitForTrailingOutput({
      readers: isRevoked ? [] : [...readers.values()],
      cancelled: cancellation.promise,
      isStopping: () => isStopping,
      readFilterState: async () => {
        const { readRunFilterState } = await import("./run_filter_state.ts");
        return readRunFilterState(findRunProcesses(tree).own.map(({ pid }) => pid), ignoredSignals);
      },
    });
    await Promise.all([...readers].map(async ([fd, reader]) => {
      if (await reader.drain(MAX_DRAIN_BYTES, 0) || isRevoked) return;
      isOutputOpen = true;
      discardRemainingOutput(fd);
    }));
    if (foregroundTerminal !== undefined) reclaimForeground([...readers.keys()][0]);
    hasEnded = true;
  };
  const exited = waitForChild(pid, IS_LINUX), getResourceUsage = trackResourceUsage();
  return {
    ...controls,
    process,
    ended: exited.then(async (exit) => {
      await drainOutput();
      return { ...exit, reason: exit.signal ? "signal" : "exit" };
    }),
    stop: async (getDeadline) => {
      isStopping = true;
      await terminateProcessTree(tree, getDeadline).finally(() => isStopping = false);
      await exited;
      reapChildren();
    },
    getResourceUsage,
    cancelTrailingOutput: cancellation.resolve,
    getLogNotice: () => isOutputOpen ? `\r\n[runwatch: ${OPEN_OUTPUT_NOTICE}]\r\n` : "",
    // The kernel discards SIGTSTP for a process group whose parent is in another session.
    sendSignal: (name) => hasEnded || sendSignal(-pid, name === "SIGTSTP" ? "SIGSTOP" : name),
  };
}

/**
 * A single argument is a shell script, unless it is a bare name that is not a shell builtin. That is executed directly,
 * so that a missing program is a spawn failure.
 */
async function resolveArgv(argv: string[], env: Record<string, string>): Promise<string[]> {
  if (argv.length > 1) return argv;
  const [script] = argv;
  if (isBareName(script)) {
    if (findProgram(script, env.PATH)) return argv;
    const probePid = spawnProcess("/bin/sh", ["sh", "-c", 'command -v -- "$0"', script], env, [
      "/dev/null",
      "/dev/null",
      "/dev/null",
    ]);
    if ((await waitForChild(probePid)).exitCode !== 0) return argv;
  }
  return ["/bin/sh", "-c", script];
}

function spawnCommand(
  prefix: string[],
  argv: string[],
  env: Record<string, string>,
  stdio: StdioSetup["stdio"],
  options: SpawnOptions,
): number {
  const path = findProgram(argv[0], env.PATH);
  if (!path) {
    throw new RunwatchError("no-program", `The program "${argv[0]}" was not found; check its name and the PATH.`);
  }
  try {
    return spawnProcess(prefix[0] ?? path, [...prefix, ...argv], env, stdio, options);
  } catch (error) {
    if (!(error instanceof OsError)) throw error;
    // A script without a shebang, which execvp and shells run with sh.
    if (error.errno === C.ENOEXEC) {
      return spawnCommand(prefix, ["/bin/sh", path, ...argv.slice(1)], env, stdio, options);
    }
    throw error.errno === C.ENOENT
      ? new RunwatchError(
        "no-program",
        `The interpreter of "${
          argv[0]
        }" was not found; check the path in its #! line, and that the line does not end in CRLF.`,
      )
      : new RunwatchError(
        "not-executable",
        `"${argv[0]}" cannot be executed (${error.message}); check that it is a program with execute permission.`,
      );
  }
}

function setUpPty(context: JobContext, size: TerminalSize): StdioSetup {
  const { master, slave, path } = openPty(size);
  if (IS_LINUX) acquireTerminal(slave);
  const writer = new DescriptorWriter(master);
  let hasPartialLine = false;
  return {
    stdio: [path, 0, 0],
    prefix: getControllingTerminalPrefix(path),
    foregroundTerminal: IS_LINUX ? slave : undefined,
    needsQueryReplies: true,
    terminalPath: path,
    hasUnreadOutput: () => isReadable(master),
    writeInput: (bytes) => {
      hasPartialLine = ![10, 13].includes(bytes.at(-1) ?? 10);
      return writer.write(bytes);
    },
    // Ctrl-D means end of file only at the start of a line. Elsewhere it flushes the partial line.
    closeInput: () => writer.write(new Uint8Array(hasPartialLine ? [4, 4] : [4])),
    resize: (size) => resizePty(master, size),
    startReading: () => new Map([[master, new DescriptorReader(master, PTY_BUFFER_BYTES, context.recordOutput)]]),
    releaseOutput: IS_LINUX ? () => libc.close(slave) : undefined,
  };
}

function setUpPipes({ foreground, recordOutput }: JobContext): StdioSetup {
  const stdout = openPipe(1 << 20);
  // Unless a foreground launcher needs the streams separately, one pipe preserves their relative order.
  const stderr = foreground && !foreground.mergesOutput ? openPipe(1 << 20) : undefined;
  const stdin = foreground && !foreground.sharesStdin ? openPipe() : undefined;
  const writer = stdin && new DescriptorWriter(setNonBlocking(stdin.writer));
  return {
    stdio: [stdin?.reader ?? (foreground ? 0 : "/dev/null"), stdout.writer, (stderr ?? stdout).writer],
    prefix: [],
    writeInput: writer && ((bytes) => writer.write(bytes)),
    closeInput: stdin && (() => libc.close(stdin.writer)),
    startReading: () => {
      if (stdin) libc.close(stdin.reader);
      const readers = new Map<number, DescriptorReader>();
      for (const [pipe, stream] of [[stdout, "stdout"], [stderr, "stderr"]] as const) {
        if (!pipe) continue;
        libc.close(pipe.writer);
        const fd = setNonBlocking(pipe.reader);
        readers.set(fd, new DescriptorReader(fd, PIPE_BUFFER_BYTES, (bytes) => recordOutput(bytes, stream)));
      }
      return readers;
    },
  };
}

/** Hands `reader` to `cat`, because a daemon that still writes would otherwise get SIGPIPE or EIO. */
function discardRemainingOutput(reader: number): void {
  libc.fcntl(reader, C.F_SETFL, 0);
  const catPath = findProgram("cat");
  if (catPath) spawnProcess(catPath, ["cat"], {}, [reader, "/dev/null", "/dev/null"]);
}
