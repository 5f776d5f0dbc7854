import type { Command, CommandContext, RouteMap } from "@stricli/core";

/** A subcommand's module. It throws a `RunwatchError` for an expected failure, and sets `Deno.exitCode` otherwise. */
export interface CommandModule {
  default: Command<CommandContext> | RouteMap<CommandContext>;
  /** Rewrites the subcommand's `args` before they are parsed. */
  preprocessArguments?(args: string[]): string[];
  /** True if the subcommand exits with the run's exit code, so that runwatch's own failures must use 125. */
  propagatesExitCode?: boolean;
  /** The exit code for an error, if the subcommand does not propagate one. Default: 1. */
  failureExitCode?: number;
}

/** A lazy loader for each subcommand, in the order of `--help`. */
export const COMMAND_LOADERS: Record<string, () => Promise<CommandModule>> = {
  run: () => import("./commands/run.ts"),
  attach: () => import("./commands/attach.ts"),
  list: () => import("./commands/list.ts"),
  status: () => import("./commands/status.ts"),
  logs: () => import("./commands/logs.ts"),
  grep: () => import("./commands/grep.ts"),
  wait: () => import("./commands/wait.ts"),
  events: () => import("./commands/events.ts"),
  send: () => import("./commands/send.ts"),
  stop: () => import("./commands/stop.ts"),
  terminate: () => import("./commands/terminate.ts"),
  resume: () => import("./commands/resume.ts"),
  restart: () => import("./commands/restart.ts"),
  rm: () => import("./commands/rm.ts"),
  prune: () => import("./commands/prune.ts"),
  serve: () => import("./commands/serve.ts"),
  mcp: () => import("./commands/mcp.ts"),
  token: () => import("./commands/token.ts"),
  share: () => import("./commands/share.ts"),
  completions: () => import("./commands/completions.ts"),
};
