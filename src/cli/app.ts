import {
  type Application,
  ArgumentParseError,
  buildApplication,
  buildRouteMap,
  type CommandContext,
  run,
  type StricliProcess,
  text_en,
} from "@stricli/core";
import config from "../../deno.json" with { type: "json" };
import type { RegistryError } from "../client/registry_error.ts";
import { RunwatchError } from "../model/errors.ts";
import { COMMAND_LOADERS, type CommandModule } from "./command_loaders.ts";
import { createCommandDocs } from "./flags.ts";
import { formatDiagnostic, writeStderr, writeStdout } from "./print.ts";

const COMMAND_ALIASES: Record<string, string> = { ls: "list", ps: "list", log: "logs", kill: "terminate" };

/** Returns the exit code for an `error` that `command` threw. */
function getErrorExitCode(error: unknown, command?: CommandModule): number {
  const kind = error instanceof RunwatchError ? error.kind : undefined;
  if (kind === "usage") return 2;
  if (!command?.propagatesExitCode) return command?.failureExitCode ?? 1;
  return kind === "no-program" ? 127 : kind === "not-executable" ? 126 : 125;
}

/** Formats an `error` that a subcommand threw. A `RegistryError` has only a cause, so this adds the setting to check. */
function formatCommandError(error: unknown): string {
  const { name, status, message } = error as RegistryError;
  if (name !== "RegistryError") return formatDiagnostic(error);
  const setting = status === 401 || status === 403
    ? "RUNWATCH_TOKEN"
    : "that it is running, and --registry or RUNWATCH_URL";
  return formatDiagnostic(`Cannot use the registry: ${message}; check ${setting}.`);
}

/** Formats an `error` of the argument parser. `helpHint` is appended if the message has no suggestion of its own. */
function formatArgumentError(error: unknown, helpHint: string): string {
  if (
    error instanceof ArgumentParseError &&
    (error.exception instanceof RunwatchError || error.exception instanceof SyntaxError)
  ) {
    // A positional placeholder is uppercase, and a flag name is lowercase.
    const parameterName = error.externalFlagNameOrPlaceholder.replace(/^(?=[a-z])/, "--");
    return formatDiagnostic(`${parameterName}: ${error.exception.message}`);
  }
  const message = text_en.exceptionWhileParsingArguments(error, false)
    .replace(/^No (?:flag|alias) registered for/, "Unknown option");
  return formatDiagnostic(message.endsWith("?") ? message : `${message}; ${helpHint}`);
}

/**
 * Builds the parser for `args`, and returns it with its `inputs`, in which an alias is expanded. If `args[0]` names a
 * subcommand, only that `command` is loaded, and without `acceptsHelp` it has no `--help`, unless it has subcommands.
 */
export async function buildApp(
  args: string[],
  acceptsHelp = true,
): Promise<{ app: Application<CommandContext>; inputs: string[]; command?: CommandModule }> {
  const name = Object.hasOwn(COMMAND_ALIASES, args[0]) ? COMMAND_ALIASES[args[0]] : args[0];
  const command = Object.hasOwn(COMMAND_LOADERS, name) ? await COMMAND_LOADERS[name]() : undefined;
  const routes: Record<string, CommandModule["default"]> = {};
  // A route map must not be empty, and `--version` does not depend on its content.
  for (const routeName of command ? [name] : name === "--version" ? ["status"] : Object.keys(COMMAND_LOADERS)) {
    routes[routeName] = (await COMMAND_LOADERS[routeName]()).default;
  }
  const docs = createCommandDocs(
    "Start a long command, walk away, and come back to it from a terminal, a browser or a chat",
    "run -d --name build -- make -j8",
    "attach build",
    "wait build",
  );
  const helpHint = `see "runwatch ${command ? `${name} ` : ""}--help".`;
  const hasSubcommands = !command || "getAllEntries" in command.default;
  // The default integrations are `--help` and `--version`.
  const integrations = acceptsHelp || hasSubcommands ? undefined : {};
  const app = buildApplication(buildRouteMap({ routes, docs }), {
    name: "runwatch",
    versionInfo: { currentVersion: `runwatch ${config.version}` },
    scanner: { caseStyle: "allow-kebab-for-camel", allowArgumentEscapeSequence: true },
    documentation: { onlyRequiredInUsageLine: !command },
    determineExitCode: (error) => getErrorExitCode(error, command),
    localization: {
      text: {
        ...text_en,
        exceptionWhileRunningCommand: formatCommandError,
        noCommandRegisteredForInput: ({ input, corrections: [suggestion] }) =>
          formatDiagnostic(`Unknown subcommand "${input}"; ${suggestion ? `did you mean ${suggestion}?` : helpHint}`),
        exceptionWhileParsingArguments: (error) => formatArgumentError(error, helpHint),
      },
    },
  }, integrations);
  return { app, inputs: command ? [name, ...args.slice(1)] : args, command };
}

/** Parses `args`, executes their subcommand and returns the exit code. */
export async function runApp(args: string[]): Promise<number> {
  if (["help", "--help", "-h"].includes(args[0])) args = [...args.slice(1), "--help"];
  // With `--help` defined, the parser spends 1 ms on each other option, to compute a spelling suggestion.
  const { app, inputs, command } = await buildApp(args, args.some((arg) => /^-(?:-help|\w*h)/i.test(arg)));
  const printHelp = (text: string): void => writeStdout(text.replace(/ +\[default = false\]/g, ""));
  const process: StricliProcess = { stdout: { write: printHelp }, stderr: { write: writeStderr } };
  const commandArgs = command?.preprocessArguments?.(inputs.slice(1));
  await run(app, commandArgs ? [inputs[0], ...commandArgs] : inputs, { process });
  // The parser reports usage errors with negative codes.
  const exitCode = Number(process.exitCode);
  return exitCode < 0 ? 2 : exitCode || Deno.exitCode;
}
