import type { AttachPlan } from "../../backends/attach_plan.ts";
import { loadBackend } from "../../backends/load_backend.ts";
import type { SupervisedRun } from "../../model/run.ts";
import { getSignalNumber } from "../../os/platform.ts";
import { saveTerminalMode } from "../../os/pty.ts";
import { killSubprocess } from "../../os/subprocess.ts";
import { sleep, startTimer } from "../../os/timers.ts";
import { addSignalListeners } from "../../supervisor/viewing/process_terminal.ts";
import { restoreCallerEnvironment } from "../../os/runtime_environment.ts";
import { printDiagnostic, writeStderr } from "../print.ts";

/** Delay from SIGTERM to SIGKILL, for the program to restore the screen. `docker attach` survives a first signal. */
const KILL_DELAY_MS = 500;

/** The time that a program which may outlive the run gets to print the last output. */
const DRAIN_TIMEOUT_MS = 3000;

/** Runs a backend's own attach program on this process's terminal, and returns the exit code of `attach`. */
export async function runAttachProgram(
  { argv: [program, ...args], env, stdin, keys, message, mayOutliveRun }: Extract<AttachPlan, { via: "program" }>,
  run: SupervisedRun,
  waitForExit: (signal: AbortSignal) => Promise<unknown>,
): Promise<number> {
  const { isNormalAttachExit } = await loadBackend(run.backend);
  printDiagnostic(`${message}; ${keys} detaches.`);
  const callerEnv = restoreCallerEnvironment(Deno.env.toObject());
  const envEntries = Object.entries({ ...callerEnv, ...env })
    .filter((entry): entry is [string, string] => entry[1] !== null);
  using _terminalMode = stdin && Deno.stdin.isTerminal() ? saveTerminalMode(0) : undefined;
  const child = new Deno.Command(program, {
    args,
    env: Object.fromEntries(envEntries),
    clearEnv: true,
    stdin: stdin ? "inherit" : "null",
    stderr: isNormalAttachExit ? "piped" : "inherit",
  }).spawn();
  let firstSignal: Deno.Signal | undefined;
  using _listeners = addSignalListeners(["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"], (name) => {
    firstSignal ??= name;
    killSubprocess(child, "SIGTERM");
    startTimer(KILL_DELAY_MS, () => killSubprocess(child));
  });
  const controller = new AbortController();
  using _abortGuard = { [Symbol.dispose]: () => controller.abort() };
  let hasOutlivedRun = false;
  if (mayOutliveRun) {
    waitForExit(controller.signal).then(() => sleep(DRAIN_TIMEOUT_MS, controller.signal)).then(() => {
      hasOutlivedRun = true;
      killSubprocess(child);
    }, () => {});
  }
  let lastStderrChunk = "";
  for await (const text of isNormalAttachExit ? child.stderr.pipeThrough(new TextDecoderStream()) : []) {
    writeStderr(lastStderrChunk = text);
  }
  const { code } = await child.status;
  if (hasOutlivedRun) return 0;
  if (firstSignal) {
    // Without `stdin` the terminal is not in raw mode, so the detach keys arrive as SIGINT or SIGQUIT.
    return !stdin && (firstSignal === "SIGINT" || firstSignal === "SIGQUIT") ? 0 : 128 + getSignalNumber(firstSignal);
  }
  return code !== 0 && await isNormalAttachExit?.(run, code, lastStderrChunk, callerEnv) ? 0 : code;
}
