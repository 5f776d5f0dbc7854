import { isStartedByLauncher } from "../os/runtime_environment.ts";
import { EMULATE_SUBCOMMAND, SUPERVISE_SUBCOMMAND } from "../supervisor/self_command.ts";

/** The first argument that the self-extracting launcher passes when it is invoked as `$`. */
const START_COMMAND_SUBCOMMAND = "__start-command";

/** Returns whether the base name of `argv[0]` is `$`. */
function isInvokedAsDollar(): boolean {
  if (isStartedByLauncher()) return false;
  // The first access to `process` loads much of the Node compatibility layer, which would slow every start-up.
  const programName = Deno.build.os === "linux"
    ? Deno.readTextFileSync("/proc/self/cmdline").split("\0", 1)[0]
    // deno-lint-ignore no-process-global
    : Deno.build.standalone && process.argv0;
  return /(^|\/)\$$/.test(programName || "");
}

/** Returns the arguments of a call under the name `$`, or undefined under any other name. */
function getDollarArgs(args: string[]): string[] | undefined {
  if (args[0] === START_COMMAND_SUBCOMMAND) return args.slice(1);
  return isInvokedAsDollar() ? args : undefined;
}

/** Returns whether `args` start with an option of start-command, and not with a native request for help or the version. */
function startsWithWrapperOption([first = "", second, ...rest]: string[]): boolean {
  if (first === "--help" || first === "-h") return rest.length > 0 || (second?.startsWith("-") ?? false);
  return first.startsWith("-") && (second !== undefined || (first !== "--version" && first !== "-v"));
}

/** Returns false if, of signals 1 to 16, only SIGPIPE is ignored, as Deno does. It is cheaper than loading libc. */
function mayIgnoreSignals(): boolean {
  return Deno.build.os !== "linux" || !/^SigIgn:\t\w*1000$/m.test(Deno.readTextFileSync("/proc/self/status"));
}

/** Executes `args` and returns the exit code. Start-up time dominates, so each branch imports only its own modules. */
export async function runCli(args: string[]): Promise<number> {
  if (args[0] === SUPERVISE_SUBCOMMAND) await (await import("./run_supervisor.ts")).runSupervisorProcess(args[2]);
  else if (args[0] === EMULATE_SUBCOMMAND) {
    await (await import("../supervisor/recording/emulator_service.ts")).serveEmulator(args[1]);
  } else if (args[0] === "__complete") {
    await (await import("./print_completions.ts")).printCompletions(args.slice(1));
  } else {
    if (mayIgnoreSignals()) (await import("../os/signal_disposition.ts")).preserveIgnoredSignals();
    const dollarArgs = getDollarArgs(args);
    if (dollarArgs || startsWithWrapperOption(args)) {
      const { runStartCommand } = await import("./start_command/main.ts");
      return runStartCommand(dollarArgs ?? args, { mayBeNative: !dollarArgs });
    }
    return (await import("./app.ts")).runApp(args);
  }
  return 0;
}
