// A temporary directory and environment in which tests run the CLI. Disposal kills every process started in it.
import assert from "node:assert/strict";
import { getSignalNumber } from "../../src/os/platform.ts";
import { isSignalIgnored, overrideSignals } from "../../src/os/signal_disposition.ts";
import { quoteShellArgument } from "../../src/text/shell.ts";
import { killProcess, listProcesses } from "./processes.ts";
import { TextWatcher } from "./text_watcher.ts";
import { withDeadline } from "./wait.ts";

// A test runner that is a background job ignores these signals, and the CLI would inherit that.
overrideSignals(
  (["SIGHUP", "SIGINT", "SIGQUIT", "SIGTSTP"] as const).map(getSignalNumber).filter(isSignalIgnored),
  "default",
);

const repositoryRoot = new URL("../../", import.meta.url).pathname;

/** The argv prefix of the CLI under test: the build that RUNWATCH_BIN names, or else the source. */
export const PROGRAM_ARGV: string[] = Deno.env.get("RUNWATCH_BIN")
  ? [Deno.env.get("RUNWATCH_BIN")!]
  : [Deno.execPath(), "run", "-A", "--no-check", "--config", `${repositoryRoot}deno.json`, `${repositoryRoot}cli.ts`];

/** The module cache of this process, which has the dependencies of the source. */
export const DENO_DIR = Deno.env.get("DENO_DIR") ?? `${Deno.env.get("HOME")}/.cache/deno`;

/** Accumulates a byte stream as UTF-8 text. */
export class Transcript {
  text = "";
  /** Resolves at the end of the stream. */
  ended: Promise<void>;
  #watcher = new TextWatcher();

  constructor(stream: AsyncIterable<Uint8Array>) {
    this.ended = this.#readStream(stream);
  }

  async #readStream(stream: AsyncIterable<Uint8Array>) {
    const decoder = new TextDecoder();
    for await (const chunk of stream) {
      this.text += decoder.decode(chunk, { stream: true });
      this.#watcher.notifyChange();
    }
    this.#watcher.notifyEnd();
  }

  /** Resolves to the match once `text`, starting at `startIndex`, matches `pattern`. */
  waitForText(pattern: RegExp | string, startIndex = 0): Promise<string[]> {
    return this.#watcher.waitForMatch(
      pattern,
      () => this.text.slice(startIndex),
      () => `in ${JSON.stringify(this.text.slice(-2000))}`,
    );
  }
}

export interface CliOptions {
  env?: Record<string, string>;
  cwd?: string;
  input?: string | Uint8Array;
  /** An argv prefix to run instead of `PROGRAM_ARGV`. */
  program?: string[];
  /** The deadline of `runCli`. Default: `DEADLINE_MS`. */
  deadlineMs?: number;
}

