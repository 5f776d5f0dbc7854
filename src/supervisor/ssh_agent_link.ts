/**
 * A run's `SSH_AUTH_SOCK` is a symlink in its run directory. Each attach retargets it to the viewer's agent, so the run
 * can use an agent after the connection that started it has closed.
 *
 * @module
 */
import { ignoreNotFound } from "../store/state/state_directory.ts";
import { createShortSocketPath } from "./ipc/socket.ts";

function replaceSymlink(runDirectory: string, agentSocketPath: string): void {
  const temporaryPath = `${runDirectory}/agent.${Deno.pid}`;
  Deno.symlinkSync(agentSocketPath, temporaryPath);
  Deno.renameSync(temporaryPath, `${runDirectory}/agent`);
}

/** Creates the symlink to `agentSocketPath`, and returns the command's value of `SSH_AUTH_SOCK`. */
export function createSshAgentLink(runDirectory: string, agentSocketPath: string): string {
  replaceSymlink(runDirectory, agentSocketPath);
  const shortPath = createShortSocketPath(`${runDirectory}/agent`);
  addEventListener("unload", () => shortPath[Symbol.dispose]());
  return shortPath.path;
}

/** Retargets the symlink in `runDirectory` to this process's agent, if it has one. */
export function updateSshAgentLink(runDirectory: string): void {
  // Resolves symlinks, because `SSH_AUTH_SOCK` may itself be a run's symlink.
  const agentSocketPath = ignoreNotFound(() => Deno.realPathSync(Deno.env.get("SSH_AUTH_SOCK") ?? ""));
  if (agentSocketPath) replaceSymlink(runDirectory, agentSocketPath);
}
