import config from "../../../deno.json" with { type: "json" };
import { getErrorMessage, RunwatchError } from "../../model/errors.ts";
import { escapeControlCharacters } from "../../text/escapes.ts";
import { COMMAND_LOADERS } from "../command_loaders.ts";
import { printDiagnostic, writeStderr, writeStdout } from "../print.ts";
import { parseInvocation, type StartCommandInvocation } from "./arguments.ts";

const USAGE = `Usage: $ [options] [--] <command>

runwatch with start-command's syntax. "runwatch --help" lists the native subcommands.

Launch options:
  -i, --isolated <backend>    screen, tmux, docker or ssh
  -a, --attached              Run in the foreground (default)
  -d, --detached              Return once the command has started
  -s, --session <name>        The name of the session or container
      --session-id <uuid>     The run's id
  -k, --keep-alive            Start a shell in the session after the command exits
  -e, --env <KEY=VALUE>       Set an environment variable
      --shell <shell>         docker, ssh: auto (default), bash, zsh or sh
      --endpoint <user@host>  ssh: the remote host
      --image <image>         docker: the image
  -v, --volume <from:to>      docker: mount a volume
      --mount <mount>         docker: add a mount, in the syntax of docker --mount
      --privileged            docker: run a privileged container
      --always-cleanup-container, --keep-container, --keep-container-on-fail (default)

Query and control options, where <id> is a UUID or a session name:
  --status <id>
  --list [--running]
  --attach <id> [--read-only]
  --stop <id>, --terminate <id>
  --resume <id> [-- <command>]
  --resume-all
  --output-format <format>    links-notation (default), json or text

  -h, --help                  Print this help
  -v, --version               Print the version (-v only when it stands alone)
`;

/** Replaces the native commands and options that `message` suggests with this syntax's own. */
function toStartCommandMessage(message: string): string {
  return message.replaceAll("runwatch resume --all", "$ --resume-all")
    .replace(/"runwatch (resume|status|stop|attach|list)(?: --all)?/g, '"$ --$1')
    .replace(/--(name|backend)\b/g, (_, option) => option === "name" ? "--session" : "--isolated");
}

/** Returns the first native subcommand among the `args` before any `--`. */
function findSubcommand(args: string[]): string | undefined {
  const word = args.find((arg) => arg === "--" || Object.hasOwn(COMMAND_LOADERS, arg));
  return word === "--" ? undefined : word;
}

/** Returns whether `invocation` would run `subcommand` directly as a command, which does not exist. */
async function isMissingCommand(
  { options, mode, script }: StartCommandInvocation,
  subcommand: string,
): Promise<boolean> {
  // `wait` is a shell builtin.
  if (mode || options.isolated || script?.split(" ", 1)[0] !== subcommand || subcommand === "wait") return false;
  return !(await import("../../os/spawn.ts")).findProgram(subcommand, Deno.env.get("PATH"));
}

/**
 * Runs the CLI with `args` in start-command's syntax, and returns the exit code. With `mayBeNative`, they may instead be
 * a native call with an option before its subcommand, such as `-d run make`, which gets a hint.
 */
export async function runStartCommand(args: string[], { mayBeNative = false } = {}): Promise<number> {
  const subcommand = mayBeNative ? findSubcommand(args) : undefined;
  let isParsed = false;
  try {
    const invocation = parseInvocation(args.length > 0 ? args : ["--help"]), { options, mode, script } = invocation;
    if (subcommand && await isMissingCommand(invocation, subcommand)) {
      throw new RunwatchError("usage", `The command "${subcommand}" was not found`);
    }
    isParsed = true;
    if (options.help) writeStdout(USAGE);
    else if (options.version) writeStdout(`runwatch ${config.version}\n`);
    else if (mode) return await (await import("./modes.ts")).runMode(mode, invocation);
    else if (script?.trim()) return await (await import("./launch.ts")).launchExecution(options, script);
    else {
      writeStderr(`Error: No command provided\n${USAGE}`);
      return 1;
    }
    return 0;
  } catch (error) {
    writeStderr(`Error: ${escapeControlCharacters(toStartCommandMessage(getErrorMessage(error)))}\n`);
    if (subcommand && !isParsed) {
      printDiagnostic(`Write options after the subcommand; see "runwatch ${subcommand} --help".`);
    }
    return 1;
  }
}
