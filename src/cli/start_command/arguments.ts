import { assertUsage } from "../../model/errors.ts";
import { quoteShellArgument } from "../../text/shell.ts";

/** Options that query or control existing runs. An invocation has at most one; with none, it launches a command. */
const MODE_OPTIONS = ["status", "list", "attach", "stop", "terminate", "resume", "resume-all"] as const;

/** Each option's value: an array of allowed values, a description for error messages, or `false` for a boolean flag. */
const OPTION_VALUES = {
  "isolated": ["screen", "tmux", "docker", "ssh"],
  "attached": false,
  "detached": false,
  "session": "a session name",
  "session-id": "a UUID",
  "keep-alive": false,
  "shell": ["auto", "bash", "zsh", "sh"],
  "endpoint": "a user@host",
  "image": "an image name",
  "volume": "a host:container",
  "mount": "a mount",
  "env": "a KEY=VALUE",
  "privileged": false,
  "always-cleanup-container": false,
  "auto-remove-docker-container": false,
  "keep-container": false,
  "keep-container-on-fail": false,
  "status": "a UUID or session name",
  "list": false,
  "running": false,
  "attach": "a UUID or session name",
  "read-only": false,
  "stop": "a UUID or session name",
  "terminate": "a UUID or session name",
  "resume": "a UUID or session name",
  "resume-all": false,
  "output-format": ["links-notation", "json", "text"],
  "help": false,
  "version": false,
} as const;

type OptionName = keyof typeof OPTION_VALUES;

/** An option that queries or controls existing runs. */
export type StartCommandMode = typeof MODE_OPTIONS[number];

const ALIASES: Record<string, OptionName> = {
  "--isolation": "isolated",
  "--session-name": "session-id",
  "-i": "isolated",
  "-a": "attached",
  "-d": "detached",
  "-s": "session",
  "-k": "keep-alive",
  "-v": "volume",
  "-e": "env",
  "-h": "help",
};

/** The modes in which each option is valid. Options that are not listed are valid only for a launch. */
const VALID_MODES: Partial<Record<OptionName, StartCommandMode[]>> = {
  "running": ["list"],
  "read-only": ["attach"],
  "output-format": ["status", "list", "resume", "resume-all"],
};

/** A parsed command line. */
export interface StartCommandInvocation {
  /** The values of each option, in argument order. A boolean flag has the value "". */
  options: Partial<Record<OptionName, string[]>>;
  mode?: StartCommandMode;
  /** The command, as a shell script. */
  script?: string;
}

/**
 * Parses `args` as start-command does, except that a `--` after the command's first argument belongs to the command.
 *
 * @throws {RunwatchError} `usage`, for an unknown option, an invalid value or conflicting options.
 */
export function parseInvocation(args: readonly string[]): StartCommandInvocation {
  if (args.length === 1 && args[0] === "-v") return { options: { version: [""] } };
  const options: StartCommandInvocation["options"] = {}, remainingArgs = [...args];
  while (remainingArgs[0]?.startsWith("-")) {
    const argument = remainingArgs.shift()!;
    if (argument === "--") break;
    const [flag, inlineValue] = argument.split(/=(.*)/s);
    const name = ALIASES[flag] ?? flag.replace(/^--/, "") as OptionName;
    assertUsage(Object.hasOwn(OPTION_VALUES, name), `Unknown wrapper option: ${flag}`);
    const valueSpec: false | string | readonly string[] = OPTION_VALUES[name];
    assertUsage(valueSpec || inlineValue === undefined, `Option ${flag} takes no argument`);
    let value = inlineValue ?? (valueSpec && remainingArgs[0]?.startsWith("-") === false ? remainingArgs.shift()! : "");
    if (typeof valueSpec === "object") {
      value = value.trim().toLowerCase();
      assertUsage(
        valueSpec.includes(value),
        `Option ${flag} requires one of ${valueSpec.join(", ")}; received "${value}"`,
      );
    } else assertUsage(!valueSpec || value, `Option ${flag} requires ${valueSpec} argument`);
    (options[name] ??= []).push(value);
  }
  const modes = MODE_OPTIONS.filter((mode) => options[mode]), [mode] = modes;
  assertUsage(modes.length < 2, `Cannot combine query or control modes: --${modes.join(", --")}`);
  for (const name of Object.keys(options) as OptionName[]) {
    const validModes = VALID_MODES[name];
    if (validModes) {
      assertUsage(validModes.includes(mode), `--${name} option is only valid with --${validModes.join(" or --")}`);
    } else assertUsage(!mode || name === mode || name === "help", `--${name} option is not valid with --${mode}`);
  }
  assertUsage(
    !mode || mode === "resume" || remainingArgs.length === 0,
    `--${mode} takes no command; received "${remainingArgs[0]}"`,
  );
  return {
    options,
    mode,
    script: remainingArgs.length > 1 ? remainingArgs.map(quoteShellArgument).join(" ") : remainingArgs[0],
  };
}