export class Sandbox {
  directory = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "rw-" }));
  stateDirectory = `${this.directory}/state`;
  env: Record<string, string> = {
    PATH: Deno.env.get("RUNWATCH_TEST_PATH") ?? Deno.env.get("PATH")!,
    HOME: this.directory,
    RUNWATCH_HOME: this.stateDirectory,
    TMUX_TMPDIR: this.directory,
    SCREENDIR: `${this.directory}/screens`,
    TERM: "xterm-256color",
    LANG: "C.UTF-8",
    DENO_NO_UPDATE_CHECK: "1",
    // Caches shared between tests: the self-extracting build's extraction directory, or Deno's module cache.
    ...Deno.env.get("RUNWATCH_BIN")
      ? { XDG_CACHE_HOME: Deno.env.get("RUNWATCH_TEST_CACHE") ?? `${this.directory}/cache` }
      : { DENO_DIR },
    /** Inherited by every descendant process, which is how `listProcesses` identifies them. */
    RW_SANDBOX: this.directory,
  };
  /** Callbacks that run in reverse order when the sandbox is disposed. */
  cleanup = new AsyncDisposableStack();

  #createCommand(args: string[], options: CliOptions, stdin: "piped" | "null") {
    const [program, ...leadingArgs] = options.program ?? PROGRAM_ARGV;
    return new Deno.Command(program, {
      args: [...leadingArgs, ...args],
      cwd: options.cwd ?? this.directory,
      clearEnv: true,
      env: { ...this.env, ...options.env },
      stdin,
      stdout: "piped",
      stderr: "piped",
    });
  }

  /** Puts a `runwatch` wrapper script on the sandbox's PATH. */
  installOnPath() {
    Deno.mkdirSync(`${this.directory}/bin`, { recursive: true });
    Deno.writeTextFileSync(
      `${this.directory}/bin/runwatch`,
      `#!/bin/sh\nexec ${PROGRAM_ARGV.map(quoteShellArgument).join(" ")} "$@"\n`,
      { mode: 0o755 },
    );
    this.env.PATH = `${this.directory}/bin:${this.env.PATH}`;
  }

  /** Runs the CLI to completion, and returns its exit code and output. `bytes` is the undecoded stdout. */
  async runCli(args: string[], options: CliOptions = {}) {
    const child = this.#createCommand(args, options, options.input === undefined ? "null" : "piped").spawn();
    const inputWritten = options.input === undefined
      ? undefined
      : new Response(options.input as BodyInit).body!.pipeTo(child.stdin);
    const description = `runwatch ${args.join(" ")}`;
    const { code, stdout, stderr } = await withDeadline(description, child.output(), options.deadlineMs);
    await inputWritten;
    const decoder = new TextDecoder();
    return { code, bytes: stdout, stdout: decoder.decode(stdout), stderr: decoder.decode(stderr) };
  }

  /** Runs the CLI, asserts exit code 0 and returns the trimmed stdout. */
  async runCliOrThrow(args: string[], options?: CliOptions) {
    const { code, stdout, stderr } = await this.runCli(args, options);
    assert.equal(code, 0, `runwatch ${args.join(" ")} exited ${code}: ${stderr}`);
    return stdout.trim();
  }

  /** Runs `program`, asserts exit code 0 and returns its trimmed stdout. */
  runProgram(program: string, ...args: string[]) {
    return this.runCliOrThrow(args, { program: [program] });
  }

  /** Starts a detached run and returns its id. */
  startRun(args: string[], options?: CliOptions) {
    return this.runCliOrThrow(["run", "-d", ...args], options);
  }

  /** Returns the parsed output of `status --json`. */
  async getStatus(id: string, options?: CliOptions) {
    return JSON.parse(await this.runCliOrThrow(["status", id, "--json"], options));
  }

  /**
   * Creates a FIFO barrier. `waitCommand` is shell code that blocks on it; `release` resolves once it is unblocked. Use
   * each barrier once: a second reader that opens `path` before the writer has closed it gets EOF and does not block.
   */
  async createBarrier() {
    const path = `${this.directory}/barrier-${crypto.randomUUID()}`;
    await this.runProgram("mkfifo", path);
    const release = () => this.runProgram("sh", "-c", `echo >${path}`);
    return { path, waitCommand: `read _ <${path}`, release };
  }

  /** Spawns the CLI without waiting for it. Disposing the sandbox kills the process. */
  spawnCli(args: string[], options: CliOptions = {}) {
    const child = this.#createCommand(args, options, "piped").spawn();
    const stdout = new Transcript(child.stdout), stderr = new Transcript(child.stderr);
    const stdin = child.stdin.getWriter();
    this.cleanup.defer(async () => {
      killProcess(child);
      await child.status;
      await stdin.close().catch(() => {});
    });
    const waitForExit = async () => (await withDeadline(`runwatch ${args.join(" ")} to exit`, child.status)).code;
    return { child, stdin, stdout, stderr, waitForExit, exited: waitForExit };
  }

  /** Returns the pid and command line of each live process that was started in this sandbox, directly or not. */
  listProcesses() {
    return listProcesses(`RW_SANDBOX=${this.directory}`);
  }

  async [Symbol.asyncDispose]() {
    try {
      await this.cleanup.disposeAsync();
    } finally {
      for (let remaining; (remaining = this.listProcesses()).length > 0;) {
        for (const { pid } of remaining) killProcess(pid);
      }
      await Deno.remove(this.directory, { recursive: true });
    }
  }
}
