/**
 * start-command runs every command as a shell script. This module adds and removes the shell's argv prefix.
 *
 * @module
 */
import type { StoredCommandSpec } from "../../model/run.ts";
import { formatCommandLine, quoteShellArgument } from "../../text/shell.ts";

const DETECT_SHELL_SCRIPT = "s=$(command -v bash || command -v zsh || echo sh)";

/** Returns the argv elements that precede the script. Empty for a native launch, which has no `startCommand`. */
export function getShellArgvPrefix(startCommand: StoredCommandSpec["startCommand"]): string[] {
  if (!startCommand) return [];
  const shell = String(startCommand.shell);
  if (shell !== "auto" && !startCommand.keepAlive) return [shell, "-c"];
  const selectShellScript = shell === "auto" ? DETECT_SHELL_SCRIPT : `s=${quoteShellArgument(shell)}`;
  const runScript = startCommand.keepAlive ? '"$s" -c "$1"; code=$?; "$s"; exit $code' : 'exec "$s" -c "$1"';
  return ["sh", "-c", `${selectShellScript}; ${runScript}`, "sh"];
}

/** Returns the script in a stored `command`. A command without the prefix, as after a native `resume`, is unchanged. */
export function extractScript(command: string | null, startCommand: StoredCommandSpec["startCommand"]): string | null {
  const prefix = `${formatCommandLine(getShellArgvPrefix(startCommand))} `;
  if (!startCommand || !command?.startsWith(prefix)) return command;
  const quotedScript = command.slice(prefix.length);
  const script = quotedScript.startsWith("'") ? quotedScript.slice(1, -1).replaceAll(`'\\''`, "'") : quotedScript;
  return quoteShellArgument(script) === quotedScript ? script : command;
}
