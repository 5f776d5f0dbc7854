import { buildCommand } from "@stricli/core";
import { parseDuration, parseSize } from "../../text/units.ts";
import { parseDetachKey } from "../../terminal/control_key.ts";
import { parseTerminalSize } from "../../terminal/terminal_size.ts";
import { toExitCode } from "../exit_code.ts";
import {
  createCommandDocs,
  createEnumParser,
  defineBooleanFlag,
  defineRepeatedFlag,
  defineValueFlag,
  parseGroup,
} from "../flags.ts";
import { writeStdout } from "../print.ts";
import { openLocalClient } from "../run_client.ts";
import { type RunFlags, toStartRunOptions, toStartRunRequest } from "../run_flags.ts";
import { insertOptionTerminator } from "../insert_option_terminator.ts";
import { startInForeground } from "../start_attempt.ts";

const FLAG_DEFINITIONS = {
  flags: {
    detach: defineBooleanFlag("Print the run's id once it has started, and return"),
    name: defineValueFlag("NAME", "The run's name", String),
    group: defineValueFlag("GROUP", "A label by which to select runs together", parseGroup),
    backend: defineValueFlag(
      "BACKEND",
      "pty (default), tmux, screen, docker or ssh",
      createEnumParser("pty", "tmux", "screen", "docker", "ssh"),
    ),
    cwd: defineValueFlag("DIRECTORY", "The working directory", String),
    env: defineRepeatedFlag("NAME[=VALUE]", "Set a variable, or inherit the caller's value"),
    secret: defineRepeatedFlag("NAME", "Mask this variable's value in everything stored"),
    noMask: defineBooleanFlag("Store and forward the exact output, with its secrets"),
    timeout: defineValueFlag("DURATION", "Stop the run after this duration", parseDuration),
    maxLog: defineValueFlag("SIZE", "Keep at most this much output (default: 1GiB)", parseSize),
    notify: defineValueFlag(
      "COMMAND",
      "Run this when the run waits for input or ends (default: RUNWATCH_NOTIFY)",
      String,
    ),
    waitingOn: defineValueFlag("REGEX", "The run is waiting for input while its screen matches this", String),
    tty: { kind: "boolean", optional: true, brief: "Allocate a terminal, or use pipes" },
    size: defineValueFlag(
      "COLSxROWS",
      "The terminal's initial size (default: this terminal's, or 80x24)",
      parseTerminalSize,
    ),
    detachKey: defineValueFlag("KEY", "The key that detaches from a foreground run (default: ctrl-\\)", parseDetachKey),
    image: defineValueFlag("IMAGE", "docker: the image", String),
    volume: defineRepeatedFlag("FROM:TO", "docker: mount a volume"),
    network: defineValueFlag("NETWORK", "docker: the network", String),
    memory: defineValueFlag("SIZE", "docker: the memory limit", parseSize),
    keepContainer: defineBooleanFlag("docker: keep the container even if the run succeeds"),
    dockerArg: defineRepeatedFlag("ARG", "docker: another argument for creating the container"),
    endpoint: defineValueFlag("[USER@]HOST", "ssh: the destination", String),
    sshArg: defineRepeatedFlag("ARG", "ssh: another argument for ssh"),
    registry: defineValueFlag("URL", "Also forward the log to this registry (default: RUNWATCH_URL)", String),
    allowInput: defineBooleanFlag("Let the registry type into the run"),
    into: defineValueFlag("SESSION", "Forward the log to this existing registry session", String),
  },
  aliases: { d: "detach", e: "env", v: "volume", t: "tty" },
} as const;

export const propagatesExitCode = true;

/** Flags end at `--` or at the first positional argument. */
export function preprocessArguments(args: string[]): string[] {
  return insertOptionTerminator(args, FLAG_DEFINITIONS);
}

export default buildCommand({
  docs: createCommandDocs(
    "Start a command and record it",
    "run -d --name build -- make -j8",
    "run --timeout 30m 'npm ci && npm test'",
    "run -d --backend docker --image node:26 -v .:/app --cwd /app -- npm test",
  ),
  parameters: {
    ...FLAG_DEFINITIONS,
    positional: {
      kind: "array",
      parameter: {
        placeholder: "CMD",
        brief: "A program and its arguments, or a single argument that is a script for sh",
        parse: String,
      },
    },
  },
  async func(flags: RunFlags, ...argv: string[]): Promise<void> {
    if (flags.detach) {
      using client = openLocalClient();
      return writeStdout(`${await client.startRun(await toStartRunOptions(flags, argv))}\n`);
    }
    const outcome = await startInForeground(await toStartRunRequest(flags, argv), flags.detachKey);
    Deno.exitCode = outcome ? toExitCode(outcome) : 0;
  },
});
