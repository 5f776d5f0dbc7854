// Fixtures shared by the backend tests.
import assert from "node:assert/strict";
import { listProcesses } from "../support/processes.ts";
import { type CliOptions, Sandbox } from "../support/sandbox.ts";
import { waitUntil, withDeadline } from "../support/wait.ts";
import type { TestTerminal } from "../support/terminal.ts";

/** A script that prints "ready", then echoes each input line. */
export const ECHO_SCRIPT = 'echo ready; while read x; do echo "got $x"; done';

/** A backend under test, with a private server if it needs one. */
export interface BackendFixture {
  backend: string;
  testOptions: { ignore: boolean };
  /** Configures `sandbox` for the server, and returns the `run` arguments. Commands can access its directory. */
  configureSandbox(sandbox: Sandbox): string[] | Promise<string[]>;
  /** Returns the directory that has the backend's own copy of the output of run `id`, if it keeps one. */
  getCopyDirectory?(sandbox: BackendSandbox, id: string): Promise<string>;
  /** The expected method of a read-only attach from a terminal, and its detach keys. */
  readOnlyAttach: { method: string; detachKeys: string };
  /** The expected method and detach keys of an interactive attach, if the backend supports one. */
  interactiveAttach?: { method: string; detachKeys: string };
}

/** A sandbox that adds `backendArgs` to every `run` command. */
export class BackendSandbox extends Sandbox {
  backendArgs: string[] = [];

  override startRun(args: string[], options?: CliOptions) {
    return super.startRun([...this.backendArgs, ...args], options);
  }

  /** Executes `runwatch run` with `backendArgs` and waits for it to exit. */
  runOnBackend(args: string[], options?: CliOptions) {
    return this.runCli(["run", ...this.backendArgs, ...args], options);
  }

  /** Starts a run, and waits until it has printed "ready". */
  async startUntilReady(args: string[], options?: CliOptions) {
    const id = await this.startRun(args, options);
    await this.runCliOrThrow(["wait", id, "--for", "ready"]);
    return id;
  }

  /** Waits for run `id` to end, and returns its status report. */
  async waitForFinalStatus(id: string, options?: CliOptions) {
    await this.runCli(["wait", id], options);
    return this.getStatus(id, options);
  }

  /** Returns the log of run `id`, with CRLF converted to LF. */
  async readLog(id: string) {
    return (await this.runCli(["logs", id])).stdout.replaceAll("\r\n", "\n");
  }

  /** Starts a run of `script`, which waits for its supervisor to be killed first. Resolves once `script` has finished. */
  async runWithoutSupervisor(flags: string[], script: string, { prologue = "", epilogue = "", env = {} } = {}) {
    const start = await this.createBarrier(), end = await this.createBarrier();
    const command = `${prologue}\necho ready; ${start.waitCommand}\n${script}\n${end.waitCommand}\n${epilogue}`;
    const id = await this.startUntilReady([...flags, command], { env });
    await this.killSupervisor(id);
    await start.release();
    await end.release();
    return id;
  }

  /** Returns a directory for `PATH` that has every program in /usr/bin except `program`. */
  createPathWithout(program: string) {
    const binDirectory = Deno.makeTempDirSync({ dir: this.directory });
    for (const { name } of Deno.readDirSync("/usr/bin")) {
      if (name !== program) Deno.symlinkSync(`/usr/bin/${name}`, `${binDirectory}/${name}`);
    }
    return binDirectory;
  }

  /** Prepends a wrapper to `PATH` that runs `shellCode` before each execution of `program`. */
  wrapProgram(program: string, shellCode: string) {
    const binDirectory = Deno.makeTempDirSync({ dir: this.directory });
    const script = `#!/bin/sh\nPATH='${this.env.PATH}'\n${shellCode}\nexec ${program} "$@"\n`;
    Deno.writeTextFileSync(`${binDirectory}/${program}`, script, { mode: 0o755 });
    this.env.PATH = `${binDirectory}:${this.env.PATH}`;
  }

  /** Asserts that `run -d` exits 125 with `expectedError` on stderr, and leaves no run marked running. */
  async assertLaunchFails(args: string[], expectedError: RegExp, options?: CliOptions) {
    const { code, stdout, stderr } = await this.runOnBackend(["-d", ...args], options);
    assert.deepEqual([code, stdout], [125, ""], stderr);
    assert.match(stderr, expectedError);
    assert.equal(JSON.parse(await this.runCliOrThrow(["list", "--running", "--json"])).total, 0);
  }

  /** Kills a run's supervisor, and waits until its lock is free. */
  async killSupervisor(id: string, options?: CliOptions) {
    Deno.kill((await this.getStatus(id, options)).supervisorPid, "SIGKILL");
    using lock = await Deno.open(`${this.stateDirectory}/runs/${id}/lock`);
    await withDeadline("the supervisor to exit", lock.lock(false));
  }
}

/** Returns a function that defines a test with a sandbox configured for `fixture`. */
export function createBackendTest(fixture: BackendFixture) {
  return (name: string, body: (sandbox: BackendSandbox) => Promise<void>) =>
    Deno.test(`${fixture.backend}: ${name}`, fixture.testOptions, async () => {
      await using sandbox = new BackendSandbox();
      sandbox.backendArgs = await fixture.configureSandbox(sandbox);
      await body(sandbox);
    });
}

/** Returns a getter for a server shared by a test file. It starts on first use and stops after the last test. */
export function createSharedServer<T extends AsyncDisposable>(startServer: () => Promise<T>) {
  let server: Promise<T> | undefined;
  Deno.test.afterAll(async () => await (await server)?.[Symbol.asyncDispose]());
  return () => server ??= startServer();
}

/** Returns the command lines that contain `text`, including those of processes in containers. */
export function findCommandLines(text: string) {
  return listProcesses().map(({ command }) => command).filter((line) => line.includes(text));
}

/** Returns a `sleep` command with a random duration, which identifies its process. */
export function createUniqueSleepCommand() {
  return `sleep ${100_000_000 + crypto.getRandomValues(new Uint32Array(1))[0] % 900_000_000}`;
}

/** Resolves when the program in `terminal` has enabled raw mode. */
export function waitForRawMode(terminal: TestTerminal) {
  return waitUntil("raw mode", () => !terminal.isTermiosRestored());
}
