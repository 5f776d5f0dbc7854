import { RunwatchError } from "../model/errors.ts";
import { toText } from "../text/bytes.ts";
import { hideInheritedDescriptors } from "./inherited_descriptors.ts";
import { libc, toCString } from "./libc.ts";
import { C } from "./platform.ts";
import { withTimeout } from "./timers.ts";

/** The result of {@linkcode runSubprocess}. */
export interface SubprocessResult {
  ok: boolean;
  stdout: string;
  stderr: string;
  /** Its stderr, or stdout if that is empty, as a single line. */
  errorMessage: string;
}

/** Options for spawning a backend's program. */
export interface SubprocessOptions {
  /** The complete environment. The default is this process's. */
  env?: Record<string, string>;
  /** The working directory. `/` is used if it no longer exists. */
  cwd?: string;
  /** Passes on no descriptor above 2. Set it for a program that daemonizes, which would keep inherited pipes open. */
  closeInheritedDescriptors?: boolean;
}

function createNotInstalledError(program: string, debianPackage: string): RunwatchError {
  return new RunwatchError(
    "refused",
    `The program "${program}" was not found; install the package ${debianPackage}, or choose another backend.`,
  );
}

/**
 * Spawns a backend's program with stdout and stderr piped.
 *
 * @throws {RunwatchError} `refused`, naming `debianPackage`, if the program is not installed.
 */
export function spawnSubprocess(
  [program, ...args]: string[],
  debianPackage: string,
  { env, cwd, stdin, closeInheritedDescriptors }: SubprocessOptions & Pick<Deno.CommandOptions, "stdin">,
): Deno.ChildProcess {
  if (cwd && libc.access(toCString(cwd), C.F_OK) !== 0) cwd = "/";
  using _hiddenDescriptors = closeInheritedDescriptors ? hideInheritedDescriptors() : undefined;
  try {
    const clearEnv = env !== undefined;
    return new Deno.Command(program, { args, env, cwd, clearEnv, stdin, stdout: "piped", stderr: "piped" }).spawn();
  } catch (error) {
    throw error instanceof Deno.errors.NotFound ? createNotInstalledError(program, debianPackage) : error;
  }
}

/** Sends `signal` to `child`, unless it has exited. */
export function killSubprocess(child: Deno.ChildProcess, signal: Deno.Signal = "SIGKILL"): void {
  try {
    child.kill(signal);
  } catch {
    // The child has already exited.
  }
}

/** Joins the lines of `text` with semicolons. */
export function toSingleLine(text: string): string {
  return text.trim().replace(/\s*\n\s*/g, "; ");
}

/** Runs a backend's program until it exits, or kills it after `timeoutMs`. Throws like {@linkcode spawnSubprocess}. */
export async function runSubprocess(
  argv: string[],
  debianPackage: string,
  { input, timeoutMs, ...options }: SubprocessOptions & { input?: string | Uint8Array; timeoutMs?: number } = {},
): Promise<SubprocessResult> {
  const child = spawnSubprocess(argv, debianPackage, { ...options, stdin: input === undefined ? "null" : "piped" });
  // A write error is ignored: a program that exits without reading `input` reports the cause on stderr.
  if (input !== undefined) new Blob([input as BlobPart]).stream().pipeTo(child.stdin).catch(() => {});
  const result = await (timeoutMs ? withTimeout(timeoutMs, child.output()) : child.output());
  if (!result) {
    killSubprocess(child);
    return { ok: false, stdout: "", stderr: "", errorMessage: `timed out after ${timeoutMs! / 1000}s` };
  }
  const stdout = toText(result.stdout), stderr = toText(result.stderr);
  return { ok: result.success, stdout, stderr, errorMessage: toSingleLine(stderr || stdout) };
}
