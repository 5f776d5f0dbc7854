// Runs a program on a pty, and renders its output with a terminal emulator.
import { DescriptorWriter } from "../../src/os/descriptor.ts";
import { allocateStruct, libc } from "../../src/os/libc.ts";
import { C } from "../../src/os/platform.ts";
import { openPty, resizePty } from "../../src/os/pty.ts";
import { findProgram, spawnProcess, waitForChild } from "../../src/os/spawn.ts";
import { Terminal as Xterm } from "../../src/terminal/xterm.ts";
import { killProcess } from "./processes.ts";
import { type CliOptions, PROGRAM_ARGV, type Sandbox } from "./sandbox.ts";
import { TextWatcher } from "./text_watcher.ts";
import { withDeadline } from "./wait.ts";

/** The default detach key, Ctrl-\. */
export const DETACH_KEY = "\x1c";

export class TestTerminal {
  /** All output that was read from the pty, including escape sequences. */
  rawOutput = "";
  xterm: Xterm;
  pid: number;
  /** While true, the pty is not read, which simulates an unresponsive terminal. */
  isStalled = false;
  #masterFd: number;
  #writer: DescriptorWriter;
  #exitCode: Promise<number>;
  #initialTermios: Uint8Array;
  #watcher = new TextWatcher();
  #readLoop: Promise<void>;
  #isOpen = true;

  /** Starts runwatch, or `options.program`, as the leader of the terminal's session. */
  constructor(sandbox: Sandbox, args: string[], options: CliOptions & { cols?: number; rows?: number } = {}) {
    const { cols = 80, rows = 24 } = options;
    const { master, path } = openPty({ cols, rows });
    this.#masterFd = master;
    this.#writer = new DescriptorWriter(master);
    this.#initialTermios = this.getTermios();
    this.xterm = new Xterm({ cols, rows, allowProposedApi: true, scrollback: 5000 });
    this.xterm.onData((reply) => this.typeText(reply));
    const argv = [
      "sh",
      "-c",
      'cd "$0" && exec "$@"',
      options.cwd ?? sandbox.directory,
      ...options.program ?? PROGRAM_ARGV,
      ...args,
    ];
    this.pid = spawnProcess(findProgram("sh")!, argv, { ...sandbox.env, ...options.env }, [path, 0, 0]);
    let hasExited = false;
    const status = waitForChild(this.pid).finally(() => hasExited = true);
    this.#readLoop = this.#readOutput(() => hasExited);
    this.#exitCode = Promise.all([status, this.#readLoop]).then(([{ exitCode }]) => exitCode);
    sandbox.cleanup.defer(async () => {
      if (!hasExited) killProcess(this.pid);
      await this.hangUp();
      await status;
      this.xterm.dispose();
    });
  }

  async #readOutput(hasExited: () => boolean) {
    const buffer = new Uint8Array(1 << 16), decoder = new TextDecoder();
    const pollDescriptor = new Int32Array([this.#masterFd, C.POLLIN]);
    while (this.#isOpen) {
      // Sampled before the read, so that an empty read after the exit proves that the pty is drained.
      const hadExited = hasExited();
      const length = this.isStalled ? -1 : libc.read(this.#masterFd, buffer, buffer.length);
      if (length > 0) {
        const text = decoder.decode(buffer.subarray(0, length), { stream: true });
        await new Promise<void>((resolve) => this.xterm.write(text, resolve));
        this.rawOutput += text;
        this.#watcher.notifyChange();
      } else if (hadExited && !this.isStalled) break;
      else await libc.pollAsync(pollDescriptor, this.isStalled ? 0 : 1, 20);
    }
    this.#watcher.notifyEnd();
  }

  typeText(text: string) {
    if (this.#isOpen) this.#writer.write(new TextEncoder().encode(text));
  }

  resize(cols: number, rows: number) {
    this.xterm.resize(cols, rows);
    resizePty(this.#masterFd, { cols, rows });
  }

  /** Returns the visible lines, preceded by the scrollback if `includeScrollback` is true. */
  getScreenText(includeScrollback = false) {
    const { active } = this.xterm.buffer;
    const firstRow = includeScrollback ? 0 : active.baseY;
    return Array.from(
      { length: active.length - firstRow },
      (_, index) => active.getLine(firstRow + index)!.translateToString(true).trimEnd(),
    )
      .join("\n").trimEnd();
  }

  /** Resolves to the match once the visible screen matches `pattern`. */
  waitForScreenText(pattern: RegExp | string) {
    return this.#watcher.waitForMatch(
      pattern,
      () => this.getScreenText(),
      () => `on the screen:\n${this.getScreenText()}`,
    );
  }

  /** Resolves to the program's exit code after all its output has been rendered. */
  waitForExit() {
    return withDeadline(() => `the program to exit, with the screen:\n${this.getScreenText()}`, this.#exitCode);
  }

  /** Returns the pty's `struct termios` as bytes. */
  getTermios() {
    const termios = allocateStruct();
    libc.tcgetattr(this.#masterFd, termios);
    return termios;
  }

  /** Returns whether the pty's termios equals its value from before the program started. */
  isTermiosRestored() {
    return this.getTermios().every((byte, index) => byte === this.#initialTermios[index]);
  }

  /** Closes the pty master, which sends SIGHUP to the session as a dropped connection does. */
  async hangUp() {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    await this.#readLoop;
    libc.close(this.#masterFd);
  }
}
